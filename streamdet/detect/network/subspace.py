"""The columns together: the low-rank model of how their errors go hand in hand."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from streamdet.arrays import Floats, Ints, Mask
from streamdet.config.model import ModelConfig
from streamdet.detect.manifold import new_manifold
from streamdet.models.forecast import bounded
from streamdet.models.kernel_pca import KernelPCA

MAX_RANK = 8
HALF_LIFE = 500  # slices
_BATCH = 8
_RESIDUALS_COUNTED = 16
_LARGEST_JUMP = 4.0
_RELATED = 0.15  # covariance of jumps, whose variance is about a half


def new_model(settings: ModelConfig) -> KernelPCA:
    return new_manifold(settings, max_rank=MAX_RANK, half_life=HALF_LIFE)


@dataclass(eq=False)
class Subspace:
    """Its members are fixed: when the counters have changed enough, a new one takes over."""

    members: list[str]
    places: Ints  # of the members in a row
    linear: KernelPCA
    curved: KernelPCA | None  # scores instead of `linear`, where a kernel is configured
    waiting: list[Floats] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    age: int = 0

    @classmethod
    def new(cls, names: list[str], places: Ints, settings: ModelConfig) -> Self:
        curved = None if settings.kernel == "linear" else new_model(settings)
        return cls([names[place] for place in places], places, new_model(ModelConfig()), curved)

    @property
    def manifold(self) -> KernelPCA:
        return self.curved or self.linear

    def fits(self, names: list[str]) -> bool:
        """Whether the members are still in their places. Forgetting any earlier counter moves the last of them."""
        return bool(self.places[-1] < len(names) and names[self.places[-1]] == self.members[-1])

    def fill(self, jumps: Floats, known: Mask) -> Floats:
        """The row with the jumps of missing members estimated from the others."""
        seen = known[self.places]
        if seen.all() or not seen.any() or not self.linear.columns:
            return jumps
        filled = jumps.copy()
        filled[self.places[~seen]] = self.linear.svd.fill(self.tempered(jumps), seen)[~seen]
        return filled

    def score(self, jumps: Floats, counted: Mask) -> float | None:
        """The row's distance from the model, once there is a model. Columns not `counted` are taken as normal."""
        model = self.manifold
        if model.svd.weight < _BATCH - 1:
            return None
        row = (self.tempered(jumps) * counted[self.places])[None]
        if self.curved:
            return math.sqrt(model.score(row)[0] / (model.total_variance + 0.1))
        # The noise of many quiet columns would drown an anomaly in a few.
        squares = np.sort(model.svd.residuals(row)[0] ** 2)[-_RESIDUALS_COUNTED:]
        return math.sqrt(squares.mean())

    def related(self, place: int, others: Mask) -> bool:
        """Whether a column usually moves with any of the others."""
        member = np.flatnonzero(self.places == place)
        if not (len(member) and self.linear.columns):
            return False
        svd = self.linear.svd
        covariances = (svd.components[:, member[0]] * svd.variances) @ svd.components[:, others[self.places]]
        return bool((np.abs(covariances) > _RELATED).any())

    def tempered(self, jumps: Floats) -> Floats:
        """The members' jumps, bounded so that no single row steers a fit."""
        return bounded(jumps[self.places], _LARGEST_JUMP)

    def learn(self, jumps: Floats, weight: float) -> None:
        self.age += 1
        self.waiting.append(self.tempered(jumps))
        self.weights.append(weight)
        if len(self.waiting) == _BATCH:
            for model in filter(None, (self.linear, self.curved)):
                model.learn(self.waiting, self.weights)
            self.waiting, self.weights = [], []
