"""What the records view has learned to be normal."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import U64, Floats
from streamdet.config.records_view import RecordsViewConfig
from streamdet.detect.manifold import new_manifold
from streamdet.detect.records.space import Census, embed, look_up, neighbours, octaves, services
from streamdet.models.encoding import OneHot, ZScores
from streamdet.models.error_variance import ErrorVarianceModel
from streamdet.models.kmeans import KMeans
from streamdet.models.reservoir import Reservoir
from streamdet.slicing.shapes import unpack_shapes
from streamdet.times import DAY

_MOST_SHAPES = 32_768
_MEMORY_HALF_LIFE = 7 * DAY  # of having seen a shape, so that daily and weekly jobs stay familiar
_FEWEST_SLICES = 30.0  # in a half-life
_ROWS_PER_LESSON = 1024
_TRACKED_COMPONENTS = 32
_EXPLAINED = 0.995  # the knee would leave every minor service in the residual
_CLUSTER_HALF_LIFE = 8.0  # lessons


@dataclass(eq=False)
class Clusters:
    """k-means on z-scores of the measures and one-hot columns of service, class and flags."""

    measures: ZScores = field(default_factory=lambda: ZScores(_CLUSTER_HALF_LIFE, floor=1.0))
    categories: OneHot = field(default_factory=lambda: OneHot(max_categories=32))
    kmeans: KMeans = field(default_factory=lambda: KMeans(max_k=32, min_gain=0.005, half_life=_CLUSTER_HALF_LIFE))
    usual: float = 1.0  # squared distance to the nearest centre

    def learn(self, keys: U64, weights: Floats) -> None:
        shapes = unpack_shapes(keys)
        self.measures.learn(octaves(shapes), weights)
        self.categories.learn(np.column_stack([services(shapes), shapes.traffic_class, shapes.flags]), weights)
        rows = self._rows(keys)
        self.kmeans.learn(rows, weights)
        self.usual = max(float(np.average(self.kmeans.score(rows) ** 2, weights=weights)), 0.05)

    def score(self, keys: U64) -> Floats:
        """About 1 for ordinary shapes."""
        return self.kmeans.score(self._rows(keys)) ** 2 / self.usual

    def _rows(self, keys: U64) -> Floats:
        shapes = unpack_shapes(keys)
        categories = np.column_stack([services(shapes), shapes.traffic_class, shapes.flags])
        return np.hstack([self.measures.transform(octaves(shapes)), self.categories.transform(categories)])


@dataclass(eq=False)
class Normal:
    model: ErrorVarianceModel
    recent: Census  # summed over `slices`, and forgotten as the model forgets
    seen: Floats  # records of each of those shapes, forgotten slowly
    clusters: Clusters = field(default_factory=Clusters)
    slices: float = 0.0
    lessons: int = 0

    @classmethod
    def untaught(cls, settings: RecordsViewConfig, length: int) -> "Normal":
        half_life = max(settings.half_life / length, _FEWEST_SLICES)
        manifold = new_manifold(settings, max_rank=_TRACKED_COMPONENTS, half_life=half_life)
        manifold.explained = _EXPLAINED
        return cls(ErrorVarianceModel(manifold), Census(np.zeros(0, np.uint64), np.zeros(0), np.zeros(0)), np.zeros(0))

    def usual(self, keys: U64) -> Census:
        """What an average slice has of these shapes."""
        recent, slices = self.recent, self.slices or 1.0
        return Census(keys, *(look_up(recent.key, sums, keys) / slices for sums in (recent.count, recent.weight)))

    def without_rise(self, shapes: Census, share: Floats) -> Census:
        """Cut that share of each shape down to the usual amount. Removing it would look like an outage."""
        if not (self.lessons and share.any()):
            return shapes
        usual, rest = self.usual(shapes.key), 1 - share
        count = np.minimum(shapes.count, shapes.count * rest + usual.count)
        return Census(shapes.key, count, np.minimum(shapes.weight, shapes.weight * rest + usual.weight))

    def times_seen(self, keys: U64) -> Floats:
        return look_up(self.recent.key, self.seen, keys)

    def times_seen_nearby(self, keys: U64) -> Floats:
        """Also counts the shapes that are one bucket away in size, packets or duration."""
        near = neighbours(keys)
        return np.asarray(self.times_seen(near.ravel()).reshape(near.shape).sum(axis=1))

    def learn(self, slices: Sequence[Census], length: int, forget: float = 0) -> None:
        """`forget` ages the earlier fit by that many half-lives more."""
        lesson = Census.total(slices)
        if not lesson.weight.any():
            return
        manifold = self.model.manifold
        elapsed = len(slices) + forget * (manifold.half_life or 0)
        drawn = Reservoir(_ROWS_PER_LESSON, seed=self.lessons)
        drawn.add(np.arange(len(lesson.key), dtype=np.float64)[:, None], lesson.weight)
        keys = lesson.key[drawn.rows[:, 0].astype(np.int64)]
        self.model.learn(embed(keys), drawn.weights, elapsed)
        self.clusters.learn(keys, drawn.weights)
        kept = manifold.kept_after(elapsed)
        self._remember(lesson, kept, 0.5 ** (len(slices) * length / _MEMORY_HALF_LIFE))
        self.slices, self.lessons = self.slices * kept + len(slices), self.lessons + 1

    def _remember(self, lesson: Census, kept: float, seen_kept: float) -> None:
        old = self.recent
        self.recent = Census.total([Census(old.key, old.count * kept, old.weight * kept), lesson])
        keys = self.recent.key
        self.seen = look_up(old.key, self.seen, keys) * seen_kept + look_up(lesson.key, lesson.count, keys)
        if len(keys) > _MOST_SHAPES:
            most_seen = np.sort(np.argsort(-self.seen, kind="stable")[:_MOST_SHAPES])
            self.recent, self.seen = self.recent.take(most_seen), self.seen[most_seen]
