"""The next row of a stream, from its recent level and its daily and weekly seasons.

Each column has a bank of simple forecasts: no season, the daily one or the weekly one, plus a level smoothed at one of
several speeds. They are blended by their record, so a column uses a season only once that season has proved itself.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamdet.arrays import Floats, Ints, Mask
from streamdet.models.columnwise import Columnwise
from streamdet.models.seasons import Seasons
from streamdet.times import DAY

_GAINS = np.array([1, 0.6, 0.25, 0.06, 1 / 1000])[:, None]  # the slowest level gives the baseline
_ANCHOR_ROWS = 8
_SETTLING = 2 * DAY
_RECORD_GAIN = 1 / 600


@dataclass(eq=False)
class Forecast:
    clock: int
    value: Floats
    rivals: Floats  # (n, columns): other values that would be no surprise, such as that of this time last week
    baseline: Floats  # what the last thousand or so rows and the seasons suggest, whatever the last few did
    baseline_rivals: Floats
    seasons: Floats  # (3, columns): zero, daily, weekly


@dataclass(eq=False)
class Trust:
    """How much of a row to believe, column by column."""

    reach: Floats | float  # a value teaches as if it were at most this far from the forecasts; 0 teaches nothing
    baseline_reach: Floats | float  # and the baseline, as if at most this far from it
    anomalous: Mask  # kept out of the seasons unless it recurs


def bounded(values: Floats, bound: Floats | float) -> Floats:
    """Like `np.clip`, which is several times slower on short rows."""
    return np.minimum(np.maximum(values, -bound), bound)


def nearest_between(values: Floats, rivals: Floats) -> Floats:
    """The point nearest to each value in the range that its rivals span."""
    nearest: Floats = np.minimum(np.maximum(values, rivals.min(axis=0)), rivals.max(axis=0))
    return nearest


@dataclass(eq=False)
class Forecaster(Columnwise):
    seasons: Seasons
    levels: Floats  # (seasons, gains, columns): what the column has lately been above each season
    errors: Floats  # and the mean squared error of each such forecast
    count: Floats  # of values learned
    anchor: Floats  # the last forecast, or the one from before a recent jump
    anchored: Floats  # rows for which that stays
    change: Floats  # (2, columns): the baseline before the last accepted change, and the level after it
    settled: Ints  # when the seasons will have learned that change

    @classmethod
    def new(cls, columns: int) -> Self:
        bank = (3, len(_GAINS), columns)
        count, anchor, anchored = np.zeros((3, columns))
        change, settled = np.zeros((2, columns)), np.zeros(columns, np.int64)
        return cls(Seasons.new(columns), np.zeros(bank), np.zeros(bank), count, anchor, anchored, change, settled)

    def predict(self, clock: int) -> Forecast:
        """`clock` is the row's local time in nanoseconds."""
        seasons = self._seasons_at(clock)
        bank = seasons[:, None] + self.levels
        errors = self.errors + 1e-100
        weights = (errors.min(axis=(0, 1)) / errors) ** 2
        weights = weights * weights + 1e-30
        weighted = weights * bank
        sums, totals = weighted.sum(axis=1), weights.sum(axis=1)
        value = sums.sum(axis=0) / totals.sum(axis=0)
        baseline = weighted[:, -1].sum(axis=0) / weights[:, -1].sum(axis=0)
        # With the anchor among the rivals, the way back from a few odd rows is no surprise.
        rivals = np.concatenate([sums / totals, self.anchor[None]])
        forecast = Forecast(clock, value, rivals, baseline, np.concatenate([bank[1:, -1], baseline[None]]), seasons)
        if (settling := (self.settled - _SETTLING <= clock) & (clock < self.settled)).any():
            self._allow_for_change(forecast, settling)
        return forecast

    def learn(self, forecast: Forecast, row: Floats, trust: Trust | None = None) -> None:
        """Learn the row that `forecast` was for. NaN marks a missing value."""
        trust, known = trust or Trust(np.inf, np.inf, np.zeros(len(row), bool)), ~np.isnan(row)
        row = np.where(known, row, forecast.value)
        nearest = nearest_between(row, forecast.rivals)
        tempered = nearest + bounded(row - nearest, trust.reach)
        seen = np.where(trust.anomalous, row, tempered)
        self.seasons.learn(forecast.clock, seen, forecast.baseline, known, trust.anomalous)

        learned, first = known & (trust.reach > 0), known & (self.count == 0)
        np.copyto(self.anchor, forecast.value, where=self.anchored <= 0)
        jumped = (np.abs(row - nearest) > trust.reach / 2) & (self.anchored <= 0)
        self.anchored = np.where(jumped, _ANCHOR_ROWS, self.anchored - 1)
        errors = (tempered - forecast.seasons[:, None] - self.levels) * (learned & ~first)
        self.count += learned
        start = 1 / np.maximum(self.count, 1)
        self.errors += np.maximum(_RECORD_GAIN, start) * learned * (np.minimum(errors**2, trust.reach**2) - self.errors)
        errors[:, -1] = bounded(errors[:, -1], trust.baseline_reach)
        self.levels += np.maximum(_GAINS, start) * errors
        if first.any():
            self.levels[0][:, first], self.anchor[first] = row[first], row[first]

    def accept(self, forecast: Forecast, columns: Mask, level: Floats) -> None:
        """Take `level` for the new normal of these columns."""
        self.change[:, columns] = forecast.baseline[columns], level[columns]
        self.settled[columns] = forecast.clock + _SETTLING
        self.levels[0][:, columns], self.anchor[columns] = level[columns], level[columns]
        self.levels[1:, :-1, columns] = (level - self._seasons_at(forecast.clock)[1:])[:, None, columns]

    def _allow_for_change(self, forecast: Forecast, settling: Mask) -> None:
        """Until the seasons have caught up with an accepted change, neither it nor its undoing is a surprise."""
        (before, after), flat, daily = self.change, self.levels[0, -1], forecast.seasons[1]
        scalable = (before > 1e-3 * np.abs(after)) & (daily != flat)
        scaled = np.where(scalable, daily * after / np.where(scalable, before, 1), flat)
        forecast.rivals = np.vstack([forecast.rivals, np.where(settling, before, forecast.value)])
        baselines = np.where(settling, [before, flat, scaled], forecast.baseline)
        forecast.baseline_rivals = np.vstack([forecast.baseline_rivals, baselines])

    def _seasons_at(self, clock: int) -> Floats:
        return np.array([np.zeros(len(self.count)), *self.seasons.at(clock, self.levels[0, -1])])
