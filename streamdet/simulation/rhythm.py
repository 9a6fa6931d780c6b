"""How busy people are, by the clock on their wall."""

from zoneinfo import ZoneInfo

import numpy as np

from streamdet.arrays import Floats, Ints
from streamdet.times import HOUR, MINUTE, to_datetime

_HOURS = np.arange(7 * 24 * 12) / 12  # of the week, from Monday 00:00


def _weekly_curve() -> Floats:
    curve = np.full(len(_HOURS), 0.25)
    for day in range(7):
        office = 1.0 if day < 5 else 0.25
        for peak, width, height in ((10.5, 2.2, office), (15.0, 2.4, office), (20.5, 2.2, 0.35)):
            distance = (_HOURS - day * 24 - peak + 84) % 168 - 84
            curve += height * np.exp(-0.5 * (distance / width) ** 2)
    curve /= curve.mean()
    return curve


_CURVE = _weekly_curve()


class Rhythm:
    """A weekly curve with a mean of 1, times a slow wander of a few percent so that no two days are alike."""

    def __init__(self, timezone: str, rng: np.random.Generator) -> None:
        self._zone = ZoneInfo(timezone)
        self._periods = np.geomspace(17 * MINUTE, 61 * HOUR, 8) * rng.uniform(0.8, 1.2, 8)
        self._phases = rng.uniform(0, 2 * np.pi, 8)

    def at(self, times: Ints) -> Floats:
        local = [to_datetime(time).astimezone(self._zone) for time in times]
        hours = [moment.weekday() * 24 + moment.hour + moment.minute / 60 for moment in local]
        wander = 0.015 * np.sin(2 * np.pi * times[:, None] / self._periods + self._phases).sum(axis=1)
        level: Floats = np.interp(hours, _HOURS, _CURVE, period=168) * np.exp(wander)
        return level
