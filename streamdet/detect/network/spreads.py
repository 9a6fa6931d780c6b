"""How far each column usually strays from its forecast."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.models.columnwise import Columnwise

REACH = 3.0  # spreads; no error teaches more than this
_GAIN = 1 / 400
_LEVEL_POWER = 0.8  # noise grows with the level: by its root for counts of events, in proportion for volumes
_LEAST_SHARE = 0.01  # of its level is the least spread a column can have
_SELDOM_ZERO = 0.01  # of its values
_DEEP = 0.75  # of the forecast; a fall of more counts for more
_STALE_SLICES = 8  # after so many unlearned slices, a forecast is no better than the baseline


def prominence(spreads: Floats) -> Floats:
    """A weight from a third to 1.25: of many counters, the smallest have the wildest bursts and matter least."""
    middle = len(spreads) // 2
    sizes = spreads / np.partition(spreads, middle)[middle]
    weights: Floats = np.maximum(sizes / np.hypot(sizes, 0.6), 1 / 3) * np.minimum(np.maximum(sizes / 2, 1), 4) ** 0.15
    return weights


@dataclass(eq=False)
class Spreads(Columnwise):
    """A spread is the fourth root of the mean fourth power of errors, so a bursty column has room for its bursts.

    Rises and drops have a spread each: a column that often doubles may still never halve.
    """

    moments: Floats  # (2, columns): of rises and of drops, relative to the level
    wander: Floats  # mean square of departures from the baseline, likewise
    magnitude: Floats  # mean absolute value
    zeros: Floats  # share of values that are zero
    burst: Floats  # typical size of the others
    count: Floats  # of errors learned
    grain: Floats  # the least difference that means anything

    @classmethod
    def new(cls, columns: int) -> Self:
        wander, magnitude, zeros, burst, count = np.zeros((5, columns))
        return cls(np.zeros((2, columns)), wander, magnitude, zeros, burst, count, np.full(columns, 1e30))

    def unit(self) -> Floats:
        """The size below which ratios between a column's values stop meaning much."""
        return 0.25 * self.magnitude + self.grain + 1e-12

    def growth(self, level: Floats) -> Floats:
        """What a spread is proportional to at this level."""
        growth: Floats = (np.abs(level) + self.unit()) ** _LEVEL_POWER
        return growth

    def around(self, expected: Floats, growth: Floats, above: Mask, stale: Floats) -> Floats:
        """The spread above or below a forecast that last learned `stale` slices ago."""
        doubt = 3 / (self.count + 3)
        ours, other = np.where(above, self.moments, self.moments[::-1])
        variance = np.sqrt(ours + (doubt + 0.02) * other)
        variance += self.wander * np.minimum(np.maximum(stale - 1, 0) / _STALE_SLICES, 1)
        least = np.maximum(_LEAST_SHARE * np.abs(expected), np.maximum(self.grain, self.burst * (self.zeros > 0.5)))
        spreads: Floats = np.maximum(np.sqrt(variance) * growth * (1 + doubt), least + 1e-12)
        return spreads

    def steepness(self, errors: Floats, expected: Floats) -> Floats:
        """What a fall counts for: up to threefold near zero, since no fall can be as many spreads as a burst is."""
        depth = np.minimum(np.maximum(-errors, 0) / (np.abs(expected) + 2 * self.grain + 1e-12), 1)
        factors: Floats = 1 + 2 * np.maximum(depth - _DEEP, 0) / (1 - _DEEP) * (self.zeros < _SELDOM_ZERO)
        return factors

    def baseline_reach(self, growth: Floats) -> Floats:
        """The largest departure from the baseline that is learned in full."""
        return REACH * np.sqrt(self.wander) * growth + self.unit()

    def learn(self, sizes: Floats, errors: Floats, departures: Floats, learned: Mask) -> None:
        """`errors` from the forecast and `departures` from the baseline come divided by their `growth`."""
        self.count += learned
        gain = np.maximum(_GAIN, 1 / np.maximum(self.count, 1)) * learned
        most = np.where(self.count > 1, 20 * self.unit(), np.inf)
        self.magnitude += gain * (np.minimum(sizes, most) - self.magnitude)
        self.zeros += gain * ((sizes == 0) - self.zeros)
        # In steps of a square root, so that a mostly idle column comes to expect bursts of a size it has seen thrice.
        np.copyto(self.burst, np.sqrt(np.maximum(self.burst, self.grain + 1e-3) * sizes), where=learned & (sizes > 0))
        signed = errors * np.abs(errors)
        self.moments += gain * (2 * np.maximum(np.array([signed, -signed]), 0) ** 2 - self.moments)
        self.wander += gain * (departures**2 - self.wander)
