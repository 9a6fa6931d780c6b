"""The residual test: three looks at a slice's departures, each calibrated on its own history."""

import math
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Mask
from streamdet.detect.network.columns import STILL_OFF, Departures
from streamdet.models.calibration import TailCalibrator

# The test's share of the budget is divided: one column far off, all of them off the subspace, a lasting shift.
_JUMP_COST, _DISTANCE_COST, _SHIFT_COST = (-math.log10(share) for share in (0.6, 0.25, 0.3))
_SHIFT_STRIDE = 4  # neighbouring slices have much the same evidence, and would pass for more history than they are
_FEWEST_SCORES = 8
JS=1
SS=0.25
DS=.25
CONF=8
RATE=1
BUCKET=2
CENSOR=1.5
TOP=4


@dataclass(eq=False)
class ResidualTest:
    jumps: TailCalibrator = field(default_factory=lambda: TailCalibrator(8192, min_scale=0.15, max_shape=JS))
    distances: TailCalibrator = field(default_factory=lambda: TailCalibrator(min_scale=0.05, max_shape=DS))
    shifts: TailCalibrator = field(default_factory=lambda: TailCalibrator(min_scale=0.2, max_shape=SS))
    slices: int = 0
    skip: int = 0
    allowance: float = 0.0
    unconfirmed: list[float] = field(default_factory=list)

    def surprise(self, slice_: Departures, distance: float | None, limit: float, among: Mask | None = None) -> float:
        """Of the slice, or of some of its columns. `distance` is the slice's from the subspace."""
        by_jump, by_distance, by_shift = self._surprises(slice_, distance, slice_.judged if among is None else among)
        # Neighbouring slices share their evidence of a shift; counted in full, one near miss would look like many.
        return max(0.0, by_jump, by_distance, by_shift if by_shift > limit else by_shift / 2)

    def blame(self, slice_: Departures, distance: float | None, limit: float) -> Mask:
        """The columns behind a surprise above `limit`."""
        by_jump, by_distance, by_shift = self._surprises(slice_, distance, slice_.judged)
        jumps, shifts = np.abs(slice_.jumps) * slice_.novelty, np.abs(slice_.shifts) * slice_.novelty
        blamed = np.zeros(len(jumps), bool)
        if by_jump > limit:
            blamed |= _standing_out(jumps, self.jumps.score_at(1.0))
        if by_distance > limit:
            blamed |= jumps > jumps.max() / 2
        if by_shift > limit:
            blamed |= _standing_out(shifts, shifts.max() / 2)
        return blamed

    def learn(self, slice_: Departures, distance: float | None, calm: Mask, onset: Mask, limit: float) -> None:
        """`calm` marks the columns that are in no episode, and `onset` those whose episode begins in this slice."""
        if not (counted := calm & slice_.judged).any():
            return
        self.slices += 1
        jump = _largest(slice_.jumps, counted)
        self.allowance = min(self.allowance + RATE * 10**-limit, BUCKET)
        if self.allowance >= 1 and (flagged := _largest(slice_.jumps, onset)) > jump:
            self.allowance -= 1
            jump = max(jump, min(flagged, CENSOR * self.jumps.score_at(limit + _JUMP_COST)))
        self.jumps.learn(jump)
        if not calm.all():
            self.unconfirmed, self.skip = [], CONF
        elif self.slices % _SHIFT_STRIDE == 0:
            self.skip -= 1
            if self.skip < 0:
                self.unconfirmed.append(_joint(slice_.shifts * counted))
            if len(self.unconfirmed) > min(CONF, self.shifts.count // 4):
                self.shifts.learn(self.unconfirmed.pop(0))
        if distance is not None and _largest(slice_.jumps, ~calm) < STILL_OFF:
            self.distances.learn(distance)

    def _surprises(self, slice_: Departures, distance: float | None, among: Mask) -> tuple[float, float, float]:
        return (
            _surprise(self.jumps, _largest(slice_.jumps * slice_.novelty, among)) - _JUMP_COST,
            _surprise(self.distances, distance) - _DISTANCE_COST,
            _surprise(self.shifts, _joint(slice_.shifts * slice_.novelty * among)) - _SHIFT_COST,
        )


def _surprise(calibrator: TailCalibrator, score: float | None) -> float:
    return calibrator.surprise(score) if score is not None and calibrator.count >= _FEWEST_SCORES else 0.0


def _largest(values: np.ndarray, among: Mask) -> float:
    return float((np.abs(values) * among).max())


def _joint(shifts: np.ndarray) -> float:
    """The length of the few largest: a shift that several columns share counts for more than it does in one."""
    return float(np.sort(shifts * shifts)[-TOP:].sum()) ** 0.5


def _standing_out(sizes: np.ndarray, ordinary: float) -> Mask:
    """The largest, and any others beyond what the largest of an ordinary slice reaches."""
    standing: Mask = sizes >= min(sizes.max(), max(ordinary, STILL_OFF))
    return standing
