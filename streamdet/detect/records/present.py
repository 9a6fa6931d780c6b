"""The slice under test."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamdet.arrays import U64, Floats
from streamdet.detect.findings import Context
from streamdet.detect.records.marks import region_shares, unlearned_shares
from streamdet.detect.records.normal import Normal
from streamdet.detect.records.space import Census, fit_weights
from streamdet.detect.records.traffic import Traffic
from streamdet.detect.regions import Region, regions_of
from streamdet.slicing.summary import TrafficSummary


@dataclass(eq=False)
class Slice:
    summary: TrafficSummary
    context: Context
    normal: Normal
    warm: bool
    shapes: Census  # with known-good traffic cut down to its usual amount
    good_regions: list[Region]
    good: Floats  # the share of each shape that lies in them
    unlearned: Floats  # and under a "do not learn" silence

    @classmethod
    def of(cls, summary: TrafficSummary, context: Context, normal: Normal, warm: bool) -> Self:
        keys, count = summary.shapes.key, summary.shapes.count.astype(np.float64)
        regions = regions_of(context.regions, "records", summary.stream, "good")
        good = region_shares(summary, regions)
        shapes = normal.without_rise(Census(keys, count, fit_weights(keys, count, summary.shapes.senders)), good)
        return cls(summary, context, normal, warm, shapes, regions, good, unlearned_shares(summary, context.silences))

    @property
    def learning(self) -> bool:
        return self.context.learn and not self.context.partial

    def limit(self, test: str) -> float:
        return self.context.limits["records", test]

    def traffic(self, keys: U64) -> Traffic:
        """The records of these ascending shapes that are not known-good."""
        return Traffic.of(self.summary, self.shapes.key.searchsorted(keys)).outside(self.good_regions)
