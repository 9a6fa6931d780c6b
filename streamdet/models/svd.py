"""A singular value decomposition that is updated as rows arrive and never looks at them again."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from streamdet.arrays import Floats, Mask
from streamdet.models.validation import as_rows, as_weights, require_learned

# Directions whose variance is below this share of the largest are rounding error.
_NEGLIGIBLE = 1e-13
# An update costs the cube of the shorter side of its batch, so wide batches are taken in pieces.
_LONGEST_SHORT_SIDE = 512


def knee(singular_values: Floats) -> int:
    """The number of values before the knee: the point of a descending curve that lies farthest below its chord."""
    count = len(singular_values)
    if count < 3:
        return min(count, 1)
    chord = np.linspace(singular_values[0], singular_values[-1], count)
    return max(1, int(np.argmax(chord - singular_values)))


@dataclass(eq=False)
class IncrementalSVD:
    """The leading right singular vectors of all rows learned so far.

    `max_rank` components are tracked. The first `rank` of them span the normal part of a row: `fixed_rank` if given,
    else those before the knee. Spare components make the leading ones more accurate.
    """

    max_rank: int = 32
    centred: bool = True
    half_life: float | None = None  # in rows, or in the unit of `elapsed`; None never forgets
    fixed_rank: int | None = None

    mean: Floats = field(default_factory=lambda: np.zeros(0))
    components: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # orthonormal rows, strongest first
    singular_values: Floats = field(default_factory=lambda: np.zeros(0))
    weight: float = 0.0  # of the rows remembered
    energy: float = 0.0  # their sum of squares about `mean`, including what truncation dropped
    rank: int = 0

    def __post_init__(self) -> None:
        if self.max_rank < 1 or (self.fixed_rank is not None and not 0 <= self.fixed_rank <= self.max_rank):
            raise ValueError("`max_rank` must be at least 1, and `fixed_rank` between 0 and `max_rank`")
        if self.half_life is not None and not self.half_life > 0:
            raise ValueError("`half_life` must be positive")

    @property
    def basis(self) -> Floats:
        """The components that span the normal part, as rows."""
        return self.components[: self.rank]

    @property
    def variances(self) -> Floats:
        """Along each tracked component."""
        return self.singular_values**2 / (self.weight or 1.0)

    @property
    def spectrum(self) -> Floats:
        """Each tracked component's share of the whole variance."""
        return self.singular_values**2 / (self.energy or 1.0)

    def approximation_error(self, rank: int | None = None) -> float:
        """The Frobenius norm of what the first `rank` components leave out, over that of the rows."""
        kept = float(self.spectrum[: self.rank if rank is None else rank].sum())
        return max(0.0, 1 - kept) ** 0.5 if self.energy else 0.0

    def learn(self, rows: ArrayLike, weights: ArrayLike | None = None, elapsed: float | None = None) -> None:
        """Add rows. A weight counts as that many copies. Earlier rows age by `elapsed`, by default one for each row."""
        rows = as_rows(rows, self.mean.size or None)
        weights = as_weights(weights, len(rows))
        if not weights.any():
            return
        if not self.mean.size:
            self.mean, self.components = np.zeros(rows.shape[1]), np.zeros((0, rows.shape[1]))
        self._forget(len(rows) if elapsed is None else elapsed)
        piece = max(1, len(rows)) if rows.shape[1] <= _LONGEST_SHORT_SIDE else _LONGEST_SHORT_SIDE // 2
        for first in range(0, len(rows), piece):
            self._absorb(rows[first : first + piece], weights[first : first + piece])

    def transform(self, rows: ArrayLike) -> Floats:
        """The coordinates of each row along `basis`."""
        return self._centre(rows) @ self.basis.T

    def residuals(self, rows: ArrayLike) -> Floats:
        """What is left of each row once its normal part is taken away."""
        centred = self._centre(rows)
        return centred - (centred @ self.basis.T) @ self.basis

    def score(self, rows: ArrayLike) -> Floats:
        """The squared length of each row's residual."""
        residuals = self.residuals(rows)
        scores: Floats = np.einsum("ij,ij->i", residuals, residuals)
        return scores

    def fill(self, row: Floats, known: Mask) -> Floats:
        """`row` with its other entries set to their most likely values, given the `known` ones."""
        if not self.singular_values.size:
            return np.where(known, row, self.mean if self.mean.size else 0.0)
        loadings = self.components * np.sqrt(self.variances)[:, None]
        seen = loadings[:, known]
        # Components past the knee are taken for noise of this variance, which keeps few known entries from overfitting.
        noise = max(self.approximation_error() ** 2, 1e-9) * self.energy / self.weight / len(row)
        factors = np.linalg.solve(seen @ seen.T + noise * np.eye(len(seen)), seen @ (row - self.mean)[known])
        return np.where(known, row, self.mean + factors @ loadings)

    def _centre(self, rows: ArrayLike) -> Floats:
        require_learned(self.mean.size > 0)
        return as_rows(rows, self.mean.size) - self.mean

    def _forget(self, elapsed: float) -> None:
        if self.half_life is not None:
            kept = 0.5 ** (elapsed / self.half_life)
            self.weight *= kept
            self.energy *= kept
            self.singular_values = self.singular_values * kept**0.5

    def _absorb(self, rows: Floats, weights: Floats) -> None:
        added = float(weights.sum())
        if not added:
            return
        tracked, total = len(self.singular_values), self.weight + added
        stacked = np.empty((tracked + len(rows), rows.shape[1]))
        np.multiply(self.components, self.singular_values[:, None], out=stacked[:tracked])
        fresh, origin = stacked[tracked:], self.mean
        if self.centred:
            # Measured from this point between the two means, the batch also carries the scatter of the mean's move.
            batch_mean = weights @ rows / added
            shift = batch_mean - self.mean
            origin = batch_mean - shift * (self.weight / total) ** 0.5
            self.mean = self.mean + shift * (added / total)
        np.subtract(rows, origin, out=fresh)
        fresh *= np.sqrt(weights)[:, None]
        self.weight = total
        self.energy += float(np.vdot(fresh, fresh))
        self._factorise(stacked)

    def _factorise(self, matrix: Floats) -> None:
        """Take the SVD of `matrix` through the smaller of its Gram matrices, which is several times faster.

        Nothing here assumes that the old components were orthonormal, so rounding errors do not add up.
        """
        wide = len(matrix) < matrix.shape[1]
        squares, vectors = np.linalg.eigh(matrix @ matrix.T if wide else matrix.T @ matrix)
        count = min(self.max_rank, int(np.count_nonzero(squares > _NEGLIGIBLE * squares.max(initial=0.0))))
        values, components = np.sqrt(squares[::-1][:count]), vectors.T[::-1][:count]
        if wide:
            components = (components / values[:, None]) @ matrix
            if count and values[-1] < 1e-2 * values[0]:
                components = _reorthogonalised(components)
        largest = components[np.arange(count), np.abs(components).argmax(axis=1)]
        self.components = np.ascontiguousarray(components * np.sign(largest)[:, None])
        self.singular_values = values
        self.rank = min(count, self._knee() if self.fixed_rank is None else self.fixed_rank)

    def _knee(self) -> int:
        values = self.singular_values
        if len(values) < min(self.max_rank, self.mean.size):  # the rows are exactly of low rank: the curve ends at zero
            values = np.concatenate([values, np.zeros(min(self.max_rank, self.mean.size) - len(values))])
        return knee(values)


def _reorthogonalised(components: Floats) -> Floats:
    """Gram-Schmidt by Cholesky factor: each weak component yields to the stronger ones, which are more exact."""
    return np.linalg.inv(np.linalg.cholesky(components @ components.T)) @ components
