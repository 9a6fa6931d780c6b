"""Fills the gaps of a matrix, and measures how well by hiding cells that are known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from streamdet.arrays import Floats, Mask
from streamdet.models.als import factorise

_RANKS = (1, 2, 3, 4, 5, 6, 8, 11, 15, 20, 28, 40)
_PERSISTENCES = (0.5, 0.8, 0.95, 0.99)
_HIDDEN_SHARE = 0.1  # of the known cells to choose the model by, and as many again to measure it
_ENOUGH_HIDDEN = 200  # a small matrix is split several times to come near this many
_ENOUGH_PER_COLUMN = 2000  # known cells; a longer matrix is fitted on a part of its rows


@dataclass(frozen=True, eq=False)
class Completion:
    """The errors are Frobenius norms, relative to that of cells that were hidden from the fit and from its tuning."""

    filled: Floats
    rank: int
    uses_row_order: bool
    hidden_cells: int
    error: float | None  # None if too few cells are known to hide any
    column_mean_error: float | None  # of filling the same cells with their columns' means


@dataclass(frozen=True)
class _Carry:
    """How much of a misfit lasts into neighbouring rows: `share` of it, fading by `persistence` a row."""

    persistence: float = 0.0
    share: float = 0.0

    def added(self, estimate: Floats, values: Floats, known: Mask) -> Floats:
        if not self.share:
            return estimate
        held = np.broadcast_to(known.any(axis=1, keepdims=True), known.shape)
        if not held.all():  # an empty row has no factors of its own
            estimate = np.where(held, estimate, _bridge(estimate, held, _PERSISTENCES[-1]))
        return estimate + self.share * _bridge(values - estimate, known, self.persistence)


@dataclass(frozen=True, eq=False)
class _Split:
    shown: Mask
    tuning: Mask
    measuring: Mask


def complete(matrix: ArrayLike, rank: int | None = None, seed: int = 0) -> Completion:
    """Fill each NaN of `matrix` from a low-rank fit to the other cells. Known cells stay as they are.

    Hidden cells choose the rank, unless it is given, and decide whether neighbouring rows resemble each other,
    as in a time series; if so, the fit is corrected by its misfit just before and after each gap.
    A column with no known cell stays empty, and one with no negative value gets none.
    """
    matrix = np.asarray(matrix, dtype=np.float64)
    known = _known_cells(matrix, rank)
    random = np.random.default_rng(seed)
    mean = _column_means(matrix, known)
    scale = np.sqrt(_column_means((matrix - mean) ** 2, known))
    values = np.where(known, (matrix - mean) / np.where(scale > 0, scale, 1), 0.0)
    floor = np.where((matrix < 0).any(axis=0), -np.inf, 0.0)

    def in_units(estimate: Floats) -> Floats:
        return np.maximum(estimate * scale + mean, floor)

    part = _trial_rows(known)
    splits = _splits(known[part], random)
    ranks = [rank] if rank else [one for one in _RANKS if one < min(matrix.shape) or one == 1]
    rank, estimates = _choose_rank(values[part], splits, ranks, random)
    carry = _choose_carry(values[part], splits, estimates)
    trials = [
        in_units(carry.added(one, values[part], split.shown)) for one, split in zip(estimates, splits, strict=True)
    ]
    means = [_column_means(matrix[part], split.shown) for split in splits]

    step = max(1, int(known.sum() / known.shape[1] / _ENOUGH_PER_COLUMN / 2))
    sample = random.permutation(len(values))[::step]
    estimate = factorise(values[sample], known[sample], rank, random).estimate(values, known)
    filled = np.where(known | ~known.any(axis=0), matrix, in_units(carry.added(estimate, values, known)))
    return Completion(
        filled,
        rank,
        uses_row_order=carry.share > 0,
        hidden_cells=sum(int(split.measuring.sum()) for split in splits),
        error=_relative_error(matrix[part], splits, trials),
        column_mean_error=_relative_error(matrix[part], splits, means),
    )


def _known_cells(matrix: Floats, rank: int | None) -> Mask:
    if matrix.ndim != 2 or np.isinf(matrix).any():
        raise ValueError("the matrix must be a 2-D array of finite numbers, with NaN in its gaps")
    if np.isnan(matrix).all():
        raise ValueError("the matrix has no known cell")
    if rank is not None and not 1 <= rank <= min(matrix.shape):
        raise ValueError(f"the rank must be between 1 and {min(matrix.shape)}")
    return ~np.isnan(matrix)


def _column_means(matrix: Floats, known: Mask) -> Floats:
    means: Floats = matrix.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    return means


def _trial_rows(known: Mask) -> Mask:
    """The rows to try models on: of a long matrix, runs of neighbours from all over it."""
    step = max(1, int(known.sum() / known.shape[1] / _ENOUGH_PER_COLUMN))
    part: Mask = np.arange(len(known)) // 100 % step == 0
    return part


def _splits(known: Mask, random: np.random.Generator) -> list[_Split]:
    cells = np.flatnonzero(known)
    count = int(len(cells) * _HIDDEN_SHARE)
    splits = []
    for _ in range(min(8, -(-_ENOUGH_HIDDEN // count)) if count else 0):
        tuning, measuring = np.zeros_like(known), np.zeros_like(known)
        hidden = random.choice(cells, 2 * count, replace=False)
        tuning.flat[hidden[:count]] = measuring.flat[hidden[count:]] = True
        splits.append(_Split(known & ~tuning & ~measuring, tuning, measuring))
    return splits


def _choose_rank(
    values: Floats, splits: list[_Split], ranks: list[int], random: np.random.Generator
) -> tuple[int, list[Floats]]:
    """The best rank and its estimate for each split. The search ends after two ranks that gain nothing clear."""
    lowest, best, chosen = np.empty(0), 0, []
    for index, rank in enumerate(ranks):
        if index > best + 2:
            break
        estimates = [factorise(values, split.shown, rank, random).estimate(values, split.shown) for split in splits]
        misses = np.abs(_tuning_cells([values - one for one in estimates], splits))
        if index == 0 or _clearly_smaller(misses, lowest):
            lowest, best, chosen = misses, index, estimates
    return ranks[best], chosen


def _clearly_smaller(misses: Floats, others: Floats) -> bool:
    """By 1% or more, and by more than chance."""
    gains = others - misses
    return len(gains) > 0 and bool(gains.sum() > max(0.01 * others.sum(), 1.5 * gains.std() * len(gains) ** 0.5))


def _choose_carry(values: Floats, splits: list[_Split], estimates: list[Floats]) -> _Carry:
    """The carry that explains most of the misfit at the tuning cells, if that is more than chance would."""
    misfits = [values - estimate for estimate in estimates]
    target = _tuning_cells(misfits, splits)
    best, largest = _Carry(), 10 * (target @ target) / max(len(target) / max(len(splits), 1), 1)
    for persistence in _PERSISTENCES:
        bridges = [_bridge(misfit, split.shown, persistence) for misfit, split in zip(misfits, splits, strict=True)]
        guess = _tuning_cells(bridges, splits)
        if (overlap := guess @ target) > 0:
            share = min(1.0, float(overlap / (guess @ guess)))
            if (gain := share * (2 * overlap - share * (guess @ guess))) > largest:
                best, largest = _Carry(persistence, share), gain
    return best


def _tuning_cells(matrices: list[Floats], splits: list[_Split]) -> Floats:
    return np.concatenate([np.empty(0), *(one[split.tuning] for one, split in zip(matrices, splits, strict=True))])


def _bridge(values: Floats, known: Mask, persistence: float) -> Floats:
    """Each gap of a first-order autoregression down the columns, given the known cells on either side of it."""
    bridged, rows = np.zeros(values.shape), np.arange(len(values))
    for column in np.flatnonzero(known.any(axis=0)):
        seen, gaps = rows[known[:, column]], rows[~known[:, column]]
        places = np.concatenate([[-np.inf], seen, [np.inf]])
        levels = np.concatenate([[0], values[seen, column], [0]])
        after = np.searchsorted(places, gaps)
        back, ahead = persistence ** (gaps - places[after - 1]), persistence ** (places[after] - gaps)
        pull = back * (1 - ahead**2) * levels[after - 1] + ahead * (1 - back**2) * levels[after]
        bridged[gaps, column] = pull / (1 - (back * ahead) ** 2)
    return bridged


def _relative_error(matrix: Floats, splits: list[_Split], estimates: list[Floats]) -> float | None:
    pairs = zip(estimates, splits, strict=True)
    missed = sum(np.square((matrix - estimate)[split.measuring]).sum() for estimate, split in pairs)
    whole = sum(np.square(matrix[split.measuring]).sum() for split in splits)
    return float(np.sqrt(missed / whole)) if whole else None
