"""Evidence, gathered over slices, that a column has left its baseline."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.detect.network.spreads import REACH
from streamdet.models.columnwise import Columnwise
from streamdet.models.forecast import bounded

_MEMORY = 32  # slices
_GAINS = np.array([1 / _MEMORY, 1 / 5])[:, None]  # the evidence, and a quick mean that shows whether the shift lasts
_CENTRE_GAIN, _USUAL_GAIN = 1 / 1000, 1 / 4000
# A young stream's slices weigh by their number squared, so the swings from before its seasons were known soon fade.
_RECENCY = 3
# As log ratios: the least usual evidence, more for a column that is mostly zero; and what any slice may add.
_LEAST_EVIDENCE, _IDLE_EVIDENCE, _LEAST_STEP = 0.03, 0.2, 0.4


def log_ratio(values: Floats, reference: Floats, unit: Floats) -> Floats:
    """Also defined for zero and negative values: within `unit` of zero it becomes a difference."""
    ratio: Floats = np.arcsinh(values / unit) - np.arcsinh(reference / unit)
    return ratio


@dataclass(eq=False)
class Drift(Columnwise):
    means: Floats  # (2, columns): of the log ratios to the baseline, at each of `_GAINS`
    centre: Floats  # their usual value: a bursty column spends most of its time below its mean
    noise: Floats  # the mean square of single ratios
    usual: Floats  # the mean fourth power of the evidence
    tentative: Floats  # the same with an excursion under way, which counts only if it ends without an alert
    count: Floats

    @classmethod
    def new(cls, columns: int) -> Self:
        centre, noise, usual, tentative, count = np.zeros((5, columns))
        return cls(np.zeros((2, columns)), centre, noise, usual, tentative, count)

    def gather(self, ratios: Floats, known: Mask, zeros: Floats) -> Floats:
        """Add a slice, and return each column's signed evidence over its usual size. One spike adds little."""
        self.means += _GAINS * known * (self._tempered(ratios) - self.means)
        evidence, lately = self.means
        lasting = np.minimum(np.maximum(1.5 * lately, np.minimum(evidence, 0)), np.maximum(evidence, 0))
        doubt = 3 * _MEMORY / (self.count + 1)
        variance = (np.sqrt(self.usual) + self.noise * doubt / (2 * _MEMORY)) * (1 + doubt)
        least = _LEAST_EVIDENCE + _IDLE_EVIDENCE * zeros
        shifts: Floats = _magnified(lasting) * known / np.sqrt(variance + least**2)
        return shifts

    def learn(self, ratios: Floats, learned: Mask, suspect: Mask) -> None:
        """What a `suspect` column teaches is held back until it is suspect no more."""
        self.count += learned
        gain = np.maximum(_USUAL_GAIN, _RECENCY / (self.count + _RECENCY - 1)) * learned
        steps = bounded(ratios, self._step())
        self.centre += np.maximum(_CENTRE_GAIN, 1 / (self.count + 2 * _MEMORY)) * (learned & ~suspect) * steps
        self.noise += gain * (steps * steps - self.noise)
        square = _magnified(self.means[0]) ** 2
        most = np.where(self.count > 2 * _MEMORY, REACH**2 * (np.sqrt(self.usual) + _LEAST_EVIDENCE**2), np.inf)
        self.tentative += gain * (np.minimum(square, most) ** 2 - self.tentative)
        np.copyto(self.usual, self.tentative, where=~suspect)

    def clear(self, columns: Mask) -> None:
        self.means[:, columns], self.tentative[columns] = 0, self.usual[columns]

    def _step(self) -> Floats:
        return np.maximum(2.5 * np.sqrt(self.noise), _LEAST_STEP)

    def _tempered(self, ratios: Floats) -> Floats:
        """The bound gives way to a shift that lasts."""
        return bounded(ratios, self._step() + np.abs(self.means[1]))


def _magnified(log_ratios: Floats) -> Floats:
    """Unchanged when small; a hundredfold counts for far more than twice a tenfold."""
    return np.sinh(bounded(log_ratios, 10))
