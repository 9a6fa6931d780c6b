"""One partition of the summaries topic and the pipeline that it feeds: a function of those messages alone."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from streamdet import state
from streamdet.alerts.message import Alert
from streamdet.config import Config
from streamdet.detect.report import SliceReport
from streamdet.ingest.records import Tally
from streamdet.pipeline import Pipeline, PipelineState
from streamdet.service.detector.feed import Feed
from streamdet.service.kafka.chunks import Assembler
from streamdet.service.kafka.internals import Record
from streamdet.service.messages import Cut, Envelope, Steering, Tick, topic_of
from streamdet.service.topics import shard_of
from streamdet.slicing.clock import FAR
from streamdet.slicing.slicer import stream_of
from streamdet.times import MINUTE

OTHER_SLICE_LENGTH = "other_slice_length"  # a reason for skipping records
_STEADY_WITHIN = 2 * MINUTE

log = logging.getLogger(__name__)


@dataclass
class Input:
    """How far one input partition has been applied."""

    epoch: int = 0
    sequence: int = 0  # of the next cut
    offset: int = 0
    end: int = 0  # the furthest end offset that any slicer has seen
    listed: int = 0  # when it was last known to exist
    skew: int = 0  # the wall clock less its event time
    skew_since: int = 0

    def keeps_time(self, cut: Cut) -> bool | None:
        """False once it has kept pace with the wall clock, far from it. A backlog or a replay does not keep pace."""
        reached = cut.part.position
        if reached is None or not cut.streams:
            return None
        if abs(cut.time - reached - self.skew) > _STEADY_WITHIN or not cut.caught_up or not self.skew_since:
            self.skew, self.skew_since = cut.time - reached, cut.time
        if abs(self.skew) < FAR // 2:
            return True
        return False if abs(self.skew) > FAR and cut.time - self.skew_since > 3 * _STEADY_WITHIN else None


@dataclass
class Checkpoint:
    shards: int
    pipeline: PipelineState = field(default_factory=PipelineState)
    offset: int = 0  # of the next message
    assembler: Assembler = field(default_factory=Assembler)
    inputs: dict[str, Input] = field(default_factory=dict)
    feed: Feed = field(default_factory=Feed)


@dataclass
class Outcome:
    reports: list[tuple[SliceReport, float]] = field(default_factory=list)  # each with the seconds that it took
    feed_alerts: list[Alert] = field(default_factory=list)
    dropped: Tally = field(default_factory=Tally)
    brought_records: bool = False
    worth_saving: bool = False


class Shard:
    def __init__(self, config: Config, number: int, saved: Checkpoint) -> None:
        self.saved = saved
        self.pipeline = Pipeline(config, saved.pipeline)
        self.watches_feed = number == shard_of("default", saved.shards)
        saved.feed.only_for_shard = None if self.watches_feed else number
        self._config = config

    @classmethod
    def starting_from(cls, config: Config, number: int, shards: int, learned: PipelineState) -> "Shard":
        """A new shard, with its share of what `detect` has learned."""
        learned.lanes = {key: lane for key, lane in learned.lanes.items() if shard_of(stream_of(key), shards) == number}
        shard = cls(config, number, Checkpoint(shards, learned))
        shard.pipeline.forget_sources()
        return shard

    def apply(self, record: Record) -> Outcome:
        outcome, message = Outcome(), self.saved.assembler.add(record)
        self.saved.offset = record.offset + 1
        match message and state.unpack(message[1], Envelope).content:
            case Cut() as cut if self._is_next(cut):
                outcome.reports = _timed(self._accept(cut))
                outcome.brought_records = bool(cut.part.traffic or cut.part.counts) and not cut.idle
                outcome.worth_saving = True
                self.saved.feed.count(cut, self.pipeline.dropped)
            case Tick() as tick:
                outcome.reports = _timed(self._retire_vanished(tick))
                applied = {source: known.offset for source, known in self.saved.inputs.items()}
                silenced = partial(self.saved.pipeline.rules.silence_feed, tick.time, self._config.detection.timezone)
                outcome.feed_alerts = self.saved.feed.check(tick, applied, self._config.kafka, silenced)
                outcome.worth_saving = bool(outcome.reports or outcome.feed_alerts)
            case Steering(rules):
                self.pipeline.steer(rules)
        outcome.dropped, self.pipeline.dropped = self.pipeline.dropped, Tally()
        return outcome

    def _is_next(self, cut: Cut) -> bool:
        source = cut.part.source
        known = self.saved.inputs.setdefault(source, Input())
        if (cut.epoch, cut.sequence) < (known.epoch, known.sequence):
            return False
        if known.epoch and cut.epoch > known.epoch:
            log.warning("the offsets of %s were reset; carrying on from %d", source, cut.end)
            known.end = cut.end
        elif known.epoch and cut.sequence > known.sequence:
            log.error("summaries of %s after offset %d expired before they were scored", source, known.offset)
            self.saved.feed.note_loss(topic_of(source))
        known.epoch, known.sequence, known.offset = cut.epoch, cut.sequence + 1, cut.end
        return True

    def _accept(self, cut: Cut) -> Iterator[SliceReport]:
        pipeline, part = self.pipeline, cut.part
        pipeline.expect(cut.ends)
        for source, end in cut.ends.items():
            known = self.saved.inputs.setdefault(source, Input())
            known.end, known.listed = max(known.end, end), max(known.listed, cut.time)
            # An idle partition that has new messages holds slices open again at once, long before its own cut comes.
            if known.end > known.offset:
                pipeline.wake(source)
        if part.traffic and part.traffic[0].length != self._config.slicing.traffic_slice:
            log.error("dropping summaries of %s that a worker with another `slicing.slice` made", part.source)
            pipeline.dropped.add(Tally(skipped={OTHER_SLICE_LENGTH: sum(part.tally.accepted.values())}))
            part.traffic = []
        if (keeps_time := self.saved.inputs[part.source].keeps_time(cut)) is not None:
            pipeline.judge_clock(part.source, keeps_time)
        yield from pipeline.accept(part)
        for stream in cut.idle_streams:
            yield from pipeline.mark_idle(part.source, stream)
        if cut.idle and cut.end >= self.saved.inputs[part.source].end:
            yield from pipeline.mark_idle(part.source)

    def _retire_vanished(self, tick: Tick) -> Iterator[SliceReport]:
        """Stop waiting for a topic that was deleted or is no longer an input."""
        for source, known in self.saved.inputs.items():
            if source in tick.ends:
                known.listed = max(known.listed, tick.time)
            elif known.listed and tick.time - known.listed > min(MINUTE, self._config.kafka.idle_after):
                known.listed, known.end = 0, known.offset
                yield from self.pipeline.mark_idle(source)


def _timed(reports: Iterator[SliceReport]) -> list[tuple[SliceReport, float]]:
    timed, began = [], time.perf_counter()
    for report in reports:
        timed.append((report, time.perf_counter() - began))
        began = time.perf_counter()
    return timed
