"""Gathers one stream's summaries from all partitions, and releases each slice once no more can come for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamdet.config import SlicingConfig
from streamdet.slicing.clock import FAR, NEVER
from streamdet.slicing.counts import merge_counts
from streamdet.slicing.summary import CountSummary, TrafficSummary
from streamdet.slicing.traffic import merge_traffic
from streamdet.times import MINUTE

Summary = TrafficSummary | CountSummary

_PARTS_PER_SLICE = 8
_STEPS_REMEMBERED = 15


@dataclass
class SliceQueue:
    traffic: dict[int, list[TrafficSummary]] = field(default_factory=dict)  # by start
    counts: dict[int, list[CountSummary]] = field(default_factory=dict)
    closed_until: int = NEVER
    steps: list[int] = field(default_factory=list)  # between recent count windows

    def add(self, summary: Summary, config: SlicingConfig) -> bool:
        """False if the slice has already closed."""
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

    def drop_after(self, time: int) -> Sequence[Summary]:
        """Remove slices that turned out to come from a wrong clock."""
        traffic = [part for start in list(self.traffic) if start > time for part in self.traffic.pop(start)]
        return [*traffic, *(part for start in list(self.counts) if start > time for part in self.counts.pop(start))]

    def fall_back(self, time: int) -> None:
        """The whole stream has gone back in time, so follow it."""
        if time < self.closed_until - FAR:
            self.closed_until = NEVER

    def release(self, until: int, config: SlicingConfig) -> Iterator[Summary]:
        """In order, the slices that hold data and end by `until`."""
        for start in sorted(self.traffic):
            end = start + self.traffic[start][0].length
            if end > until:
                break
            self.closed_until = end
            yield merge_traffic(self.traffic.pop(start), config)
        starts = sorted(self.counts)
        for position, start in enumerate(starts):
            length = self.counts[start][0].length
            if start + max(length, 1) > until:
                break
            summary = merge_counts(self.counts.pop(start))
            summary.length = length or self._spacing(start, starts[position + 1 : position + 2])
            self.closed_until = start + max(length, 1)
            yield summary

    def _spacing(self, start: int, following: list[int]) -> int:
        """The median step so far; only the very first window has to look ahead."""
        if self.closed_until != NEVER:
            self.steps = [*self.steps[1 - _STEPS_REMEMBERED :], start - self.closed_until + 1]
        steps = self.steps or [time - start for time in following] or [MINUTE]
        return sorted(steps)[(len(steps) - 1) // 2]
