"""Each column against its own past: its forecast, how far it is off, and whether it is held out of learning."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamdet.arrays import Floats, Ints, Mask
from streamdet.detect.network.drift import Drift, log_ratio
from streamdet.detect.network.spreads import REACH, Spreads, prominence
from streamdet.models.columnwise import Columnwise
from streamdet.models.forecast import Forecast, Forecaster, Trust, bounded, nearest_between

OFF = 2.5  # spreads; a column that was found anomalous stays so down to this
OLD_NEWS = 0.5  # what a departure counts for once its column is known to be off
_LEANING = 1.5  # a shift this large may be the start of an anomaly
_EPISODE_PAUSE = 12  # slices for which a column may look normal within one episode
_FEWEST_ERRORS = 4


@dataclass(eq=False)
class Departures:
    """One slice, column by column."""

    forecast: Forecast
    values: Floats  # the forecast stands in for a missing one
    known: Mask
    judged: Mask  # known, and with enough history
    expected: Floats
    baseline: Floats  # the nearest of the baseline and its rivals
    errors: Floats  # from the forecast; little of what a rival forecast foresaw is counted
    growth: Floats
    spread: Floats  # on the side of the error
    jumps: Floats  # errors in spreads; zero where not judged
    ratios: Floats  # log ratios to the baseline, less their usual value
    shifts: Floats  # their accumulated evidence, in its usual size; zero where not judged
    held: Mask  # known to be off before this slice
    novelty: Floats  # what a jump counts for: 1, or less once its column is known to be off
    prominence: Floats

    @property
    def strengths(self) -> Floats:
        """The stronger of jump and shift, signed."""
        return np.where(np.abs(self.jumps) >= np.abs(self.shifts), self.jumps, self.shifts)

    @property
    def usual(self) -> Floats:
        """The forecast, or the baseline for a column whose shift was gradual enough for the forecast to follow."""
        return np.where((np.abs(self.shifts) >= _LEANING) & (np.abs(self.jumps) < OFF), self.baseline, self.expected)


@dataclass(eq=False)
class Columns(Columnwise):
    """Times here count from the stream's first slice."""

    forecaster: Forecaster
    spreads: Spreads
    drift: Drift
    lowest: Floats  # 0, or minus infinity once it has been negative
    stale: Floats  # slices since it was last learned
    absent: Floats  # slices since it was last reported
    held: Floats  # 1 or -1 while it is anomalously high or low, else 0
    held_level: Floats  # its recent mean while held
    calm: Floats  # slices since it was last held
    episode: Ints  # when the event it belongs to began
    held_since: Ints

    @classmethod
    def new(cls, width: int) -> Self:
        lowest, stale, absent, held, level = np.zeros((5, width))
        episode, since = np.zeros((2, width), np.int64)
        models = Forecaster.new(width), Spreads.new(width), Drift.new(width)
        return cls(*models, lowest, stale, absent, held, level, np.full(width, np.inf), episode, since)

    @property
    def in_episode(self) -> Mask:
        return self.calm <= _EPISODE_PAUSE

    def compare(self, values: Floats, grain: Floats, clock: int, history: int, rises_only: bool) -> Departures:
        """Columns that have learned fewer than `history` slices are not judged."""
        known, forecast = ~np.isnan(values), self.forecaster.predict(clock)
        self.lowest[values < 0] = -np.inf
        self.spreads.grain = np.fmin(self.spreads.grain, grain)
        expected = np.maximum(forecast.value, self.lowest)
        values = np.where(known, values, expected)
        judged, above = known & (self.spreads.count >= max(history, _FEWEST_ERRORS)), values > expected
        if rises_only:
            judged &= above

        growth = self.spreads.growth(expected)
        spread = self.spreads.around(expected, growth, above, self.stale)
        unforeseen = values - nearest_between(values, forecast.rivals)
        errors = unforeseen + bounded(values - expected - unforeseen, spread)
        baseline = np.maximum(nearest_between(values, forecast.baseline_rivals), self.lowest)
        ratios = log_ratio(values, baseline, self.spreads.unit()) - self.drift.centre
        held = self.held != 0
        steepness = np.where(self.lowest < 0, 1, self.spreads.steepness(errors, expected))
        return Departures(
            *(forecast, values, known, judged, expected, baseline, errors, growth, spread),
            jumps=errors / spread * judged * steepness,
            ratios=ratios,
            shifts=self.drift.gather(ratios, judged, self.spreads.zeros),
            held=held,
            # The forecast follows a column that drifted off, so a jump on top of that is still news.
            novelty=np.where(held & (self.stale > 1), OLD_NEWS / steepness, 1.0),
            prominence=prominence(spread),
        )

    def hold(self, slice_: Departures, blamed: Mask, episode: int, now: int) -> None:
        """Hold the `blamed` columns, and those still off. Any that were calm join the event begun at `episode`."""
        self.calm += 1
        if not (blamed.any() or self.held.any()):
            return
        away = self.held * slice_.ratios > 0  # a return to the baseline is no anomaly
        still = np.maximum(self.held * slice_.jumps * away, self.held * slice_.shifts) >= OFF
        held = np.where(blamed, np.sign(slice_.strengths), self.held * (still | ~slice_.judged))
        off = (held != 0) & slice_.judged
        joined = off & ~self.in_episode
        self.episode[joined], self.held_since[joined] = episode, now
        self.held_level += np.where(joined, 1, 0.2 * off) * (slice_.values - self.held_level)
        self.drift.clear((self.held != 0) & (held == 0))
        self.calm[off] = 0
        self.held = held * self.in_episode

    def learn(self, slice_: Departures, estimates: Floats, doubtful: bool, now: int) -> None:
        """`estimates` are the low-rank model's, for missing values; NaN where it has none."""
        held, seen, shifts = self.held != 0, slice_.known & (self.forecaster.count > 0), np.abs(slice_.shifts)
        unjudged = np.where(slice_.judged, 0, np.inf)
        reach, baseline_reach = REACH * slice_.spread + unjudged, self.spreads.baseline_reach(slice_.growth) + unjudged
        # Before errors are bounded, one rise from almost nothing would pass for the column's noise for ever.
        growth = np.where(slice_.judged, slice_.growth, np.maximum(slice_.growth, self.spreads.growth(slice_.values)))
        self.spreads.learn(
            np.abs(slice_.values),
            bounded(slice_.errors, reach * (2 / 3 if doubtful else 1)) / growth,
            bounded(slice_.values - slice_.forecast.baseline, baseline_reach) / growth,
            # Of an episode only the first slice counts, so a column that keeps alerting slowly grows less sensitive.
            seen & np.where(held, self.held_since == now, shifts < OFF),
        )
        self.drift.learn(slice_.ratios, seen & ~held, held | (shifts > _LEANING))

        frozen = held & (np.abs(slice_.jumps) >= OFF)
        # The more a column leans, the less its baseline follows: else it would chase a slow attack.
        creep = np.where(held, 0, baseline_reach / (1 + (shifts * shifts) ** 2))
        trust = Trust(np.where(frozen, 0, reach), creep, held)
        self.forecaster.learn(slice_.forecast, np.where(slice_.known, slice_.values, estimates), trust)
        self.stale[slice_.known & ~frozen] = 0

    def accept(self, slice_: Departures, columns: Mask, history: int) -> None:
        """Make these columns' present state normal. They go unjudged for a few slices while they learn their noise."""
        self.forecaster.accept(slice_.forecast, columns, self.held_level)
        self.drift.clear(columns)
        self.spreads.count[columns] = history // 2
        self.spreads.magnitude[columns] = np.abs(self.held_level[columns])
        self.held[columns], self.calm[columns] = 0, np.inf
