"""k-means that learns in batches, forgets, and chooses its own k."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from streamdet.arrays import Floats, Ints
from streamdet.models.clustering import cluster, draw, merge_centres, move_centres, nearest_centres
from streamdet.models.validation import as_rows, as_weights, require_learned

_NEWCOMERS = 4  # rows of each later batch that get the chance to start a cell


@dataclass(eq=False)
class KMeans:
    """Scores a row by its distance to the nearest centre.

    The first batch is clustered in full, from k-means++ starts; later ones are mini-batch updates. With `k` unset,
    the model tracks `max_k` small cells and joins them into centres for as long as a join adds less than `min_gain`
    of the data's total scatter. So k follows the data, and a lasting new kind of row earns a centre of its own.

    `half_life` counts calls of `learn`; None never forgets. Later rows may have more columns than earlier ones,
    which are taken to have been zero there, as with one-hot categories.
    """

    k: int | None = None
    max_k: int = 48
    min_gain: float = 0.01
    half_life: float | None = None
    seed: int = 0

    centres: Floats = field(default_factory=lambda: np.empty((0, 0)))
    mass: Floats = field(default_factory=lambda: np.empty(0))  # the remembered weight of each centre
    cells: Floats = field(default_factory=lambda: np.empty((0, 0)))
    cell_mass: Floats = field(default_factory=lambda: np.empty(0))
    scatter: float = 0.0  # the remembered weighted sum of squared distances to the mean
    batches: int = 0

    def __post_init__(self) -> None:
        if self.max_k < 1 or (self.k is not None and self.k < 1):
            raise ValueError("k and max_k must be at least 1")
        if self.half_life is not None and not self.half_life > 0:
            raise ValueError("half_life must be positive, or None")

    def learn(self, rows: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Take in a batch. A weight of 3 counts as three such rows."""
        rows = self._checked(rows)
        weights = as_weights(weights, len(rows))
        if not weights.any():
            return
        random = np.random.default_rng([self.seed, self.batches])
        capacity = self.k or self.max_k
        if self.batches:
            self._forget()
            self.cells = _widened(self.cells, rows.shape[1])
            self._add_scatter(rows, weights)
            self.cells, self.cell_mass = merge_centres(*self._updated_cells(rows, weights, random), capacity, 0.0)
        else:
            self._add_scatter(rows, weights)
            self.cells, self.cell_mass = cluster(rows, weights, capacity, random)
        min_cost = 0.0 if self.k else self.min_gain * self.scatter
        self.centres, self.mass = merge_centres(self.cells, self.cell_mass, capacity, min_cost)
        self.batches += 1

    def score(self, rows: ArrayLike) -> Floats:
        """The Euclidean distance from each row to its nearest centre."""
        return self.assign(rows)[1]

    def assign(self, rows: ArrayLike) -> tuple[Ints, Floats]:
        """For each row, the index in `centres` of the nearest one and the distance to it."""
        require_learned(self.batches > 0)
        rows = self._checked(rows)
        nearest, squared = nearest_centres(rows, _widened(self.centres, rows.shape[1]))
        return nearest, np.sqrt(squared)

    def residuals(self, rows: ArrayLike) -> Floats:
        """Each row less its nearest centre: the columns that make it far."""
        rows = self._checked(rows)
        nearest, _ = self.assign(rows)
        return rows - _widened(self.centres, rows.shape[1])[nearest]

    def _checked(self, rows: ArrayLike) -> Floats:
        rows = as_rows(rows)
        if rows.shape[1] < self.cells.shape[1]:
            raise ValueError(f"the model has {self.cells.shape[1]} columns, but the rows have {rows.shape[1]}")
        return rows

    def _forget(self) -> None:
        if self.half_life is not None:
            kept = 0.5 ** (1 / self.half_life)
            self.cell_mass = self.cell_mass * kept
            self.scatter *= kept

    def _add_scatter(self, rows: Floats, weights: Floats) -> None:
        new, old = weights.sum(), self.cell_mass.sum()
        mean = weights @ rows / new
        gaps = rows - mean
        self.scatter += float(weights @ np.einsum("ij,ij->i", gaps, gaps))
        if old > 0:
            shift = mean - self.cell_mass @ self.cells / old
            self.scatter += float(shift @ shift * old * new / (old + new))

    def _updated_cells(self, rows: Floats, weights: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
        """One mini-batch step, in which a few far rows, drawn as k-means++ would, start cells of their own."""
        cells, mass = self.cells, self.cell_mass
        nearest, squared = nearest_centres(rows, cells)
        if weights @ squared > 0:
            newcomers = rows[np.unique(draw(weights * squared, _NEWCOMERS, random))]
            newcomer, to_newcomer = nearest_centres(rows, newcomers)
            nearest = np.where(to_newcomer < squared, len(cells) + newcomer, nearest)
            cells, mass = np.vstack([cells, newcomers]), np.concatenate([mass, np.zeros(len(newcomers))])
        return move_centres(rows, weights, nearest, cells, mass)


def _widened(centres: Floats, columns: int) -> Floats:
    added = columns - centres.shape[1]
    return np.pad(centres, ((0, 0), (0, added))) if added else centres
