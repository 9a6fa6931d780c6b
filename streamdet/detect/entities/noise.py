"""Puts every overshoot of a ceiling on one scale: how rarely cells of the same sort do as much.

Each measure has its own noise. Bytes of downloads overshoot a hundredfold all day, while sustained unanswered flows
hardly ever do. So each sort of cell, span and measure keeps its largest past overshoots and fits a tail to them.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamdet.arrays import U32, U64, Floats, Ints, Mask
from streamdet.detect.entities.baselines import LAG
from streamdet.detect.entities.measures import (
    BYTES,
    FLOWS,
    MEASURES,
    PACKETS,
    PEERS,
    SHORTFALL,
    SPANS,
    SUSTAINED,
    VARIETY,
)
from streamdet.jit import jit, jit_inline
from streamdet.slicing import keys

_SORTS = 3 * 2 * 2 * len(keys.CLASSES)  # entity type, home or not, direction, class
_COLUMNS = len(SPANS) * len(MEASURES)
_KEPT = 32  # overshoots per tail
_EPISODE = 15  # slices within which one cell's overshoots count as one
_MEMORY = 10_080  # slices; a week of minutes
_REFIT_EVERY = 4
_PRIOR_WEIGHT = 6  # in overshoots
_OFFSET_RANGE = 1.5, math.log10(_SORTS * _COLUMNS)
_PRIOR_SLICES = 100  # in which one overshoot is assumed before any is seen


def _prior_widths() -> Floats:
    """The tail assumed until a stream shows its own: narrow for traffic that ordinary use seldom makes."""
    widths = np.full((len(keys.CLASSES), len(SPANS), len(MEASURES)), 1.8)
    widths[[keys.TCP_PROBE, keys.UDP_REFLECTED]] = 0.6
    widths[[keys.TCP_PROBE, keys.UDP_REFLECTED], :, PEERS : VARIETY + 1] = 0.45
    widths[keys.UDP_UNANSWERED] = 1.4  # peer-to-peer clients and traceroute
    widths[keys.UDP_UNANSWERED, :, VARIETY] = 2.0
    widths[[keys.ANY_ICMP, keys.TCP_LOGIN, keys.TCP_UPLOAD]] = 0.7
    widths[:, :, [PACKETS, BYTES]] *= 1.5
    widths[[keys.TCP_LOGIN, keys.TCP_UPLOAD], :, PACKETS : BYTES + 1] = 3.3  # one upload can be of any size
    widths[keys.ANY_ICMP, :, FLOWS] = 1.1  # a running ping
    widths[:, :, SHORTFALL] = 1.0
    widths *= np.array([4.0, 1.0, 0.6])[:, None]
    return np.tile(widths.reshape(-1, _COLUMNS), (_SORTS // len(keys.CLASSES), 1))


_PRIOR_WIDTHS = _prior_widths()


def sorts_of(row_keys: U64, at_home: Mask) -> Ints:
    entity_types, directions, classes = keys.split_tags(row_keys[:, 2])
    return np.asarray(((entity_types * 2 + at_home) * 2 + directions) * len(keys.CLASSES) + classes)


def rarity_among_peers(traffic_class: int, ratio: float) -> float:
    """A standing difference has no history of overshoots, so it is held to the assumed tail of a sustained one."""
    width = float(_PRIOR_WIDTHS[traffic_class, SUSTAINED * len(MEASURES) + PEERS])
    return (_size(max(ratio, 1.0)) / width + math.log(_PRIOR_SLICES)) / math.log(10)


@dataclass
class Noise:
    """The arrays have a row per sort that has been seen; `row_of` finds it."""

    row_of: Ints = field(default_factory=lambda: np.full(_SORTS, -1))
    sizes: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, _COLUMNS, _KEPT), np.float32))
    cells: U32 = field(default_factory=lambda: np.zeros((0, _COLUMNS, _KEPT), np.uint32))
    ticks: U32 = field(default_factory=lambda: np.zeros((0, _COLUMNS, _KEPT), np.uint32))
    tails: Floats = field(default_factory=lambda: np.zeros((0, _COLUMNS, 3)))  # start, width, log of the rate there
    stale: Mask = field(default_factory=lambda: np.zeros((0, _COLUMNS), np.bool_))
    slices: int = 0

    def rarity(self, sorts: Ints, ratios: Floats) -> Floats:
        """-log10 of how often a slice has such an overshoot, for each row, span and measure."""
        rows = self._rows(sorts)
        return _rarity(rows, ratios.reshape(-1, _COLUMNS), self.tails, math.log(min(self.slices, _MEMORY) + 5))

    def learn(self, sorts: Ints, ratios: Floats, ids: U64, anomalous: Mask) -> None:
        """An anomalous cell adds nothing, and takes back the overshoots that led up to it."""
        self.slices += 1
        state = self.sizes, self.cells, self.ticks, self.stale
        _record(*state, self._rows(sorts), ratios.reshape(-1, _COLUMNS), ids.astype(np.uint32), anomalous, self.slices)
        if self.slices % 256 == 0:
            self.sizes[self.ticks.astype(np.int64) < self.slices - _MEMORY] = 0
            self.stale[:] = True
        if self.slices % _REFIT_EVERY == 0 and self.stale.any():
            self._refit()

    def _rows(self, sorts: Ints) -> Ints:
        if (self.row_of[sorts] < 0).any():
            new = np.unique(sorts[self.row_of[sorts] < 0])
            self.row_of[new] = len(self.sizes) + np.arange(len(new))
            for name in ("sizes", "cells", "ticks", "tails", "stale"):
                old = getattr(self, name)
                setattr(self, name, np.concatenate([old, np.zeros((len(new), *old.shape[1:]), old.dtype)]))
            self.stale[-len(new) :] = True
            self._refit()
        return self.row_of[sorts]

    def _refit(self) -> None:
        rows, columns = np.nonzero(self.stale)
        sorts = np.argsort(self.row_of)[_SORTS - len(self.sizes) :]
        self.tails[rows, columns] = _fit(self.sizes[rows, columns], _PRIOR_WIDTHS[sorts[rows], columns])
        self.stale[:] = False


@dataclass
class JointCalibrator:
    """From the greatest rarity of a slice, over thousands of related tests, to the slice's surprise.

    Each test's rarity already has the right tail, so only the effective number of tests is unknown. It is read
    from the body of past slices' maxima, where real attacks cannot drag it: the level that a share of 1/e
    stay under is passed once a slice.
    """

    history: list[float] = field(default_factory=list)
    offset: float = 1.7

    def surprise(self, rarity: float) -> float:
        return max(0.0, rarity - self.offset)

    def score_at(self, surprise: float) -> float:
        return surprise + self.offset

    def learn(self, rarity: float) -> None:
        self.history.append(rarity)
        if len(self.history) % 16 == 0:
            del self.history[:-2048]
            tests = np.quantile(self.history, 1 / math.e) - math.log10(LAG)  # an overshoot shows until it is learned
            self.offset = float(np.clip(tests, *_OFFSET_RANGE))


@jit_inline
def _size(ratio: float) -> float:
    """An overshoot, on the scale where a log-normal tail is exponential."""
    return (1 + math.log(ratio)) ** 2 - 1


@jit
def _rarity(rows: Ints, ratios: Floats, tails: Floats, log_slices: float) -> Floats:
    rarity = np.zeros_like(ratios)
    for i, row in enumerate(rows):
        for column in range(_COLUMNS):
            if ratios[i, column] > 1:
                start, width, log_count = tails[row, column, 0], tails[row, column, 1], tails[row, column, 2]
                log_rate = max(log_count - log_slices if log_count else -np.inf, -math.log(_PRIOR_SLICES))
                rarity[i, column] = max(0, (_size(ratios[i, column]) - start) / width - log_rate) / math.log(10)
    return rarity


@jit
def _record(
    sizes: NDArray[np.float32],
    cells: U32,
    ticks: U32,
    stale: Mask,
    rows: Ints,
    ratios: Floats,
    ids: U32,
    anomalous: Mask,
    tick: int,
) -> None:
    for i, row in enumerate(rows):
        for column in range(_COLUMNS):
            if ratios[i, column] <= 1 and not anomalous[i]:
                continue
            smallest, own = 0, -1
            for slot in range(_KEPT):
                if cells[row, column, slot] == ids[i] and tick - ticks[row, column, slot] <= _EPISODE:
                    own = slot
                if sizes[row, column, slot] < sizes[row, column, smallest]:
                    smallest = slot
            slot = smallest if own < 0 else own
            if anomalous[i]:
                if own >= 0:
                    sizes[row, column, own], stale[row, column] = 0, True
            elif _size(ratios[i, column]) > sizes[row, column, slot]:
                sizes[row, column, slot], stale[row, column] = _size(ratios[i, column]), True
                cells[row, column, slot], ticks[row, column, slot] = ids[i], tick


def _fit(sizes: NDArray[np.float32], prior_widths: Floats) -> Floats:
    """An exponential tail for each row of overshoots."""
    ordered = np.sort(sizes).astype(np.float64)
    start, count = ordered[:, 0], np.count_nonzero(ordered > ordered[:, :1], axis=1)
    # The largest few may be real events, so they count only as "at least as large as the next".
    censored = (count + 4) // 6
    cap = np.take_along_axis(ordered, _KEPT - 1 - censored[:, None], axis=1)
    excess = np.minimum(ordered, cap).sum(axis=1) - _KEPT * start
    width = (excess + _PRIOR_WEIGHT * prior_widths) / (count - censored + _PRIOR_WEIGHT)
    return np.column_stack([start, np.maximum(width, prior_widths / 2), np.log(np.maximum(count, 1))])
