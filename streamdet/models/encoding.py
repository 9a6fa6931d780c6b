"""Puts columns on one footing: running z-scores for numbers, one-hot columns for categories."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamdet.arrays import Floats, Ints
from streamdet.models.validation import as_rows, as_weights, require_learned


@dataclass(eq=False)
class ZScores:
    """Running means and deviations of columns. `half_life` counts calls of `learn`; None never forgets.

    No deviation is taken to be under `floor`. Without one, a constant column is centred and left unscaled.
    """

    half_life: float | None = None
    floor: float = 0.0

    mean: Floats = field(default_factory=lambda: np.empty(0))
    variance: Floats = field(default_factory=lambda: np.empty(0))
    weight: float = 0.0

    def __post_init__(self) -> None:
        if self.half_life is not None and not self.half_life > 0:
            raise ValueError("half_life must be positive, or None")

    def learn(self, rows: ArrayLike, weights: ArrayLike | None = None) -> None:
        rows = as_rows(rows, len(self.mean) or None)
        weights = as_weights(weights, len(rows))
        new = float(weights.sum())
        if new == 0:
            return
        if not len(self.mean):
            self.mean, self.variance = rows[weights.argmax()].copy(), np.zeros(rows.shape[1])
        old = self.weight * (1 if self.half_life is None else 0.5 ** (1 / self.half_life))
        self.weight = old + new
        gaps = rows - self.mean
        shift = weights @ gaps / self.weight
        gaps -= shift
        self.variance = (old * (self.variance + shift**2) + weights @ np.square(gaps, out=gaps)) / self.weight
        self.mean = self.mean + shift

    @property
    def scale(self) -> Floats:
        """What each centred column is divided by."""
        deviation = np.maximum(np.sqrt(self.variance), self.floor)
        return np.where(deviation > 1e-12 * np.abs(self.mean), deviation, 1.0)

    def transform(self, rows: ArrayLike) -> Floats:
        require_learned(self.weight > 0)
        return (as_rows(rows, len(self.mean)) - self.mean) / self.scale


@dataclass(eq=False)
class OneHot:
    """Turns fields of categories, all whole numbers or all text, into columns of zeros and ones.

    `columns` lists the (field, category) of each output column. It starts with one (field, None) per field, which
    stands for every category that has no column: those not learned yet, and those past `max_categories` in their
    field. New columns are appended, so put these last in a row and earlier columns keep their places.
    """

    max_categories: int = 64

    columns: list[tuple[int, int | str | None]] = field(default_factory=list)

    def learn(self, rows: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Give columns to the new categories in `rows`, the heaviest first."""
        rows = self._checked(rows)
        weights = as_weights(weights, len(rows))
        self.columns = self.columns or [(index, None) for index in range(rows.shape[1])]
        for index, values in enumerate(rows.T):
            known = self._places(index)
            categories, which = np.unique(values, return_inverse=True)
            totals = np.bincount(which, weights, len(categories))
            heaviest = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
            new = [category for category in categories[heaviest].tolist() if category not in known]
            self.columns += [(index, category) for category in new[: self.max_categories - len(known)]]

    def positions(self, rows: ArrayLike) -> Ints:
        """For each cell, the output column that is one."""
        require_learned(bool(self.columns))
        rows = self._checked(rows)
        positions = np.empty(rows.shape, np.int64)
        for index, values in enumerate(rows.T):
            known = self._places(index)
            categories, which = np.unique(values, return_inverse=True)
            positions[:, index] = np.array([known.get(category, index) for category in categories.tolist()])[which]
        return positions

    def transform(self, rows: ArrayLike) -> Floats:
        positions = self.positions(rows)
        encoded = np.zeros((len(positions), len(self.columns)))
        np.put_along_axis(encoded, positions, 1.0, axis=1)
        return encoded

    def _places(self, index: int) -> dict[int | str, int]:
        return {
            category: place
            for place, (owner, category) in enumerate(self.columns)
            if owner == index and category is not None
        }

    def _checked(self, rows: ArrayLike) -> NDArray[Any]:
        cells = np.asarray(rows)
        if cells.ndim != 2 or cells.shape[1] == 0:
            raise ValueError(f"rows must be a 2-D array with at least one column; got shape {cells.shape}")
        if cells.dtype.kind not in "iuUT":
            raise ValueError(f"categories must be whole numbers or text; got {cells.dtype}")
        fields = sum(category is None for _, category in self.columns)
        if fields and cells.shape[1] != fields:
            raise ValueError(f"the model has {fields} columns, but the rows have {cells.shape[1]}")
        return cells
