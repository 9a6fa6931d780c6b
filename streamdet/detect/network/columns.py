"""Each column against its own past: its forecast, how far it is off, and whether it is held out of learning."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamdet.arrays import Floats, Ints, Mask
from streamdet.detect.network import spreads as sp
from streamdet.detect.network.drift import Drift, log_ratio
from streamdet.detect.network.spreads import Spreads
from streamdet.models.columnwise import Columnwise
from streamdet.models.forecast import Forecast, Forecaster, Trust, bounded, nearest_between

STILL_OFF = 2.5  # spreads; a column that was found anomalous stays so down to this
_EPISODE_PAUSE = 12  # slices for which a column may look normal within one episode
_FEWEST_ERRORS = 4
OLD_NEWS = 0.5
CREEP = 0.25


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
    spread: Floats  # on the side of the error
    jumps: Floats  # errors in spreads; zero where not judged
    ratios: Floats  # log ratios to the baseline
    shifts: Floats  # their accumulated evidence, in its usual size; zero where not judged
    novelty: Floats  # what its jump and shift count for: less once it is known to be off

    @property
    def strengths(self) -> Floats:
        """The stronger of jump and shift, signed."""
        return np.where(np.abs(self.jumps) >= np.abs(self.shifts), self.jumps, self.shifts)


@dataclass(eq=False)
class Columns(Columnwise):
    forecaster: Forecaster
    spreads: Spreads
    drift: Drift
    signed: Mask  # has been negative
    stale: Floats  # slices since it was last learned
    absent: Floats  # slices since it was last reported
    held: Floats  # 1 or -1 while it is anomalously high or low, else 0
    calm: Floats  # slices since it was last held
    episode: Ints  # when the event it belongs to began
    held_since: Ints
    held_level: Floats  # its recent mean while held

    @classmethod
    def new(cls, width: int) -> Self:
        stale, absent, held, level = np.zeros((4, width))
        episode, since = np.zeros((2, width), np.int64)
        models = Forecaster.new(width), Spreads.new(width), Drift.new(width)
        return cls(*models, np.zeros(width, bool), stale, absent, held, np.full(width, np.inf), episode, since, level)

    @property
    def in_episode(self) -> Mask:
        return self.calm <= _EPISODE_PAUSE

    def compare(self, values: Floats, grain: Floats, clock: int, history: int, rises_only: bool) -> Departures:
        """Columns that have learned fewer than `history` slices are not judged."""
        known, forecast = ~np.isnan(values), self.forecaster.predict(clock)
        self.signed |= values < 0
        self.spreads.grain = np.fmin(self.spreads.grain, grain)
        expected = np.where(self.signed, forecast.value, np.maximum(forecast.value, 0))
        values = np.where(known, values, expected)
        judged = known & (self.spreads.count >= max(history, _FEWEST_ERRORS))
        if rises_only:
            judged &= values > expected

        spread = np.where(values > expected, *self.spreads.around(expected, self.stale))
        unforeseen = values - nearest_between(values, forecast.rivals)
        errors = unforeseen + bounded(values - expected - unforeseen, spread)
        baseline = nearest_between(values, forecast.baseline_rivals)
        baseline = np.where(self.signed, baseline, np.maximum(baseline, 0))
        ratios = log_ratio(values, baseline, self.spreads.unit())
        shifts = self.drift.gather(ratios, judged, self.spreads.zeros) * judged
        return Departures(forecast, values, known, judged, expected, baseline, errors, spread, errors / spread * judged, ratios, shifts, np.where(self.held != 0, OLD_NEWS, 1.0))

    def hold(self, slice_: Departures, blamed: Mask, episode: int, start: int) -> None:
        """Hold the `blamed` columns, and those still off. Any that were calm join the event begun at `episode`."""
        self.calm += 1
        if not (blamed.any() or self.held.any()):
            return
        still = np.maximum(self.held * slice_.jumps, self.held * slice_.shifts) >= STILL_OFF
        held = np.where(blamed, np.sign(slice_.strengths), self.held * (still | ~slice_.known))
        off = (held != 0) & slice_.known
        joined = off & ~self.in_episode
        self.episode[joined], self.held_since[joined] = episode, start
        self.held_level += np.where(joined, 1, 0.2 * off) * (slice_.values - self.held_level)
        self.drift.clear((self.held != 0) & (held == 0))
        self.calm[off] = 0
        self.held = held * self.in_episode

    def learn(self, slice_: Departures, estimates: Floats, start: int) -> None:
        """`estimates` are the low-rank model's, for missing values; NaN where it has none."""
        forecast, held, seen = slice_.forecast, self.held != 0, slice_.known & (self.forecaster.count > 0)
        suspect = np.abs(slice_.shifts) >= STILL_OFF
        reach = np.where(slice_.judged, sp.REACH * slice_.spread, np.inf)
        baseline_reach = np.where(slice_.judged, self.spreads.baseline_reach(forecast.baseline), np.inf)
        # Of an episode only the first slice widens the spread, so a column that keeps alerting grows less sensitive.
        measured = seen & np.where(held, self.held_since == start, ~suspect)
        burst_reach = np.where(held | self.drift.leaning(), reach, reach * sp.WIDE)
        self.spreads.learn(slice_.values, slice_.errors, slice_.values - forecast.baseline, slice_.expected, burst_reach, baseline_reach, measured)
        self.drift.learn(slice_.ratios, seen & ~held)

        frozen = held & (np.abs(slice_.jumps) >= STILL_OFF)
        creep = np.where(held, 0, np.where(suspect, CREEP * baseline_reach, baseline_reach))
        trust = Trust(np.where(frozen, 0, reach), creep, held)
        self.forecaster.learn(forecast, np.where(slice_.known, slice_.values, estimates), trust)
        self.stale[slice_.known & ~frozen] = 0

    def accept(self, slice_: Departures, columns: Mask, history: int) -> None:
        """Make these columns' present state normal. They go unjudged for a few slices while they learn their noise."""
        self.forecaster.accept(slice_.forecast, columns, self.held_level)
        self.drift.clear(columns)
        self.spreads.count[columns] = history // 2
        self.spreads.magnitude[columns] = np.abs(self.held_level[columns])
        self.held[columns], self.calm[columns] = 0, np.inf
