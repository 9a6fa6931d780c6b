"""The structure test: do the counters of the latest run of windows still move together as they used to?"""

import math
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.config.model import ModelConfig
from streamdet.detect.network.subspace import MAX_RANK, new_model
from streamdet.models.calibration import TailCalibrator
from streamdet.models.kernel_pca import KernelPCA
from streamdet.models.matching import Matching, match_components

RUN = 48  # windows
_RANK = 4
_LEAST_DEVIATION = 0.2  # in spreads; a flatter column is not blown up to unit variance
_FEWEST_RUNS = 3


@dataclass(eq=False)
class Comparison:
    """A run against the reference. The directions are in the members' own coordinates, for people to read."""

    matching: Matching
    earlier: Floats  # (rank, members): each member's correlation with each component
    later: Floats

    @property
    def score(self) -> float:
        return math.sqrt(self.matching.change)


@dataclass(eq=False)
class StructureTest:
    calibrator: TailCalibrator = field(default_factory=lambda: TailCalibrator(min_scale=0.1, max_shape=0.15))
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

    def compare(self, rows: Floats, limit: float, now: int) -> float:
        """The surprise of the slice that completed this run."""
        self.last = self._comparison(rows)
        surprise = 0.0
        if self.last and self.calibrator.count >= _FEWEST_RUNS:
            surprise = self.calibrator.surprise(self.last.score)
            # Only one slice in a run is tested, so each has that much less chance of scoring this high.
            surprise += math.log10(RUN) * min(surprise, 1)
        self.changed_since = (self.changed_since or now) if surprise > limit else None
        return surprise

    def learn(self, rows: Floats, settings: ModelConfig, now: int, accept_after: int) -> None:
        """A changed run is left out, until the change has lasted long enough to replace the reference."""
        if self.last is not None and self.changed_since in (None, now):
            self.calibrator.learn(self.last.score)
        if self.changed_since is not None:
            if now - self.changed_since < accept_after:
                return
            self.restart()
        self.reference = self.reference or new_model(settings)
        self.reference.learn(rows)
        self.reference_run = rows

    def _comparison(self, rows: Floats) -> Comparison | None:
        if (reference := self.reference) is None:
            return None
        fit, images = KernelPCA("linear", max_rank=MAX_RANK), reference.images(rows)
        fit.learn(images)
        if not (rank := min(_RANK, len(fit.variances), len(reference.variances))):
            return None
        earlier, later = reference.components(rank), fit.components(rank)
        # With more columns than windows, chance alone gives a run components this many times the mean variance.
        floor = (0.1 + 2 * fit.columns / RUN) * reference.total_variance / fit.columns
        return Comparison(
            match_components(earlier, later, floor),
            _correlations(self.reference_run, reference.images(self.reference_run) @ earlier.vectors.T),
            _correlations(rows, images @ later.vectors.T),
        )


def _correlations(rows: Floats, scores: Floats) -> Floats:
    scores = scores - scores.mean(axis=0)
    correlations: Floats = (scores / (scores.std(axis=0) + 1e-12)).T @ rows / len(rows)
    return correlations
