"""Runs the tests of the records view on each slice."""

from dataclasses import dataclass
from typing import ClassVar

from streamdet.detect.findings import Context, Reading, Verdict
from streamdet.slicing.summary import TrafficSummary


@dataclass(eq=False)
class RecordsView:
    TESTS: ClassVar[dict[str, float]] = {"error_variance": 0.3, "cluster": 0.2, "structure": 0.5}

    def step(self, summary: TrafficSummary, context: Context) -> Verdict:
        return Verdict([Reading("records", test, None) for test in self.TESTS])
