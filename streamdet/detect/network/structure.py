"""The structure test: do the counters of the latest run of windows still move together as they used to?"""

import math
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.config.model import ModelConfig
from streamdet.detect.manifold import new_manifold
from streamdet.detect.network.subspace import HALF_LIFE, MAX_RANK
from streamdet.models.calibration import TailCalibrator
from streamdet.models.kernel_pca import KernelPCA
from streamdet.models.matching import Matching, match_components

RUN = 48  # windows
_RANK = 4
_LEAST_DEVIATION = 0.2  # in spreads; a flatter column is not blown up to unit variance
_VARIANCE_FLOOR = 0.1  # of the mean variance
_FEWEST_RUNS = 3
_LOADINGS_NAMED = 6


@dataclass(eq=False)
class Comparison:
    """A run against the reference. The directions are in the members' own coordinates, for people to read."""

    surprise: float
    matching: Matching
    earlier: Floats  # (rank, members): each member's correlation with each component
    later: Floats


@dataclass(eq=False)
class StructureTest:
    calibrator: TailCalibrator = field(default_factory=lambda: TailCalibrator(min_scale=0.15))
    reference: KernelPCA | None = None
    reference_run: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # the last run that it learned
    run: list[Floats] = field(default_factory=list)
    unsound: list[Mask] = field(default_factory=list)
    last: Comparison | None = None
    changed_since: int | None = None

    def restart(self) -> None:
        """For other members. The calibration carries over."""
        self.reference, self.run, self.unsound, self.last, self.changed_since = None, [], [], None, None

    def add(self, jumps: Floats, unsound: Mask) -> Floats | None:
        """Returns the run that this window completes, standardised, unless it is too full of gaps and anomalies."""
        self.run.append(jumps)
        self.unsound.append(unsound)
        if len(self.run) < RUN:
            return None
        rows, spoiled = np.array(self.run), np.mean(self.unsound, axis=0) > 0.25
        self.run, self.unsound = [], []
        if spoiled.mean() > 0.02 or rows.shape[1] < 2:
            self.changed_since = None
            return None
        standardised: Floats = (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), _LEAST_DEVIATION)
        return standardised

    def compare(self, rows: Floats) -> float:
        """The surprise of the slice that completed this run."""
        if self.reference is None or not self.reference.rank:
            return 0.0
        fit = KernelPCA("linear", max_rank=MAX_RANK)
        fit.learn(self.reference.images(rows))
        rank = min(_RANK, len(fit.variances), len(self.reference.variances))
        if not rank:
            return 0.0
        earlier, later = self.reference.components(rank), fit.components(rank)
        matching = match_components(earlier, later, (_VARIANCE_FLOOR + 2 * fit.columns / RUN) * self.reference.total_variance / fit.columns)
        surprise = self.calibrator.surprise(matching.change**0.5) if self.calibrator.count >= _FEWEST_RUNS else 0.0
        # Only one slice in a run is tested, so each has that much less chance of scoring this high.
        surprise += math.log10(RUN) * min(surprise, 1)
        directions = (
            _correlations(run, self.reference.images(run) @ components.vectors.T)
            for run, components in ((self.reference_run, earlier), (rows, later))
        )
        self.last = Comparison(surprise, matching, *directions)
        return surprise

    def learn(self, rows: Floats, settings: ModelConfig, start: int, accept_after: int) -> None:
        """Call after `compare`, and after setting `changed_since`."""
        if self.last is not None and self.changed_since in (None, start):
            self.calibrator.learn(self.last.matching.change**0.5)
        if self.changed_since is not None:
            if start - self.changed_since < accept_after:
                return
            self.restart()
        self.reference = self.reference or new_manifold(settings, max_rank=MAX_RANK, half_life=HALF_LIFE)
        self.reference.learn(rows)
        self.reference_run = rows


def _correlations(rows: Floats, scores: Floats) -> Floats:
    scores = scores - scores.mean(axis=0)
    correlations: Floats = (scores / (scores.std(axis=0) + 1e-12)).T @ rows / len(rows)
    return correlations
