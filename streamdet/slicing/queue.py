"""Gathers one stream's summaries from all partitions, and releases each slice once no more can come for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamdet.config import SlicingConfig
from streamdet.slicing.carried import CarriedSlices
from streamdet.slicing.clock import FAR, NEVER
from streamdet.slicing.counts import merge_counts
from streamdet.slicing.summary import CountSummary, TrafficSummary
from streamdet.slicing.traffic import merge_traffic
from streamdet.times import MINUTE

Summary = TrafficSummary | CountSummary

_PARTS_PER_SLICE = 8
_STEPS_REMEMBERED = 15
_SHORTEST_RETREAT = 5 * MINUTE


@dataclass
class SliceQueue:
    traffic: dict[int, list[TrafficSummary]] = field(default_factory=dict)  # by start
    counts: dict[int, list[CountSummary]] = field(default_factory=dict)
    carried: CarriedSlices = field(default_factory=CarriedSlices)
    closed_until: int = NEVER
    confirmed_until: int = NEVER  # the slices closed after this were ahead of every watermark
    steps: list[int] = field(default_factory=list)  # between recent count windows

    def __bool__(self) -> bool:
        return bool(self.traffic or self.counts or self.carried.parts)

    def add(self, summary: Summary, config: SlicingConfig) -> bool:
        """False if the slice has already closed."""
        if self.confirmed_until <= summary.start < self.closed_until - max(_SHORTEST_RETREAT, 5 * summary.length):
            self.closed_until = self.confirmed_until  # the stream carries on from where it was: that jump was wrong
        if isinstance(summary, TrafficSummary):
            self.carried.compare(summary, self.closed_until)
        if summary.start < self.closed_until:
            return False
        if isinstance(summary, CountSummary):
            self.counts.setdefault(summary.start, []).append(summary)
            return True
        parts = self.traffic.setdefault(summary.start, [])
        parts.append(summary)
        if len(parts) > _PARTS_PER_SLICE:
            parts[:] = [merge_traffic(parts, config)]
        return True

    def carry_over(self) -> None:
        """Other input follows, which may or may not hold the open slices' records again."""
        parts = {start: self._take(start) for start in self._traffic_starts()}
        self.carried = CarriedSlices(parts, self.carried.last_records)

    def drop_after(self, time: int) -> Sequence[Summary]:
        """Remove slices that turned out to come from a wrong clock."""
        traffic = [part for start in list(self.traffic) if start > time for part in self.traffic.pop(start)]
        return [*traffic, *(part for start in list(self.counts) if start > time for part in self.counts.pop(start))]

    def fall_back(self, time: int) -> None:
        """The whole stream has gone back in time, so follow it."""
        if time < self.closed_until - FAR:
            self.closed_until = self.confirmed_until = NEVER

    def release(
        self, until: int, last_start: int, watermark: int, config: SlicingConfig, final: bool
    ) -> Iterator[Summary]:
        """In order, the slices that hold data, end by `until` and start by `last_start`."""
        for start in self._traffic_starts():
            end = start + config.traffic_slice
            if end > until or start > last_start:
                break
            self._close(start, end, watermark)
            traffic = merge_traffic(self._take(start), config)
            self.carried.last_records = traffic.records
            yield traffic
        starts = sorted(self.counts)
        for position, start in enumerate(starts):
            length, following = self.counts[start][0].length, starts[position + 1 : position + 2]
            spacing_known = length or following or self.steps or self.closed_until != NEVER
            if start + max(length, 1) > until or start > last_start or not (spacing_known or final):
                break
            summary = merge_counts(self.counts.pop(start))
            summary.length = length or self._spacing(start, following)
            self._close(start, start + max(length, 1), watermark)
            yield summary

    def _traffic_starts(self) -> list[int]:
        return sorted(self.traffic.keys() | self.carried.parts.keys())

    def _take(self, start: int) -> list[TrafficSummary]:
        return self.carried.joined(start, self.traffic.pop(start, []))

    def _close(self, start: int, end: int, watermark: int) -> None:
        # A slice that follows on from a confirmed one is no jump.
        if start <= max(watermark, self.confirmed_until) or self.closed_until == NEVER:
            self.confirmed_until = end
        self.closed_until = end

    def _spacing(self, start: int, following: list[int]) -> int:
        """The median step so far; only the very first window has to look ahead."""
        if self.closed_until != NEVER:
            self.steps = [*self.steps[1 - _STEPS_REMEMBERED :], start - self.closed_until + 1]
        steps = self.steps or [time - start for time in following] or [MINUTE]
        return sorted(steps)[(len(steps) - 1) // 2]
