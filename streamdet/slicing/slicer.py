"""Turns one partition's records into summaries."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from streamdet.arrays import Ints, Mask
from streamdet.config import SlicingConfig
from streamdet.ingest.records import PROMPT_LATENESS, ROLE_PACKET, Decoded, Records, Tally, Windows
from streamdet.slicing.clock import NEVER, Clock
from streamdet.slicing.counts import summarise_windows
from streamdet.slicing.spreading import share_out_of_reach, spread
from streamdet.slicing.summary import CountSummary, TrafficSummary
from streamdet.slicing.traffic import merge_traffic, summarise

LATE, FAR_AHEAD = "late", "time_far_ahead"  # reasons for skipping a record

_ROWS_TO_SPREAD = 1 << 15
_ROWS_TO_SUMMARISE = 1 << 18
_PARTS_PER_SLICE = 4
_MAX_HELD_ROWS = 1 << 20


def lane(stream: str, counts: bool) -> str:
    """Traffic and count windows under one stream name keep separate clocks and models."""
    return f"{'c' if counts else 't'}:{stream}"


def stream_of(lane_name: str) -> str:
    return lane_name[2:]


def _position(clocks: dict[str, Clock]) -> int | None:
    """The event time reached."""
    return max((clock.watermark for clock in clocks.values() if clock.watermark != NEVER), default=None)


@dataclass
class Part:
    """What a run of one partition's records adds to each slice."""

    source: str
    traffic: list[TrafficSummary] = field(default_factory=list)
    counts: list[CountSummary] = field(default_factory=list)
    clocks: dict[str, Clock] = field(default_factory=dict)  # by lane, after these records
    tally: Tally = field(default_factory=Tally)  # the decoder's, plus LATE and FAR_AHEAD rows among `skipped`
    unplaced_packets: int = 0  # the share of long flows that is too old to place
    unplaced_bytes: int = 0

    @property
    def position(self) -> int | None:
        return _position(self.clocks)

    def select(self, keep: Callable[[str], bool]) -> "Part":
        """Only the summaries of some streams. Every clock stays: together they tell how far the partition is."""
        traffic = [summary for summary in self.traffic if keep(summary.stream)]
        return replace(self, traffic=traffic, counts=[summary for summary in self.counts if keep(summary.stream)])


