"""One input partition: its messages in, cuts out. No I/O happens here."""

import msgspec
from aiokafka import TopicPartition

from streamdet.config import Config
from streamdet.ingest.messages import MessageDecoder
from streamdet.ingest.records import Reject, Tally
from streamdet.service.kafka.batches import Values
from streamdet.service.kafka.internals import Fetch
from streamdet.service.messages import Cut, source_name
from streamdet.service.slicer.bookmark import Bookmark
from streamdet.service.slicer.idleness import Idleness
from streamdet.slicing.clock import Clock
from streamdet.slicing.slicer import Slicer, stream_of
from streamdet.times import SECOND

_LONGEST_HOLD = 15 * SECOND  # of messages that are read but not cut
_PAUSE = SECOND  # a gap in the input this long is a good moment to cut
_SETTLING = SECOND  # for a producer that has just started to reach its other partitions too
_BACKLOG = 2 * SECOND
_SHORTEST_STRIDE, _LONGEST_STRIDE, _SLICES_AT_ONCE = 1000, 1 << 30, 100  # a stride is the offsets read at once
_DEAD_LETTER_BYTES = 1 << 16


class InputPartition:
    def __init__(
        self, config: Config, key: TopicPartition, offset: int, bookmark: Bookmark, clocks: dict[str, Clock], now: int
    ) -> None:
        self.key, self.bookmark = key, bookmark
        self.start = self.position = offset  # the messages between them are in `slicer`
        self.slicer = Slicer(config.slicing, source_name(key), clocks)
        self.idleness = Idleness(config, now, bookmark.pace_from)
        self.idle_at: int | None = None  # the offset at which it was last declared idle
        self._decoder = MessageDecoder(config.input, key.topic)
        self._idle_streams: list[str] = []
        self._first_read = self._last_read = now  # of the messages held
        self._woke = now
        self._stride, self._span_at_once = _SHORTEST_STRIDE, _SLICES_AT_ONCE * config.slicing.traffic_slice

    @property
    def rebuilding(self) -> bool:
        return self.bookmark.pending_end is not None

    def read(self, fetch: Fetch, now: int) -> tuple[Tally, list[bytes]]:
        """Returns what became of the messages, and their dead letters. `position` may stop short of the fetch's end."""
        pending_end, reached = self.bookmark.pending_end, self.slicer.position
        end = min(fetch.end, fetch.start + self._stride if pending_end is None else pending_end)
        tally, dead_letters = Tally(), []
        for values in fetch.values(end):
            decoded = self._decoder.decode_spans(values.buffer, values.begins, values.ends)
            self.slicer.add(decoded)
            tally.add(decoded.tally)
            dead_letters += [self._dead_letter(values, reject) for reject in decoded.rejects]
            for batch in decoded.batches:
                if len(batch.rows):
                    self.idleness.hear(batch, now)
                    if self.idle_at is not None:
                        self.idle_at, self._woke = None, now
        self._adapt_stride(end - fetch.start, reached)
        self._first_read = now if self.position == self.start else self._first_read
        self.position, self._last_read = end, now
        return tally, dead_letters

    def compare(self, end: int, now: int) -> None:
        """Take note of the partition's end offset."""
        clocks = self.slicer.clocks
        self.idleness.compare(self.position, end, now)
        self._idle_streams += self.idleness.newly_idle_streams(clocks, set(map(stream_of, clocks)))

    def is_due(self, now: int) -> bool:
        if self.bookmark.pending_end is not None:
            return self.position >= self.bookmark.pending_end
        newly_idle = bool(self._idle_streams) or (
            self.idle_at != self.position and self.idleness.is_idle(self.slicer.clocks)
        )
        if self.position == self.start:
            return newly_idle
        if now - self._woke < _SETTLING:
            return False
        longest_hold = _PAUSE if newly_idle else _LONGEST_HOLD
        return now - self._first_read > longest_hold or now - self._last_read > _PAUSE or self.slicer.due

    def behind_at(self, now: int) -> int | None:
        """The event time reached, if the partition has a backlog."""
        return self.slicer.position if self._has_backlog(now) else None

    def cut(self, ends: dict[str, int], now: int, rebuilt: bool) -> Cut:
        """A rebuilt cut may be dropped as a repeat, so it carries no idle marks."""
        bookmark, part = self.bookmark, self.slicer.cut()
        cut = Cut(epoch=bookmark.epoch, sequence=bookmark.sequence, end=self.position, part=part, time=now, ends=ends)
        cut.streams = sorted({each.stream for each in part.traffic} | {each.stream for each in part.counts})
        if not rebuilt:
            cut.caught_up = not self._has_backlog(now)
            cut.idle_streams, self._idle_streams = self._idle_streams, []
            cut.idle = self.idleness.is_idle(part.clocks)
        if cut.idle:
            self.idle_at = self.position
            self.idleness.restart_pace(part.clocks)
        self.start = self.position
        self.bookmark = Bookmark(
            bookmark.epoch, bookmark.sequence + 1, behind_at=self.behind_at(now), pace_from=self.idleness.pace_from
        )
        return cut

    def _has_backlog(self, now: int) -> bool:
        return now - self.idleness.read_through > _BACKLOG

    def _adapt_stride(self, messages: int, reached_before: int | None) -> None:
        """One fetch of a sparse backlog can span thousands of slices, whose summaries would all be held at once."""
        reached, stride = self.slicer.position, 4 * self._stride
        if reached is not None and reached_before is not None and reached > reached_before:
            stride = min(stride, messages * self._span_at_once // (reached - reached_before))
        self._stride = min(max(stride, _SHORTEST_STRIDE), _LONGEST_STRIDE)

    def _dead_letter(self, values: Values, reject: Reject) -> bytes:
        value = values.buffer.raw[values.begins[reject.position] : values.ends[reject.position]]
        return msgspec.json.encode(
            {
                "reason": reject.reason,
                "detail": reject.detail[:1000].encode(errors="backslashreplace").decode(),
                "topic": self.key.topic,
                "partition": self.key.partition,
                "offset": int(values.offsets[reject.position]),
                "size": len(value),
                "message": value[:_DEAD_LETTER_BYTES].decode(errors="backslashreplace"),
            }
        )
