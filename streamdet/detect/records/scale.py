"""Turns the scores of this view's tests into surprises."""

from dataclasses import dataclass, field
from typing import Self

from streamdet.models.calibration import TailCalibrator

_LEAD_IN = 4  # slices


@dataclass(eq=False)
class Scale:
    """Scores wait before they are learned, so that an anomaly's first, unflagged slices are left out with the rest."""

    calibrator: TailCalibrator
    waiting: list[float] = field(default_factory=list)

    @classmethod
    def bounded(cls, max_shape: float) -> Self:
        """Caps on each sender's weight and on each group's count limit what a burst can do, so no tail is heavy."""
        return cls(TailCalibrator(min_scale=0.15, max_shape=max_shape))

    def surprise(self, score: float) -> float:
        return self.calibrator.surprise(score)

    def learn(self, score: float) -> None:
        self.waiting.append(score)
        if len(self.waiting) > _LEAD_IN:
            self.calibrator.learn(self.waiting.pop(0))

    def drop_lead_in(self) -> None:
        self.waiting = []
