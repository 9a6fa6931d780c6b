"""From a test's raw score to a surprise: -log10 of the chance that a normal slice scores as high."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats

# Shapes of generalised Pareto tail, from lighter than exponential to so heavy that it has no mean, and their prior.
_SHAPES = np.array([-0.1, 1e-6, 0.07, 0.15, 0.25, 0.37, 0.5, 0.7, 1.0])[:, None, None]
_SHAPE_PRIOR = np.array([0.14, 0.22, 0.16, 0.14, 0.12, 0.09, 0.065, 0.04, 0.025])[:, None]
_SCALE_STEPS = np.linspace(-1, 1, 17)
# The density, per unit of log score, of anomalies among the highest scores. What no tail explains is put down to them.
_ANOMALY_DENSITY = 5e-4
# Where the fitted tail is tabulated, in typical excesses over its start.
_KNOTS = np.concatenate([np.geomspace(0.2, 60, 26), np.geomspace(100, 1e9, 10)])
_BODY_KNOTS = 12
_FEWEST_EXCESSES = 5
# A run of scores this surprising is one event, of which only every so many scores are kept.
_EXTREME = 3.0
_RUN_STRIDE = 32
_NEAR_LIMIT = 0.7
_CROWDED = 0.1
_QUEUE = 4


@dataclass(eq=False)
class TailCalibrator:
    """Call `surprise(score)`, then `learn(score)`, once a slice.

    Ordinary scores are ranked among the last `capacity`. The highest follow a generalised Pareto tail, averaged over
    every shape and scale that could have produced them, so a short history gives cautious answers.
    The answers are sharpest for scores whose tail is near exponential: prefer a distance to its square.
    """

    capacity: int = 2048
    min_scale: float = 0.0  # the tail is taken to be at least this wide, however alike the scores have been
    max_shape: float = 1.0  # the heaviest tail considered: 0 is exponential, and 1 has no mean

    history: Floats = field(default_factory=lambda: np.zeros(0))
    recent: list[float] = field(default_factory=list)  # learned since the last fit
    count: int = 0  # of all scores offered to `learn`
    run: int = 0
    allowance: float = 2.0  # of high scores
    queue: list[float] = field(default_factory=list)  # those that wait for it, ascending
    crowding: float = 0.0  # their recent share
    # The fitted curve: `surprises` at `positions`, which are scores on an axis that is logarithmic far from `origin`.
    origin: float = 0.0
    scale: float = 1.0
    positions: list[float] = field(default_factory=list)
    surprises: list[float] = field(default_factory=list)

    def surprise(self, score: float) -> float:
        """Zero for a score no higher than any seen, and before anything is learned; rises without bound."""
        if not self.positions or math.isnan(score):
            return 0.0
        position = math.asinh(max(-1e300, min((score - self.origin) / self.scale, 1e300)))
        return _interpolate(position, self.positions, self.surprises)

    def score_at(self, surprise: float) -> float:
        """The score that has this surprise; infinite before anything is learned."""
        if not self.positions:
            return math.inf
        return self.origin + self.scale * math.sinh(min(_interpolate(surprise, self.surprises, self.positions), 700))

    def learn(self, score: float, limit: float | None = None) -> None:
        """Given the surprise at which the caller alerts, frequent attacks near and above it are kept out too."""
        if not math.isfinite(score):
            return
        self.count += 1
        surprise = self.surprise(score) if self.count > 10 else 0.0
        self.run = self.run + 1 if surprise > _EXTREME else 0
        if self.run and self.run % _RUN_STRIDE != 1:
            return
        self.recent += [float(score)] if limit is None else self._admitted(float(score), surprise, limit)
        if len(self.recent) > len(self.history) // 16:
            self.history = np.concatenate([self.history, self.recent])[-self.capacity :]
            self.recent = []
            self._fit(np.sort(self.history))

    def _admitted(self, score: float, surprise: float, limit: float) -> list[float]:
        """High scores queue, unless they have become the rule, and get in little faster than chance brings them.

        The mildest go first. By chance alone all get their turn; among frequent attacks the largest never do.
        """
        high = limit - _NEAR_LIMIT
        # Attacks leave the scores just below as rare as they were; a stream that has grown noisier does not.
        self.allowance = min(self.allowance + 0.6 * 10**-high + 0.5 * (high - 0.5 < surprise <= high), 2.0)
        self.crowding += ((surprise > high) - self.crowding) / 200
        admitted = [score]
        if surprise > high and self.crowding < _CROWDED:
            if surprise > limit:
                score = min(score, self.origin + 2 * (self.score_at(limit) - self.origin))
            self.queue, admitted = sorted([*self.queue, score])[:_QUEUE], []
        if self.queue and self.allowance >= 1:
            self.allowance -= 1
            admitted.append(self.queue.pop(0))
        return admitted

    def _fit(self, ordered: Floats) -> None:
        size = len(ordered)
        start = size - 1 - min(size // 2, int(2.5 * size**0.5))
        self.origin = float(ordered[start])
        excesses = ordered[ordered > self.origin + 1e-9 * abs(self.origin)] - self.origin
        self.scale = self._typical_excess(excesses, ordered)
        beyond = _tail_chances(self._widened(excesses) / self.scale, self.max_shape)
        tail_chances = (len(excesses) + 1) / (size + 1) * beyond

        ranks = size - np.geomspace(size, size - start, _BODY_KNOTS).round().astype(np.int64)
        body = np.unique(ordered[ranks])
        body_chances = (size + 1 - np.searchsorted(ordered, body)) / (size + 1)
        self.positions = np.arcsinh(np.concatenate([(body - self.origin) / self.scale, _KNOTS])).tolist()
        self.surprises = np.log10(1 / np.concatenate([body_chances, tail_chances])).tolist()

    def _typical_excess(self, excesses: Floats, ordered: Floats) -> float:
        """Their median. Where ties leave too few to tell, the spread or size of the other scores stands in."""
        stand_in = self.min_scale or (self.origin - float(ordered[0])) / 2 or abs(self.origin) / 10 or 1.0
        padded = sorted([*excesses.tolist(), *[stand_in] * (_FEWEST_EXCESSES - len(excesses))])
        return max(float(padded[len(padded) // 2]), self.min_scale)

    def _widened(self, excesses: Floats) -> Floats:
        """Stretched so that their median is no less than `min_scale`."""
        if not len(excesses):
            return excesses
        return excesses * max(1.0, self.min_scale / float(excesses[len(excesses) // 2]))


def _tail_chances(excesses: Floats, max_shape: float) -> Floats:
    """The chance that a further excess passes each of `_KNOTS`, given excesses whose median is about 1."""
    log_scales = _SCALE_STEPS * min(3.5, 7 / (len(excesses) + 1) ** 0.5)
    scales = np.exp(log_scales)[:, None] * _SHAPES / (2**_SHAPES - 1)  # (shapes, scales, 1)
    densities = _survival(excesses / scales, 1 + _SHAPES) / scales + _ANOMALY_DENSITY / (1 + excesses)
    log_posterior = np.log(densities).sum(axis=2) - 0.5 * (log_scales / 1.5) ** 2
    allowed = _SHAPES[:, 0] <= max(max_shape, 0) + 1e-3
    log_posterior = np.where(allowed, log_posterior, -np.inf)
    posterior = (np.exp(log_posterior - log_posterior.max()) * _SHAPE_PRIOR + 1e-30) * allowed
    return np.tensordot(posterior / posterior.sum(), _survival(_KNOTS / scales, 1.0), axes=2)


def _survival(excesses: Floats, power: Floats | float) -> Floats:
    """Of the generalised Pareto law of each shape. Raised to 1 + shape, it is the density."""
    result: Floats = np.exp(-_soft_cap(np.log(np.maximum(1 + _SHAPES * excesses, 1e-40)) * (power / _SHAPES)))
    return result


def _soft_cap(exponents: Floats) -> Floats:
    """Past 100 they grow by their logarithm, so that a light tail keeps falling and never underflows to zero."""
    capped: Floats = np.minimum(exponents, 100) + 5 * np.log(np.maximum(exponents - 99, 1))
    return capped


def _interpolate(x: float, xs: list[float], ys: list[float]) -> float:
    """Linear between the points, level before the first, and along the last segment after the last."""
    if x <= xs[0]:
        return ys[0]
    right = min(bisect_right(xs, x), len(xs) - 1)
    return ys[right - 1] + (x - xs[right - 1]) * (ys[right] - ys[right - 1]) / (xs[right] - xs[right - 1])
