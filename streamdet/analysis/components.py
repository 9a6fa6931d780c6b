"""PCA and kernel PCA of a table."""

from abc import abstractmethod

import numpy as np

from streamdet.analysis.features import Matrix
from streamdet.analysis.fit import Fit
from streamdet.analysis.result import Factor, Spectrum
from streamdet.analysis.settings import Settings
from streamdet.arrays import Floats
from streamdet.errors import UserError
from streamdet.models.clustering import nearest_centres
from streamdet.models.kernel_pca import KernelPCA
from streamdet.models.kernels import squared_lengths
from streamdet.models.svd import IncrementalSVD, knee

_EXACT_COLUMNS = 512  # a wider table has only its leading components tracked
_LEADING = 128
_SHORTEST_CURVE = 32
_KERNEL_CELLS = 5_000_000
_LANDMARKS = 256
_FACTORS_SHOWN, _LOADINGS_SHOWN = 12, 8


class _ComponentFit(Fit):
    def _read_spectrum(self, shares: Floats, length: int, rank: int | None) -> int:
        """Takes each component's share of the sum of squares; those missing up to `length` are zero. Gives the rank."""
        if not len(shares):
            raise UserError("the training rows are all the same, so they have no components")
        if rank and rank > len(shares):
            raise UserError(f"--rank is {rank}, but the training rows have only {len(shares)} components")
        values, self._shares = np.sqrt(shares), shares
        curve = np.pad(values, (0, length - len(values)))
        # A curve of a few points may end on its bend, so it is continued at its last level.
        bend = min(knee(np.pad(curve, (0, max(0, _SHORTEST_CURVE - length)), mode="edge")), len(values))
        errors = np.sqrt(np.maximum(1 - np.cumsum(shares), 0))
        self.spectrum = Spectrum(values.tolist(), errors.tolist(), bend, rank or bend)
        return self.spectrum.rank

    def _weigh_coordinates(self, variances: Floats, rank: int, settings: Settings) -> None:
        """A residual alone misses a row that lies far out along a component, or that has pulled one towards itself.

        So by default each coordinate counts too, shrunk to the spread of the strongest direction of the residuals.
        """
        self._counted, self._unit = np.zeros(rank), 1.0
        self.notes = [f"A score is the length of a row's residual at rank {rank}."]
        if settings.scale == "auto":
            spreads = np.sqrt(np.append(variances, 1e-6 * variances[-1]))
            self._counted, self._unit = spreads[rank] / spreads[:rank], float(spreads[rank])
            self.notes = [f"A score is a row's distance, in deviations, from the fit of rank {rank} and along it."]

    def factors(self, rows: Floats, names: list[str]) -> list[Factor]:
        patterns = self.coordinates(rows)[:, :_FACTORS_SHOWN]
        factors = []
        for share, loadings, pattern in zip(self._shares, self._loadings(rows, patterns), patterns.T, strict=False):
            heaviest = np.argsort(-np.abs(loadings).round(9), kind="stable")[:_LOADINGS_SHOWN]
            factors.append(Factor(float(share), [(names[i], float(loadings[i])) for i in heaviest], pattern.tolist()))
        return factors

    @abstractmethod
    def _loadings(self, rows: Floats, patterns: Floats) -> Floats:
        """A row for each component, a column for each feature."""


class PcaFit(_ComponentFit):
    def __init__(self, training: Matrix, settings: Settings) -> None:
        columns = training.shape[1]
        tracked = columns if columns <= _EXACT_COLUMNS else max(_LEADING, 2 * (settings.rank or 0))
        self._svd = svd = IncrementalSVD(max_rank=tracked, centred=settings.scale != "none")
        for block in training.blocks():
            svd.learn(training[block])
        svd.rank = self._read_spectrum(svd.spectrum, min(tracked, columns), settings.rank)
        self._weigh_coordinates(svd.variances, svd.rank, settings)

    def score(self, rows: Floats) -> Floats:
        gaps = rows - self.expected(rows)
        return np.sqrt(squared_lengths(gaps)) / self._unit

    def expected(self, rows: Floats) -> Floats:
        return self._svd.mean + (self.coordinates(rows) * (1 - self._counted)) @ self._svd.basis

    def coordinates(self, rows: Floats) -> Floats:
        return self._svd.transform(rows)

    def _loadings(self, rows: Floats, patterns: Floats) -> Floats:
        return self._svd.basis


class KernelPcaFit(_ComponentFit):
    def __init__(self, training: Matrix, settings: Settings) -> None:
        count = max(4 * _LANDMARKS, _KERNEL_CELLS // training.shape[1])
        rows = training[np.random.default_rng(settings.seed).permutation(training.shape[0])[:count]]
        tracked = max(_LEADING, settings.rank or 0)
        self._model = model = KernelPCA(settings.kernel, landmarks=_LANDMARKS, max_rank=tracked, seed=settings.seed)
        model.learn(rows)
        model.svd.rank = self._read_spectrum(model.spectrum, len(model.spectrum), settings.rank)
        self._weigh_coordinates(model.variances, model.rank, settings)
        if len(rows) < training.shape[0]:
            self.notes.append(f"The kernel was fitted on {len(rows):,} training rows, drawn at random.")
        scores = self.score(rows[:4096])
        self._ordinary = rows[:4096][scores <= np.quantile(scores, 0.9)]

    def score(self, rows: Floats) -> Floats:
        split = self._model.project(rows)
        return np.sqrt(split.residual + squared_lengths(split.scores * self._counted)) / self._unit

    def expected(self, rows: Floats) -> Floats:
        """The nearest row that fits well: a point of the kernel's space has no row of its own."""
        return self._ordinary[nearest_centres(rows, self._ordinary)[0]]

    def coordinates(self, rows: Floats) -> Floats:
        return self._model.transform(rows)

    def _loadings(self, rows: Floats, patterns: Floats) -> Floats:
        """The direction in which rows move as a pattern grows."""
        directions = (patterns - patterns.mean(axis=0)).T @ (rows - rows.mean(axis=0))
        loadings: Floats = directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
        return loadings
