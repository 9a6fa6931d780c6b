"""What each column usually is at each time of the day and of the week."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamdet.arrays import Floats, Mask
from streamdet.models.columnwise import Columnwise
from streamdet.times import DAY

_WEEK = 7 * DAY
_GAIN = 0.4  # of each new visit to a time of day
_FINE_COLUMNS = 500  # wider streams get hourly bins, to bound their memory


@dataclass(eq=False)
class Seasons(Columnwise):
    """Times are nanoseconds on the local wall clock, so the rhythm follows daylight saving.

    An anomaly leaves no mark unless it comes back at the same time on the next day or in the next week.
    Only the first week is taken as it comes, since nothing yet tells its weekend from an anomaly.
    """

    usual: NDArray[np.float32]  # a row per bin of the day, then per bin of the week; NaN until visited
    previous: NDArray[np.float32]  # the last visit, anomalous or not
    visit: Floats  # sums over the visit under way: of slices, values, expected values and anomalies
    visit_clock: int = 0

    @classmethod
    def new(cls, columns: int) -> Self:
        shape = (8 * (144 if columns <= _FINE_COLUMNS else 24), columns)
        return cls(np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float32), np.zeros((4, columns)))

    def at(self, clock: int, fallback: Floats) -> tuple[Floats, Floats]:
        """The daily and the weekly value. Until it is known the daily one is `fallback`, and the weekly the daily."""
        of_day, of_week = (self.usual[row] for row in self._rows(clock))
        daily = np.where(np.isnan(of_day), fallback, of_day)
        return daily, np.where(np.isnan(of_week), daily, of_week)

    def learn(self, clock: int, values: Floats, expected: Floats, known: Mask, anomalous: Mask) -> None:
        if self._rows(clock) != self._rows(self.visit_clock):
            self._close_visit()
        self.visit_clock = clock
        self.visit += np.array([known, values, expected, anomalous]) * known

    def _rows(self, clock: int) -> tuple[int, int]:
        per_day = len(self.usual) // 8
        of_week = clock % _WEEK * per_day // DAY
        return of_week % per_day, per_day + of_week

    def _close_visit(self) -> None:
        slices, visited = np.maximum(self.visit[0], 1), self.visit[0] > 0
        value, expected = self.visit[1] / slices, self.visit[2] / slices
        anomalous = self.visit[3] > 0
        of_day, of_week = self._rows(self.visit_clock)
        for row, first in (of_day, np.where(anomalous, expected, value)), (of_week, value):
            usual, previous = self.usual[row], self.previous[row]
            repeated = np.abs(value - previous) < np.abs(value - usual) / 3
            updated = np.where(repeated, (value + previous) / 2, usual + _GAIN * ~anomalous * (value - usual))
            np.copyto(usual, np.where(np.isnan(usual), first, updated), where=visited)
            np.copyto(previous, value, where=visited)
        self.visit[:] = 0
