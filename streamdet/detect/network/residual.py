"""The residual test: four looks at a slice's departures, each calibrated on its own history.

A jump is one column far from its forecast. The distance is all columns together, off their subspace.
A shift is evidence gathered over slices. A fall is a jump downwards, which need not outdo the bursts to be rare.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.detect.network.columns import OFF, OLD_NEWS, Departures
from streamdet.models.calibration import TailCalibrator

# Each look's share of the test's budget. A shift spends a third of its share at most, as its slices come in runs.
# The rest is a margin for the error of the fitted tails.
_JUMP_COST, _DISTANCE_COST, _SHIFT_COST, _FALL_COST = (-math.log10(share) for share in (0.35, 0.25, 0.125, 0.025))
_SHIFTS_COUNTED = 4
_LEAST_SHIFT = 2 * OFF  # so that a column that it blames is far enough off to stay held
_FEWEST_SCORES = 8
_SHIFT_STRIDE = 4  # neighbouring slices have much the same evidence, and would pass for more history than they are
_MARGIN = 8  # shift scores on either side of an episode that belong to it
_LONGEST_RUN_UP = 100
_FEWEST_KEPT, _MOST_KEPT = 128, 2048  # shift scores


@dataclass(eq=False)
class ShiftHistory:
    """A shift's evidence rises long before it alerts, so scores wait until it is clear that they led to nothing."""

    calibrator: TailCalibrator = field(default_factory=lambda: TailCalibrator(min_scale=0.2, max_shape=0.25))
    waiting: list[float] = field(default_factory=list)
    skip: int = _SHIFT_STRIDE

    def learn(self, shifts: Floats) -> None:
        self.skip -= 1
        if self.skip > 0:
            return
        self.skip = _SHIFT_STRIDE
        # The oldest third is let go: one swing from before the seasons were known would else widen the tail for weeks.
        self.calibrator.capacity = min(max(2 * self.calibrator.count // 3, _FEWEST_KEPT), _MOST_KEPT)
        self.waiting.append(_joint(shifts))
        raised = self.calibrator.surprise(self.waiting[-1]) > 1.3
        while len(self.waiting) > min(_LONGEST_RUN_UP if raised else _MARGIN, self.calibrator.count // 4):
            self.calibrator.learn(self.waiting.pop(0))

    def interrupt(self) -> None:
        self.waiting, self.skip = [], _MARGIN * _SHIFT_STRIDE


@dataclass(eq=False)
class ResidualTest:
    jumps: TailCalibrator = field(default_factory=lambda: TailCalibrator(capacity=8192, min_scale=0.15))
    distances: TailCalibrator = field(default_factory=lambda: TailCalibrator(min_scale=0.05, max_shape=0.25))
    shifts: ShiftHistory = field(default_factory=ShiftHistory)
    falls: TailCalibrator = field(default_factory=lambda: TailCalibrator(min_scale=0.3, max_shape=0.15))

    def surprise(self, slice_: Departures, distance: float | None, limit: float, among: Mask) -> float:
        """Of the columns `among`. `distance` is the slice's from the subspace."""
        # While an event is under way a further shift joins it, and is no more news than the event itself.
        by_shift = self._of_shifts(slice_.shifts * among * (OLD_NEWS if slice_.held.any() else 1))
        # Neighbouring slices share their evidence of a shift; counted in full, one near miss would look like many.
        by_shift = by_shift if by_shift > limit else by_shift / 2
        by_fall = self._of_falls(_weighted_falls(slice_) * among)
        by_jump = max(self._of_jumps(_weighted_jumps(slice_) * among), by_fall * (by_fall > limit))
        return max(0.0, by_jump, self._of_distance(distance), by_shift)

    def blame(self, slice_: Departures, distance: float | None, limit: float) -> Mask:
        """The columns that any look finds more surprising than `limit`."""
        jumps, shifts = _weighted_jumps(slice_), np.abs(slice_.shifts) * np.where(slice_.held, OLD_NEWS, 1)
        blamed = np.zeros(len(jumps), bool)
        if self._of_jumps(jumps) > limit:
            blamed |= jumps >= min(jumps.max(), max(self.jumps.score_at(1.0), OFF))
        if self._of_falls(falls := _weighted_falls(slice_)) > limit:
            blamed |= falls >= min(falls.max(), max(self.falls.score_at(2.0), OFF))
        if self._of_distance(distance) > limit:
            sizes = np.abs(slice_.jumps) * slice_.novelty
            blamed |= sizes >= min(sizes.max() / 2, max(self.jumps.score_at(0.3), OFF))
        if self._of_shifts(shifts) > limit:
            blamed |= shifts >= min(shifts.max(), max(shifts.max() / 2, OFF))
        return blamed & slice_.judged

    def learn(self, slice_: Departures, distance: float | None, in_episode: Mask, onset: Mask, limit: float) -> None:
        """Of the columns `in_episode`, only those whose `onset` is this slice count."""
        if not (counted := slice_.judged & (onset | ~in_episode)).any():
            return
        self.jumps.learn(float((_weighted_jumps(slice_) * counted).max()), limit + _JUMP_COST)
        self.falls.learn(float((_weighted_falls(slice_) * counted).max()), limit + _FALL_COST)
        if not in_episode.any():
            self.shifts.learn(slice_.shifts)
        else:
            self.shifts.interrupt()
            distance = distance if (np.abs(slice_.jumps[~counted]) < OFF).all() else None
        if distance is not None:
            self.distances.learn(distance, limit + _DISTANCE_COST)

    def _of_jumps(self, jumps: Floats) -> float:
        return _surprise(self.jumps, float(jumps.max())) - _JUMP_COST

    def _of_falls(self, falls: Floats) -> float:
        return _surprise(self.falls, float(falls.max())) - _FALL_COST

    def _of_distance(self, distance: float | None) -> float:
        return 0.0 if distance is None else _surprise(self.distances, distance) - _DISTANCE_COST

    def _of_shifts(self, shifts: Floats) -> float:
        surprise = _surprise(self.shifts.calibrator, score := _joint(shifts)) - _SHIFT_COST
        return surprise if score >= _LEAST_SHIFT else min(surprise, 1.0)


def _surprise(calibrator: TailCalibrator, score: float) -> float:
    return calibrator.surprise(score) if calibrator.count >= _FEWEST_SCORES else 0.0


def _weighted_jumps(slice_: Departures) -> Floats:
    return np.abs(slice_.jumps) * slice_.prominence * slice_.novelty


def _weighted_falls(slice_: Departures) -> Floats:
    return _weighted_jumps(slice_) * (slice_.jumps < 0)


def _joint(shifts: Floats) -> float:
    """The length of the few largest: a shift that several columns share counts for more than it does in one."""
    return math.sqrt(np.sort(shifts * shifts)[-_SHIFTS_COUNTED:].sum())
