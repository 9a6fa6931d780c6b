"""Heafield's error variances: how much residual to expect at each point of a fitted manifold.

Each component is taken to be wrong by an error of variance σₖ², spread evenly over the p - 1 directions across it.
For a centred point x with scores tₖ, the error that this causes in its nearest point has the variance

    Σₖ σₖ² (x·x + (p - 2) tₖ²) / (p - 1)

With a kernel, x is the point's image and p counts the landmarks' dimensions, plus one for all that they leave out.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from streamdet.arrays import Floats
from streamdet.models.kernel_pca import KernelPCA, Projection
from streamdet.models.kernels import squared_lengths
from streamdet.models.reservoir import Reservoir
from streamdet.models.validation import as_rows, as_weights

_LEAST_NOISE = 0.1  # of the mean residual; many fitted variances are exactly zero, and the test divides by them


def propagation(scores: Floats, lengths: Floats, dimensions: int) -> Floats:
    """What a unit of each σₖ² (a column) adds to the variance at each point (a row) of squared length `lengths`."""
    return (lengths[:, None] + max(dimensions - 2, 0) * scores**2) / max(dimensions - 1, 1)


@dataclass(eq=False)
class ErrorVariances:
    variances: Floats  # σₖ², each between 0 and 1
    noise: float  # the residual expected at the centre, where errors in the components have no effect

    @classmethod
    def fit(cls, projection: Projection, weights: Floats | None = None) -> Self:
        """Regress the squared residuals on the propagated errors, by bounded least squares."""
        from scipy.optimize import lsq_linear

        residual = projection.residual
        share = np.full(len(residual), 1 / len(residual)) if weights is None else weights / weights.sum()
        design = _design(projection)
        # Solving in units of the mean residual keeps the solver's tolerances right at any scale.
        unit = max(float(share @ residual), 1e-12 * float(share @ design.sum(axis=1))) or 1e-12
        system = np.column_stack([design / unit, np.ones(len(residual)), residual / unit]) * np.sqrt(share)[:, None]
        reduced = np.asarray(np.linalg.qr(system, mode="r"))
        rank = design.shape[1]
        bounds = np.append(np.zeros(rank), _LEAST_NOISE), np.append(np.ones(rank), np.inf)
        solution = np.clip(lsq_linear(reduced[:, :-1], reduced[:, -1], bounds, method="bvls").x, *bounds)
        return cls(solution[:rank], float(solution[rank]) * unit)

    def predict(self, projection: Projection) -> Floats:
        """The squared residual to expect of each row."""
        return _design(projection) @ self.variances + self.noise

    def test(self, projection: Projection) -> Floats:
        """Each squared residual over the one expected there: about 1 for ordinary rows."""
        return projection.residual / self.predict(projection)


def _design(projection: Projection) -> Floats:
    # Taken at the nearest point on the manifold, so that a row's own residual cannot raise what is expected of it.
    return propagation(projection.scores, squared_lengths(projection.scores), projection.dimensions)


@dataclass(eq=False)
class ErrorVarianceModel:
    """Scores a row by its residual from a linear or kernel fit, over the residual predicted at that point."""

    manifold: KernelPCA = field(default_factory=lambda: KernelPCA("linear"))

    errors: ErrorVariances | None = None
    sample: Reservoir = field(default_factory=lambda: Reservoir(1024))

    def learn(self, rows: ArrayLike, weights: ArrayLike | None = None, elapsed: float | None = None) -> None:
        """As `KernelPCA.learn`. Each call solves a least-squares problem, so learn many rows at a time."""
        rows = as_rows(rows)
        weights = as_weights(weights, len(rows))
        if not weights.any():
            return
        self.manifold.learn(rows, weights, elapsed)
        # Components turn and swap as they learn, so their errors are fitted afresh, on a sample of the past.
        self.sample.add(rows, weights, self.manifold.kept_after(len(rows) if elapsed is None else elapsed))
        self.errors = ErrorVariances.fit(self.manifold.project(self.sample.rows), self.sample.weights)

    def score(self, rows: ArrayLike) -> Floats:
        projection = self.manifold.project(rows)
        assert self.errors is not None  # `project` refuses before anything is learned
        return self.errors.test(projection)
