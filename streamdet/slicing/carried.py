"""Slices that were open when a state was saved. The next input may continue them, or hold them again."""

from dataclasses import dataclass, field

import numpy as np

from streamdet.slicing.summary import TrafficSummary


@dataclass
class CarriedSlices:
    parts: dict[int, list[TrafficSummary]] = field(default_factory=dict)  # by start
    last_records: int = 0  # in the last slice that closed
    repeated_records: int = 0  # what the new input has had for that slice
    repeating: bool = False

    def compare(self, summary: TrafficSummary, closed_until: int) -> None:
        """A few stragglers prove nothing. Most of a closed slice, or the very same records, do."""
        if self.parts and summary.start + summary.length == closed_until:
            self.repeated_records += summary.records
            self.repeating |= 2 * self.repeated_records > self.last_records
        if parts := self.parts.get(summary.start):
            parts[:] = [p for p in parts if not np.array_equal(p.sample.fingerprint, summary.sample.fingerprint)]

    def joined(self, start: int, new: list[TrafficSummary]) -> list[TrafficSummary]:
        """All parts of a slice, with no record twice."""
        old = self.parts.pop(start, [])
        return new if new and self.repeating else old + new