class Slicer:
    def __init__(self, config: SlicingConfig, source: str, clocks: dict[str, Clock] | None = None) -> None:
        self.clocks = {name: replace(clock) for name, clock in (clocks or {}).items()}
        self._config = config
        self._part = Part(source)
        self._waiting: dict[str, list[Records]] = {}
        self._waiting_rows = 0
        self._shares: dict[tuple[str, int], list[tuple[Records, Ints]]] = {}  # by stream and start, as is the next
        self._summaries: dict[tuple[str, int], list[TrafficSummary]] = {}
        self._closable_at_cut = self._closable()

    def add(self, decoded: Decoded) -> None:
        self._part.tally.add(decoded.tally)
        for batch in decoded.batches:
            if not len(batch.rows):
                continue
            if isinstance(batch.rows, Records):
                self._add_records(batch.stream, batch.rows, batch.lateness)
            else:
                self._add_windows(batch.stream, batch.rows)
        if self._waiting_rows >= _ROWS_TO_SPREAD:
            self._spread_waiting()

    def cut(self, keep_open: bool = False) -> Part:
        """Hand over all that was added since the last cut.

        With `keep_open`, slices that are still filling stay for a later cut, which spares merging them.
        """
        self._spread_waiting()
        held_too_much = self._held() > _MAX_HELD_ROWS
        ready = [key for key in self._shares if held_too_much or not (keep_open and self._is_filling(*key))]
        part, self._part = self._part, Part(self._part.source)
        for key in ready:
            self._summarise(key)
            del self._shares[key]
            part.traffic.append(merge_traffic(self._summaries.pop(key), self._config))
        part.clocks = {name: replace(clock) for name, clock in self.clocks.items()}
        self._closable_at_cut = self._closable()
        return part

    @property
    def due(self) -> bool:
        """Whether a slice has become closable since the last cut, or too much is held."""
        return self._held() > _MAX_HELD_ROWS or self._closable() != self._closable_at_cut

    @property
    def position(self) -> int | None:
        return _position(self.clocks)

    def _held(self) -> int:
        held = sum(len(s.cells.id) + len(s.sample.chance) + 300 for parts in self._summaries.values() for s in parts)
        held += sum(len(rows) + 100 for shares in self._shares.values() for rows, _ in shares)
        return held + sum(len(summary.names) + 10 for summary in self._part.counts)

    def _is_filling(self, stream: str, start: int) -> bool:
        clock = self.clocks[lane(stream, counts=False)]
        return clock.closable - self._config.traffic_slice < start <= clock.watermark

    def _closable(self) -> dict[str, int]:
        traffic, counts = self._config.traffic_slice, self._config.slice or 1
        return {
            name: clock.closable // (counts if name == lane(stream_of(name), counts=True) else traffic)
            for name, clock in self.clocks.items()
            if clock.watermark != NEVER
        }

    def _add_records(self, stream: str, records: Records, usual_lateness: int) -> None:
        is_packet, reach = records.role == ROLE_PACKET, self._config.flow_spread
        lateness = np.where(is_packet, self._lateness(PROMPT_LATENESS), self._lateness(usual_lateness))
        hold = int(lateness.max()) + (0 if is_packet.all() else reach)
        usable = self._judge(lane(stream, counts=False), records.end, lateness, hold, regular=False)
        if not usable.all():
            records = records.take(usable)
        self._part.unplaced_packets += share_out_of_reach(records.start, records.end, records.packets, reach)
        self._part.unplaced_bytes += share_out_of_reach(records.start, records.end, records.bytes, reach)
        self._waiting.setdefault(stream, []).append(records)
        self._waiting_rows += len(records)

    def _add_windows(self, stream: str, windows: Windows) -> None:
        hold = self._lateness(PROMPT_LATENESS)
        usable = self._judge(lane(stream, counts=True), windows.time, np.full(len(windows), hold), hold, regular=True)
        windows = Windows(windows.time[usable], windows.names, windows.values[usable])
        self._part.counts += summarise_windows(stream, windows, int(self._config.slice or 0))

    def _lateness(self, default: int) -> int:
        return int(default if self._config.lateness is None else self._config.lateness)

    def _judge(self, name: str, times: Ints, lateness: Ints, hold: int, regular: bool) -> Mask:
        clock = self.clocks.setdefault(name, Clock())
        clock.hold = max(clock.hold, hold)
        fell_back, horizon_before = clock.fell_back, clock.horizon()
        on_time = clock.read(times, lateness, regular)
        plausible = times <= (clock.horizon() if clock.fell_back == fell_back else horizon_before)
        for reason, good in (LATE, on_time), (FAR_AHEAD, plausible):
            if not good.all():
                self._part.tally.add(Tally(skipped={reason: int(np.count_nonzero(~good))}))
        return on_time & plausible

    def _spread_waiting(self) -> None:
        for stream, batches in self._waiting.items():
            records = Records.concatenate(batches)
            for start, rows, volume in spread(records, self._config.traffic_slice, self._config.flow_spread):
                shares = self._shares.setdefault((stream, start), [])
                shares.append((rows, volume))
                if sum(len(rows) + 100 for rows, _ in shares) >= _ROWS_TO_SUMMARISE:
                    self._summarise((stream, start))
        self._waiting, self._waiting_rows = {}, 0

    def _summarise(self, key: tuple[str, int]) -> None:
        if not self._shares[key]:
            return
        (rows, volumes), self._shares[key] = zip(*self._shares[key], strict=True), []
        parts = self._summaries.setdefault(key, [])
        parts.append(summarise(*key, Records.concatenate(rows), np.concatenate(volumes), self._config))
        if len(parts) > _PARTS_PER_SLICE:
            parts[:] = [merge_traffic(parts, self._config)]
