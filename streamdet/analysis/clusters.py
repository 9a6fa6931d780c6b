"""k-means of a table, with Owen's sweep over k."""

import numpy as np

from streamdet.analysis.features import Matrix
from streamdet.analysis.fit import Fit
from streamdet.analysis.result import ChoiceOfK, Trial
from streamdet.analysis.settings import Settings
from streamdet.arrays import Floats, Ints
from streamdet.errors import UserError
from streamdet.models.clustering import nearest_centres
from streamdet.models.kmeans import KMeans

_USUAL_KS = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 40, 60, 80, 100, 120)
_ROWS_PER_CLUSTER = 5
_STRAY_SHARE = 0.1  # of the average cluster's rows


class KMeansFit(Fit):
    def __init__(self, training: Matrix, settings: Settings, scores_own_rows: bool) -> None:
        rows = training.shape[0]
        if settings.choose_by_entropy and training.table.labels is None:
            raise UserError(f"--choose-k entropy needs labels in {training.table.name}; name their column with --label")
        if max(settings.ks, default=1) > rows:
            raise UserError(f"--k is {max(settings.ks)}, but there are only {rows} training rows")
        ks = sorted(set(settings.ks)) or [k for k in _USUAL_KS if k == 1 or k * _ROWS_PER_CLUSTER <= rows]
        models = [KMeans(k, seed=settings.seed) for k in ks]
        for block in training.blocks(np.random.default_rng(settings.seed)):
            batch = training[block]
            for model in models:
                model.learn(batch)
        self.choice_of_k = _choose(_trials(ks, models, training), settings.choose_by_entropy)
        chosen = models[ks.index(self.choice_of_k.k)]

        # k-means++ is drawn to strange rows, and one that is its own centre would score zero.
        kept = chosen.mass > (max(_STRAY_SHARE * chosen.mass.mean(), 1) if scores_own_rows else 0)
        kept[chosen.mass.argmax()] = True
        self._centres = chosen.centres[kept][np.argsort(-chosen.mass[kept], kind="stable")]
        self.notes = [f"A score is a row's distance to the nearest of {kept.sum()} centres."]
        if not kept.all():
            self.notes.append(f"Clusters too small to count as ordinary were left out: {(~kept).sum()}.")

    def score(self, rows: Floats) -> Floats:
        return np.sqrt(nearest_centres(rows, self._centres)[1])

    def expected(self, rows: Floats) -> Floats:
        return self._centres[nearest_centres(rows, self._centres)[0]]

    def coordinates(self, rows: Floats) -> Floats:
        """Clusters are numbered from 1, the largest first."""
        return nearest_centres(rows, self._centres)[0][:, None].astype(np.float64) + 1


def _trials(ks: list[int], models: list[KMeans], training: Matrix) -> list[Trial]:
    labels = training.table.labels
    codes = None if labels is None else np.unique(labels, return_inverse=True)[1]
    distances = np.zeros(len(models))
    clusters = np.empty((len(models), training.shape[0]), np.int32)
    for block in training.blocks():
        batch = training[block]
        for index, model in enumerate(models):
            clusters[index, block], distance = model.assign(batch)
            distances[index] += distance.sum() / training.shape[0]
    return [
        Trial(k, float(distance), None if codes is None else label_entropy(assigned.astype(np.int64), codes))
        for k, distance, assigned in zip(ks, distances, clusters, strict=True)
    ]


def label_entropy(clusters: Ints, labels: Ints) -> float:
    """The entropy of the labels within a cluster, averaged over rows. Both hold small whole numbers."""
    pairs, counts = np.unique(labels * (clusters.max() + 1) + clusters, return_counts=True)
    sizes = np.bincount(clusters)[pairs % (clusters.max() + 1)]
    return float(counts @ np.log(sizes / counts) / len(clusters))


def _choose(trials: list[Trial], by_entropy: bool) -> ChoiceOfK:
    """Both measures fall for ever as k grows, so take the k after which little is gained."""
    ks = np.array([trial.k for trial in trials])
    if len(trials) == 1:
        return ChoiceOfK(trials, trials[0].k, "given")
    if by_entropy:
        entropies = np.array([trial.label_entropy for trial in trials])
        good_enough = entropies <= entropies.min() + 0.01 * np.ptp(entropies)
        return ChoiceOfK(trials, int(ks[good_enough][0]), "label entropy")
    distances = np.array([trial.mean_distance for trial in trials])
    below_chord = np.interp(ks, ks[[0, -1]], distances[[0, -1]]) - distances
    return ChoiceOfK(trials, int(ks[1:][below_chord[1:].argmax()]), "mean distance")
