"""Each cell's own past, in a table of bounded size.

A cell is compared with its ceiling: the second-highest level it has reached, fading with time, or its peak at this
hour on earlier days. Slices are learned `LAG` slices late, so an attack that takes a few slices to prove itself has
not raised the ceiling by then.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamdet.arrays import U8, U64, Floats, Ints
from streamdet.detect.entities.measures import (
    BURST,
    FLOORS,
    FLOWS,
    MEASURES,
    PEERS,
    SHORTFALL,
    SPANS,
    TREND,
)
from streamdet.jit import jit
from streamdet.slicing.hashing import locate
from streamdet.slicing.keys import answers
from streamdet.slicing.summary import Cells

Singles = NDArray[np.float32]

LAG = 5
_RING = 8  # LAG, and the three slices of a sustained level
_WIDTH, _SPANS = len(MEASURES), len(SPANS)
_TREND_RATE = 0.1
_LARGEST_PULSE = 64  # in ceilings; one huge burst is not a trend
_MEAN_RATE = 0.05
_DORMANT = 48  # idle slices, after which every average has died away
_BUSY_FLOWS, _BUSY_PEERS = 10.0, 3.0  # a slice; less than this cannot be missed
_STEADY = 15  # slices
_CODES_PER_OCTAVE = 4  # daily peaks are stored as one byte each
_PEAK_LEVELS = np.concatenate([[0], 2.0 ** (np.arange(1, 256) / _CODES_PER_OCTAVE)])
_DAILY_GROWTH = 8  # so a flagged job that recurs each day is accepted within days, and one attack is not


def _column(*shape: int, dtype: type = np.float32) -> Callable[[], NDArray[Any]]:
    return lambda: np.zeros((0, *shape), dtype)


@dataclass
class Baselines:
    id: U64 = field(default_factory=_column(dtype=np.uint64))  # a free row holds its own index
    key: U64 = field(default_factory=_column(3, dtype=np.uint64))
    recent: Singles = field(default_factory=_column(_RING, _WIDTH))
    trend: Singles = field(default_factory=_column(2, _WIDTH))  # of square roots: up to now, and as learned
    ceiling: Singles = field(default_factory=_column(_SPANS, _WIDTH, 2))  # the highest and second-highest level
    mean: Singles = field(default_factory=_column(_WIDTH))
    hour_peak: Singles = field(default_factory=_column(_WIDTH))
    daily_peaks: U8 = field(default_factory=_column(24, _WIDTH, dtype=np.uint8))
    daily_worth: Singles = field(default_factory=_column())  # the highest of them, in floors
    idle: Ints = field(default_factory=_column(dtype=np.int64))  # slices
    streak: Ints = field(default_factory=_column(dtype=np.int64))  # learned slices in a row with traffic
    excused: Singles = field(default_factory=_column())  # how far beyond its peers it has been accepted to be
    tainted: Ints = field(default_factory=_column(dtype=np.int64))  # slices that must still not be learned
    flagged_for: Ints = field(default_factory=_column(dtype=np.int64))  # slices since its present anomaly began, or 0

    def rows_for(self, cells: Cells, values: Floats, capacity: int) -> Ints:
        """Each cell's row, or -1. Cells that are large enough to matter are given one."""
        rows = locate(self.id, cells.id)
        size = _sizes(values)
        new = np.flatnonzero((rows < 0) & (size >= 0.9))
        if len(new):
            free = self._free_rows(size[new], rows[rows >= 0], capacity)
            new = new[_largest(size[new], len(free))]
            for column in fields(self):
                getattr(self, column.name)[free] = 0
            rows[new], self.id[free], self.key[free] = free, cells.id[new], cells.key[new]
        return rows

    def observe(
        self, rows: Ints, values: Floats, tick: int, hour: int, scale: float, unseen: float
    ) -> tuple[Ints, Floats]:
        """Record a slice. Returns the rows that are above a ceiling, and their ratios to it by span and measure.

        `scale` is how much of its usual traffic the whole stream carries, which excuses that much of a shortfall.
        So do the `unseen` flows that a cell may have lost to the summary's cap.
        """
        current = np.full(len(self.id), -1)
        current[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        state = self.key, self.recent, self.trend, self.ceiling, self.mean, self.daily_peaks, self.idle, self.streak
        return _observe(*state, current, values, tick, hour, scale, unseen)

    def learn(self, tick: int, hour: int) -> None:
        state = self.recent, self.trend, self.ceiling, self.mean, self.hour_peak, self.idle, self.streak
        _learn(*state, self.tainted, self.flagged_for, self.daily_peaks, tick, hour)

    def withhold(self, rows: Ints) -> None:
        """Learn neither this slice of these rows nor those that led up to it."""
        self.tainted[rows], self.idle[rows] = _RING, 0

    def excuse(self, rows: Ints) -> None:
        """What is accepted as these rows' own normal must not come back as a difference from their peers."""
        self.excused[rows] = np.maximum(self.excused[rows], self.recent[rows, :, PEERS].max(axis=1) / FLOORS[PEERS])

    def count_flagged(self, rows: Ints) -> None:
        """Age the anomalies of these rows, and of those that only pause."""
        ongoing = (self.flagged_for > 0) & (self.tainted > 0)
        ongoing[rows] = True
        self.flagged_for = (self.flagged_for + 1) * ongoing

    def end_trend(self, rows: Ints) -> None:
        """What was caught at once must not linger in the trend and be caught again."""
        self.trend[rows, 0] = self.trend[rows, 1]

    def fade(self, factor: float) -> None:
        self.ceiling *= np.float32(factor)

    def close_hour(self, hour: int) -> None:
        """Fold the past hour's peaks into the daily ones, which fade by half in four days."""
        before = self.daily_peaks[:, hour]
        allowed = _DAILY_GROWTH * (np.maximum(_PEAK_LEVELS[before], self.ceiling[:, BURST, :, 1]) + FLOORS)
        codes = np.log2(np.maximum(np.minimum(self.hour_peak, allowed), 1)) * _CODES_PER_OCTAVE
        self.daily_peaks[:, hour] = np.maximum(np.ceil(codes).clip(0, 255), np.maximum(before, 1) - 1)
        self.daily_worth[:] = _highest_peaks(self.daily_peaks)
        self.hour_peak[:] = 0

    def _free_rows(self, sizes: Floats, in_use: Ints, capacity: int) -> Ints:
        """Rows for newcomers of these sizes: unused ones, then new ones, then those of lighter cells."""
        count = len(self.id)
        free = np.flatnonzero(self.id == np.arange(count, dtype=np.uint64))
        if len(free) < len(sizes) and count < capacity:
            grown = min(capacity, count + count // 2 + len(sizes))
            for column in fields(self):
                old = getattr(self, column.name)
                setattr(self, column.name, np.concatenate([old, np.zeros((grown - count, *old.shape[1:]), old.dtype)]))
            self.id[count:] = np.arange(count, grown)
            return self._free_rows(sizes, in_use, capacity)
        if len(free) >= len(sizes):
            return free[: len(sizes)]
        worth = _worth(self.ceiling, self.daily_worth, self.recent, self.idle)
        worth[in_use] = np.inf
        worth[self.flagged_for > 0] = np.inf
        worth[free] = -1
        lightest = _largest(-worth, min(len(sizes), int((worth < sizes.max()).sum())))
        return lightest[worth[lightest] < np.sort(sizes)[::-1][: len(lightest)]]


@jit
def _sizes(values: Floats) -> Floats:
    """In floors."""
    sizes = np.zeros(len(values))
    for row in range(len(values)):
        for m in range(SHORTFALL):
            sizes[row] = max(sizes[row], values[row, m] / FLOORS[m])
    return sizes


def _largest(values: Floats, count: int) -> Ints:
    """Their places, the largest first. Ties go by place, so every processor picks the same."""
    chosen = np.flatnonzero(values >= np.partition(values, -count)[-count]) if count else np.zeros(0, np.int64)
    return chosen[np.argsort(-values[chosen], kind="stable")[:count]]


@jit
def _highest_peaks(daily_peaks: U8) -> Floats:
    highest = np.zeros(len(daily_peaks))
    for row in range(len(daily_peaks)):
        for m in range(SHORTFALL):
            code = daily_peaks[row, 0, m]
            for hour in range(24):
                code = max(code, daily_peaks[row, hour, m])
            highest[row] = max(highest[row], _PEAK_LEVELS[code] / FLOORS[m])
    return highest


@jit
def _worth(ceiling: Singles, daily_worth: Singles, recent: Singles, idle: Ints) -> Floats:
    """What would be lost with each row, in floors."""
    worth = np.empty(len(idle))
    for row in range(len(idle)):
        highest = daily_worth[row] / 4
        for m in range(SHORTFALL):
            level = ceiling[row, BURST, m, 0]
            for slot in range(_RING):
                level = max(level, recent[row, slot, m])
            highest = max(highest, level / FLOORS[m])
        worth[row] = highest / (1 + min(idle[row], _DORMANT) / 16)
    return worth


@jit
def _observe(
    key: U64,
    recent: Singles,
    trend: Singles,
    ceiling: Singles,
    mean: Singles,
    daily_peaks: U8,
    idle: Ints,
    streak: Ints,
    current: Ints,
    values: Floats,
    tick: int,
    hour: int,
    scale: float,
    unseen: float,
) -> tuple[Ints, Floats]:
    rows, ratios = np.empty(len(idle), np.int64), np.empty((len(idle), _SPANS, _WIDTH))
    limits = np.empty((_SPANS, _WIDTH))
    now, before, earlier = np.uint64(tick % _RING), np.uint64((tick - 1) % _RING), np.uint64((tick - 2) % _RING)
    # Both trends start from zero, and at first the learned one is further from its level.
    handicap = ((1 - (1 - _TREND_RATE) ** max(tick - LAG - 2, 1)) / (1 - (1 - _TREND_RATE) ** (tick + 1))) ** 2
    count, this_hour, next_hour = 0, np.uint64(hour), np.uint64((hour + 1) % 24)
    for row in range(len(idle)):
        idle[row] = 0 if current[row] >= 0 else idle[row] + 1
        if idle[row] > _DORMANT:
            continue
        for m in range(SHORTFALL):
            recent[row, now, m] = values[current[row], m] if current[row] >= 0 else 0
        steady = answers(key[row, 2]) and streak[row] >= _STEADY
        busy = steady and mean[row, FLOWS] >= _BUSY_FLOWS and mean[row, PEERS] >= _BUSY_PEERS
        recent[row, now, SHORTFALL] = scale * mean[row, FLOWS] / (recent[row, now, FLOWS] + unseen + 1) if busy else 0
        above = False
        for m in range(_WIDTH):
            value = recent[row, now, m]
            pulse = min(value, _LARGEST_PULSE * (ceiling[row, TREND, m, 1] + FLOORS[m]))
            trend[row, 0, m] += _TREND_RATE * (np.sqrt(pulse) - trend[row, 0, m])
            seasonal = _PEAK_LEVELS[max(daily_peaks[row, this_hour, m], daily_peaks[row, next_hour, m])]
            sustained = min(value, recent[row, before, m], recent[row, earlier, m])
            levels = value, sustained, min(value, np.float32(trend[row, 0, m] ** 2 * handicap))
            for span in range(_SPANS):
                ratios[count, span, m] = levels[span]
                limits[span, m] = max(ceiling[row, span, m, 1], seasonal) + FLOORS[m]
                above |= levels[span] > limits[span, m]
        if above:
            for span in range(_SPANS):
                for m in range(_WIDTH):
                    ratios[count, span, m] /= limits[span, m]
            rows[count], count = row, count + 1
    return rows[:count], ratios[:count]


@jit
def _learn(
    recent: Singles,
    trend: Singles,
    ceiling: Singles,
    mean: Singles,
    hour_peak: Singles,
    idle: Ints,
    streak: Ints,
    tainted: Ints,
    flagged_for: Ints,
    daily_peaks: U8,
    tick: int,
    hour: int,
) -> None:
    then, before, earlier = (tick - LAG) % _RING, (tick - LAG - 1) % _RING, (tick - LAG - 2) % _RING
    rate = max(_MEAN_RATE, 1 / max(tick - LAG + 1, 1))
    for row in range(len(idle)):
        if idle[row] > _DORMANT:
            continue
        for m in range(_WIDTH):
            hour_peak[row, m] = max(hour_peak[row, m], recent[row, tick % _RING, m])
        if tainted[row]:
            tainted[row] -= 1
            continue
        streak[row] = streak[row] + 1 if recent[row, then, FLOWS] else 0
        for m in range(_WIDTH):
            value = recent[row, then, m]
            mean[row, m] += rate * (value - mean[row, m])
            if value > _DAILY_GROWTH * (ceiling[row, BURST, m, 0] + FLOORS[m]) and not flagged_for[row]:
                daily = max(daily_peaks[row, hour - 1, m], daily_peaks[row, hour, m], daily_peaks[row, hour - 23, m])
                if value < _DAILY_GROWTH * _PEAK_LEVELS[daily]:
                    continue  # a scheduled job is normal at its hour, not at all hours
            trend[row, 1, m] += _TREND_RATE * (np.sqrt(value) - trend[row, 1, m])
            levels = (
                value,
                min(value, recent[row, before, m], recent[row, earlier, m]),
                np.float32(trend[row, 1, m] ** 2),
            )
            for span in range(_SPANS):
                top = ceiling[row, span, m, 0]
                ceiling[row, span, m, 1] = max(ceiling[row, span, m, 1], min(top, levels[span]))
                ceiling[row, span, m, 0] = max(top, levels[span])
