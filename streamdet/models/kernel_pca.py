"""Kernel PCA that learns in batches, in bounded memory. With `kernel="linear"` it is plain PCA, so code written
against this class serves both.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from streamdet.arrays import Floats
from streamdet.models.kernels import Kernel, LandmarkMap, median_distance, squared_lengths
from streamdet.models.matching import Components
from streamdet.models.reservoir import Reservoir
from streamdet.models.svd import IncrementalSVD
from streamdet.models.validation import as_rows, as_weights, require_learned

_ROWS_SCORED, _ROWS_LEARNED = 512, 4096  # at once: images stay in the cache, and each update has a fixed cost
_SAMPLE_PER_LANDMARK = 8
_BANDWIDTH_ROWS = 256
# Landmarks are renewed once rows have strayed from their span by this share of the model's weight,
# beyond a multiple of what they did when the landmarks were chosen, or after so many half-lives.
_STRAY_LIMIT, _STRAY_ALLOWANCE, _LANDMARK_LIFE = 0.01, 1.5, 4


@dataclass
class Projection:
    """Rows split into their nearest points on the fitted manifold and the rest."""

    scores: Floats  # (n, rank): coordinates along the components
    residual: Floats  # (n,): squared distance from the manifold
    dimensions: int  # of the space in which the components lie


@dataclass(eq=False)
class KernelPCA:
    """Scores a row by the squared distance of its image from the leading components.

    Images are taken in the span of at most `landmarks` rows, and what lies outside that span counts as residual.
    With no more rows than landmarks the fit is exact. When the data drifts from the landmarks, new ones are drawn
    from a sample of the past and the fit is rebuilt on it; `generation` then changes.
    """

    kernel: Literal["linear", "rbf", "poly"] = "rbf"
    degree: int = 2
    bandwidth: float | None = None  # None takes the median distance between rows
    landmarks: int = 64
    max_rank: int = 32  # these three are as in IncrementalSVD
    fixed_rank: int | None = None
    half_life: float | None = None
    seed: int = 0
    explained: float | None = None  # the share of the variance that decides the rank, instead of the knee

    svd: IncrementalSVD = field(default_factory=IncrementalSVD)  # of the images
    space: LandmarkMap | None = None
    sample: Reservoir = field(default_factory=lambda: Reservoir(0))
    columns: int = 0
    generation: int = 0
    outside: float = 0.0  # the remembered sum of squares that the landmarks' span left out
    rows_at_renewal: int = 0
    age: float = 0.0  # of the landmarks
    usual_stray: float = 0.0
    strayed: float = 0.0

    def __post_init__(self) -> None:
        if self.kernel not in ("linear", "rbf", "poly"):
            raise ValueError(f"`kernel` must be linear, rbf or poly, not {self.kernel!r}")
        if self.degree < 1 or self.landmarks < 1 or (self.bandwidth is not None and not self.bandwidth > 0):
            raise ValueError("`degree`, `landmarks` and `bandwidth` must be positive")
        if not self.columns:
            self.svd = self._new_svd()
            self.sample = Reservoir(_SAMPLE_PER_LANDMARK * self.landmarks, self.seed)

    @property
    def rank(self) -> int:
        """How many components span the manifold."""
        if self.explained is None:
            return self.svd.rank
        return min(int(np.searchsorted(np.cumsum(self.spectrum), self.explained)) + 1, len(self.variances))

    @property
    def variances(self) -> Floats:
        """Along each tracked component."""
        return self.svd.variances

    @property
    def total_variance(self) -> float:
        return (self.svd.energy + self.outside) / (self.svd.weight or 1.0)

    @property
    def spectrum(self) -> Floats:
        """Each tracked component's share of the whole variance."""
        return self.variances / (self.total_variance or 1.0)

    def learn(self, rows: ArrayLike, weights: ArrayLike | None = None, elapsed: float | None = None) -> None:
        """Add rows. A weight counts as that many copies. Earlier rows age by `elapsed`, by default one for each row."""
        rows = as_rows(rows, self.columns or None)
        weights = as_weights(weights, len(rows))
        if not weights.any():
            return
        self.columns = rows.shape[1]
        elapsed = len(rows) if elapsed is None else elapsed
        if self.kernel == "linear":
            self.svd.learn(rows, weights, elapsed)
            return
        kept = self.kept_after(elapsed)
        past_rows, past_weights = self.sample.rows, self.sample.weights * kept
        self.sample.add(rows, weights, kept)
        self.age += elapsed
        if self.space is not None:
            self.outside *= kept
            stray = self._absorb(rows, weights, elapsed)
            self.strayed = max(0.0, self.strayed + stray - _STRAY_ALLOWANCE * self.usual_stray * float(weights.sum()))
        if self._landmarks_are_stale():
            self._renew(np.vstack([past_rows.reshape(-1, self.columns), rows]), np.concatenate([past_weights, weights]))

    def score(self, rows: ArrayLike) -> Floats:
        """The squared length of each row's residual."""
        return self.project(rows).residual

    def transform(self, rows: ArrayLike) -> Floats:
        """The coordinates of each row along the first `rank` components."""
        return self.project(rows).scores

    def project(self, rows: ArrayLike) -> Projection:
        rows = self._checked(rows)
        basis = self.svd.components[: self.rank]
        scores, residual = np.empty((len(rows), len(basis))), np.empty(len(rows))
        for piece in _pieces(len(rows), _ROWS_SCORED):
            images, outside = self._images(rows[piece])
            centred = images - self.svd.mean
            scores[piece] = centred @ basis.T
            residual[piece] = np.maximum(squared_lengths(centred) - squared_lengths(scores[piece]), 0) + outside
        return Projection(scores, residual, len(self.svd.mean) + (self.space is not None))

    def images(self, rows: ArrayLike) -> Floats:
        """The rows in the space where the components lie. Fits of images compare within one `generation`."""
        return self._images(self._checked(rows))[0]

    def components(self, rank: int, samples: float | None = None) -> Components:
        """The model's own leading components, for `match_components`."""
        variances = self.variances
        truncated = len(variances) == self.max_rank  # then the last one tracked bounds those that were dropped
        noise = float(variances[rank] if rank < len(variances) else variances[-1] if truncated else 0)
        samples = samples or self.svd.weight
        return Components(self.svd.components[:rank], variances[:rank], noise, samples, total=self.total_variance)

    def kept_after(self, elapsed: float) -> float:
        """The share of its weight that a row keeps."""
        return 1.0 if self.half_life is None else float(0.5 ** (elapsed / self.half_life))

    def _checked(self, rows: ArrayLike) -> Floats:
        require_learned(self.columns > 0)
        return as_rows(rows, self.columns)

    def _images(self, rows: Floats) -> tuple[Floats, Floats]:
        return (rows, np.zeros(len(rows))) if self.space is None else self.space.transform(rows)

    def _new_svd(self) -> IncrementalSVD:
        return IncrementalSVD(max_rank=self.max_rank, half_life=self.half_life, fixed_rank=self.fixed_rank)

    def _absorb(self, rows: Floats, weights: Floats, elapsed: float) -> float:
        """Returns the weighted sum of the share of each image that lies outside the landmarks' span."""
        stray = 0.0
        for piece in _pieces(len(rows), _ROWS_LEARNED):
            images, outside = self._images(rows[piece])
            self.svd.learn(images, weights[piece], elapsed if piece.start == 0 else 0)
            self.outside += float(weights[piece] @ outside)
            stray += float(weights[piece] @ (outside / (outside + squared_lengths(images))))
        return stray

    def _landmarks_are_stale(self) -> bool:
        young = self.rows_at_renewal < self.sample.capacity and self.sample.added >= 2 * self.rows_at_renewal
        old = self.half_life is not None and self.age > _LANDMARK_LIFE * self.half_life
        return young or old or self.strayed > _STRAY_LIMIT * self.svd.weight

    def _renew(self, rows: Floats, weights: Floats) -> None:
        rng = np.random.default_rng([self.seed, self.generation])
        sample, sample_weights = self.sample.rows, self.sample.weights
        few = rng.permutation(len(sample))[:_BANDWIDTH_ROWS]
        bandwidth = self.bandwidth or median_distance(sample[few], sample_weights[few])
        kernel = Kernel(
            "poly" if self.kernel == "poly" else "rbf", bandwidth, self.degree, weights @ rows / weights.sum()
        )
        self.space = LandmarkMap.choose(kernel, sample, sample_weights, self.landmarks, rng)
        self.svd, self.outside = self._new_svd(), 0.0
        self.usual_stray = self._absorb(rows, weights, 0) / float(weights.sum())
        self.generation, self.rows_at_renewal, self.age, self.strayed = self.generation + 1, self.sample.added, 0.0, 0.0


def _pieces(count: int, size: int) -> list[slice]:
    return [slice(first, first + size) for first in range(0, count, size)]
