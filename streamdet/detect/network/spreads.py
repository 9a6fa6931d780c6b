"""How far each column usually strays from its forecast."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.models.columnwise import Columnwise

_GAIN = 1 / 150
LEVEL_POWER = 0.6  # noise grows with the level
_LEAST_SHARE = 0.01  # of its level is the least spread a column can have
STALE_SLICES = 8  # after so many unlearned slices, a forecast is no better than the baseline
WIDE = 3
POOL = 0.5
CAP = 2
REACH = 3.0  # spreads; no error teaches more than this


@dataclass(eq=False)
class Spreads(Columnwise):
    """A spread is the fourth root of the mean fourth power of errors, so a bursty column is given room for its bursts.

    Rises and drops have a spread each: a column that often doubles may still never halve.
    """

    moments: Floats  # (2, columns): of rises and of drops, relative to the level
    wander: Floats  # mean square of departures from the baseline, likewise
    magnitude: Floats  # mean absolute value
    zeros: Floats  # share of values that are zero
    burst: Floats  # typical size of the others
    grain: Floats
    count: Floats  # of errors learned

    @classmethod
    def new(cls, columns: int) -> Self:
        wander, magnitude, zeros, burst, count = np.zeros((5, columns))
        return cls(np.zeros((2, columns)), wander, magnitude, zeros, burst, np.full(columns, np.inf), count)

    def unit(self) -> Floats:
        """The size below which ratios between a column's values stop meaning much."""
        return 0.25 * self.magnitude + np.minimum(self.grain, 1e30) + 1e-12

    def around(self, expected: Floats, stale: Floats) -> Floats:
        """(2, columns): the spread above and below a forecast that last learned `stale` slices ago."""
        doubt = 3 / (self.count + 3)
        moments = self.moments + (doubt + 0.02) * self.moments[::-1]
        variance = np.sqrt(moments) + self.wander * np.minimum(np.maximum(stale - 1, 0) / STALE_SLICES, 1)
        spread = np.sqrt(variance) * (self._growth(expected) * (1 + doubt))
        middle = spread.shape[1] // 2
        spread = np.minimum(np.hypot(spread, POOL * np.partition(spread[0], middle)[middle]), CAP * spread)
        least = np.maximum(_LEAST_SHARE * np.abs(expected), np.maximum(self.grain, self.burst * (self.zeros > 0.5)))
        return np.maximum(spread, least + 1e-12)

    def baseline_reach(self, baseline: Floats) -> Floats:
        """The largest departure from the baseline that is learned in full."""
        return REACH * np.sqrt(self.wander) * self._growth(baseline) + self.unit()

    def learn(
        self, values: Floats, errors: Floats, departures: Floats, expected: Floats, reach: Floats, baseline_reach: Floats, learned: Mask
    ) -> None:
        """`errors` are from the forecast and `departures` from the baseline."""
        self.count += learned
        gain = np.maximum(_GAIN, 1 / np.maximum(self.count, 1)) * learned
        sizes = np.abs(values)
        self.magnitude += gain * (np.minimum(sizes, 2 * self.magnitude + baseline_reach) - self.magnitude)
        self.zeros += gain * ((sizes == 0) - self.zeros)
        # In steps of a square root, so that a mostly idle column comes to expect bursts of a size it has seen thrice.
        self.burst = np.where(learned & (sizes > 0), np.sqrt(np.maximum(self.burst, 1) * sizes), self.burst)
        growth = self._growth(expected)
        squares = (np.minimum(np.abs(errors), reach) / growth) ** 2
        self.moments += gain * (2 * squares * squares * np.array([errors > 0, errors < 0]) - self.moments)
        self.wander += gain * ((np.minimum(np.abs(departures), baseline_reach) / growth) ** 2 - self.wander)

    def _growth(self, expected: Floats) -> Floats:
        growth: Floats = (np.abs(expected) + self.unit()) ** LEVEL_POWER
        return growth
