"""Joins slicing to detection. `detect` and `demo` drive it in process, and `run` hosts it on Kafka."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from streamdet.config import Config
from streamdet.detect.detector import Detector
from streamdet.detect.relearning import learning_settings, relearn
from streamdet.detect.report import SliceReport
from streamdet.detect.rules import Rules
from streamdet.ingest.limits import MAX_STREAMS
from streamdet.ingest.outcome import TOO_MANY_STREAMS
from streamdet.ingest.records import Decoded, Tally
from streamdet.slicing.clock import NEVER
from streamdet.slicing.queue import SliceQueue, Summary
from streamdet.slicing.slicer import FAR_AHEAD, LATE, Part, Slicer, lane, stream_of
from streamdet.slicing.sources import Sources
from streamdet.slicing.summary import CountSummary


@dataclass
class Lane:
    queue: SliceQueue = field(default_factory=SliceQueue)
    detector: Detector = field(default_factory=Detector)


@dataclass
class PipelineState:
    lanes: dict[str, Lane] = field(default_factory=dict)
    sources: Sources = field(default_factory=Sources)
    rules: Rules = field(default_factory=Rules)
    settings: dict[str, Any] = field(default_factory=dict)  # those under which the models were learned


class Pipeline:
    """The methods that yield reports do their work as they are iterated; exhaust each before the next call."""

    def __init__(self, config: Config, state: PipelineState | None = None) -> None:
        self.config = config
        self.state = state or PipelineState()
        self.dropped = Tally()  # records that reached no slice after the slicer had taken them, under `skipped`
        self.notes = self._adapt_to_settings()

    def expect(self, sources: Iterable[str]) -> None:
        self.state.sources.expect(sources)

    def forget_sources(self) -> None:
        """For state that was learned from other input than will follow."""
        self.state.sources = Sources()
        for each in self.state.lanes.values():
            each.queue.carry_over()

    def steer(self, rules: Rules) -> None:
        self.state.rules = rules

    def accept(self, part: Part) -> Iterator[SliceReport]:
        summaries: list[Summary] = [*part.traffic, *part.counts]
        names = [lane(summary.stream, isinstance(summary, CountSummary)) for summary in summaries]
        self.state.sources.update(part.source, part.clocks, names)
        lanes = self.state.lanes
        for name in dict.fromkeys(names):
            if name not in lanes and len(lanes) < 2 * MAX_STREAMS:
                lanes[name] = Lane()
            if name in lanes and (time := self.state.sources.fallen_back_to(name)) is not None:
                lanes[name].queue.fall_back(time)
        for name, summary in zip(names, summaries, strict=True):
            if name not in lanes:
                self._drop([summary], TOO_MANY_STREAMS)
            elif not lanes[name].queue.add(summary, self.config.slicing):
                self._drop([summary], LATE)
        yield from self._release()

    def mark_idle(self, source: str, stream: str | None = None) -> Iterator[SliceReport]:
        """Stop waiting for `source`, or only for its share of one stream, until it delivers again."""
        self.state.sources.mark_idle(source, stream)
        yield from self._release()

    def judge_clock(self, source: str, keeps_time: bool) -> None:
        """Say whether `source` follows the wall clock, so that a wrong one stalls no other."""
        self.state.sources.judge_clock(source, keeps_time)

    def wake(self, source: str) -> None:
        """Wait for `source` again: it has records on their way."""
        self.state.sources.wake(source)

    def pause(self) -> Iterator[SliceReport]:
        """The input has ended, and more may follow: close the slices that it could not add to."""
        for name in sorted(self.state.lanes):
            if name == lane(stream_of(name), counts=True):
                yield from self._close(name, -NEVER, final=True)
            else:
                yield from self._close(name, self.state.sources.settled(name))

    def finish(self) -> Iterator[SliceReport]:
        """The input has ended: close every slice."""
        for name in sorted(self.state.lanes):
            yield from self._close(name, -NEVER, final=True)

    def watermarks(self) -> dict[str, int]:
        """By stream, the time up to which slices have been scored."""
        closed = {stream_of(name): each.queue.closed_until for name, each in self.state.lanes.items()}
        return {stream: time for stream, time in closed.items() if time != NEVER}

    def _release(self) -> Iterator[SliceReport]:
        for name in sorted(self.state.lanes):
            yield from self._close(name, self.state.sources.closable(name))

    def _close(self, name: str, until: int, final: bool = False) -> Iterator[SliceReport]:
        each, sources = self.state.lanes[name], self.state.sources
        if until == NEVER or not each.queue:
            return
        self._drop(each.queue.drop_after(sources.horizon(name, stopped=until == -NEVER)), FAR_AHEAD)
        reached, last_start = sources.latest(name), -NEVER if final else sources.credible(name)
        for summary in each.queue.release(until, last_start, sources.confirmed(name), self.config.slicing, final):
            # A slice that the data stops in lacks its later flows, and would look like a drop.
            partial = not isinstance(summary, CountSummary) and summary.start + summary.length > reached
            yield from each.detector.step(summary, self.config, self.state.rules, partial)

    def _drop(self, summaries: Iterable[Summary], reason: str) -> None:
        for summary in summaries:
            rows = 1 if isinstance(summary, CountSummary) else summary.records
            if rows:
                self.dropped.add(Tally(skipped={reason: rows}))

    def _adapt_to_settings(self) -> list[str]:
        earlier, self.state.settings = self.state.settings, learning_settings(self.config)
        if not earlier:
            return []
        if earlier["slicing"] != self.state.settings["slicing"]:
            for each in self.state.lanes.values():
                each.queue = SliceQueue(closed_until=each.queue.closed_until, confirmed_until=each.queue.closed_until)
        return relearn([each.detector for each in self.state.lanes.values()], earlier, self.state.settings)


def run_in_process(pipeline: Pipeline, decoded: Iterable[Decoded]) -> Iterator[SliceReport]:
    """Slice and detect one source. Rows that the slicer skips join `pipeline.dropped`."""
    pipeline.forget_sources()
    slicer = Slicer(pipeline.config.slicing, "input")

    def flush(keep_open: bool) -> Iterator[SliceReport]:
        part = slicer.cut(keep_open)
        pipeline.dropped.add(part.tally)
        yield from pipeline.accept(part)

    for piece in decoded:
        slicer.add(Decoded(piece.batches))
        if slicer.due:
            yield from flush(keep_open=True)
    yield from flush(keep_open=False)
