"""Pair the principal components of two fits, and test the pairs for similarity in the light of their errors.

    matching = match_components(Components.fit(earlier_rows, rank=5), Components.fit(later_rows, rank=5))

Both fits must lie in one space. For kernel components, fit the `images` that one `KernelPCA` gives of both batches.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from streamdet.arrays import Floats, Ints, Mask

_FEW = 5  # trying every pairing of so few takes far less time than importing the Hungarian algorithm
_NEAR_EQUAL = 1.3  # variances within this ratio span one subspace, inside which components may turn freely
_NEW_DIRECTION = 30.0  # degrees
_NEW_VARIANCE = 4.0  # in units of what the other fit has in each direction


@dataclass(eq=False)
class Components:
    vectors: Floats  # (rank, dimensions), orthonormal rows
    variances: Floats  # descending
    noise: float  # the most variance that any direction outside them has
    samples: float  # the effective number of rows behind the fit
    errors: Floats | None = None  # each component's error variance, where known
    total: float = 0.0  # the variance in all directions together

    @classmethod
    def fit(cls, rows: Floats, weights: Floats | None = None, *, rank: int) -> Self:
        """The leading components of one batch, about its own mean."""
        share = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        scaled = rows - share @ rows
        scaled *= np.sqrt(share)[:, None]
        variances, vectors = np.linalg.eigh(scaled.T @ scaled)
        variances, vectors = np.maximum(variances[::-1], 0), vectors.T[::-1]
        noise = float(variances[rank]) if rank < len(variances) else 0.0
        samples, total = 1 / float(share @ share), float(variances.sum())
        return cls(np.ascontiguousarray(vectors[:rank]), variances[:rank].copy(), noise, samples, total=total)


@dataclass(eq=False)
class Matching:
    pairing: Ints  # for each later component, the earlier one it continues, or -1
    angles: Floats  # degrees from each later component to its partner's subspace; 90 without a partner
    born: Ints  # later components in directions where the earlier fit had little variance
    died: Ints  # earlier components in directions where the later fit has little
    later_change: Floats  # each later component's departure from the earlier fit, over what errors explain
    earlier_change: Floats  # and the other way round

    @property
    def change(self) -> float:
        """The test statistic: 0 for equal fits, and about 1 for two samples of one normal distribution."""
        return float(max(self.later_change.max(initial=0), self.earlier_change.max(initial=0)))


def pair_components(earlier: Floats, later: Floats) -> Ints:
    """For each row of `later`, its partner in `earlier` or -1, such that the sum of |cos| is greatest."""
    cosines = np.abs(later @ earlier.T)
    if 0 < (size := max(cosines.shape)) <= _FEW:
        square = np.pad(cosines, [(0, size - side) for side in cosines.shape])
        orders = np.array(list(permutations(range(size))))
        best = orders[square[np.arange(size), orders].sum(axis=1).argmax(), : len(later)]
        return np.where(best < len(earlier), best, -1)

    from scipy.optimize import linear_sum_assignment

    paired, partners = linear_sum_assignment(cosines, maximize=True)
    pairing = np.full(len(later), -1)
    pairing[paired] = partners
    return pairing


def match_components(earlier: Components, later: Components, floor: float = 0.0) -> Matching:
    """Compare two fits. Signs, order and turns among equal variances count for nothing.

    `floor` is added to every variance, so that changes in directions much fainter than it are ignored.
    """
    floor += 1e-9 * max(earlier.variances.max(initial=0), later.variances.max(initial=0)) or 1.0
    overlap = (later.vectors @ earlier.vectors.T) ** 2
    pairing = pair_components(earlier.vectors, later.vectors)
    angles = _angles(overlap, pairing, earlier.variances + floor)
    reverse = np.full(len(earlier.variances), -1)
    reverse[pairing[pairing >= 0]] = np.flatnonzero(pairing >= 0)
    reverse_angles = _angles(overlap.T, reverse, later.variances + floor)
    later_change, grown = _compare(later, earlier, overlap, floor)
    earlier_change, shrunk = _compare(earlier, later, overlap.T, floor)
    born = np.flatnonzero(grown & (angles > _NEW_DIRECTION))
    died = np.flatnonzero(shrunk & (reverse_angles > _NEW_DIRECTION))
    pairing[born], angles[born] = -1, 90.0
    return Matching(pairing, angles, born, died, later_change, earlier_change)


def _angles(overlap: Floats, pairing: Ints, variances: Floats) -> Floats:
    """The angle from each component to the span of its partner and of those with nearly the partner's variance."""
    paired = pairing >= 0
    near = np.abs(np.log(variances[pairing[paired], None] / variances)) <= np.log(_NEAR_EQUAL)
    inside = np.zeros(len(pairing))
    inside[paired] = (overlap[paired] * near).sum(axis=1)
    return np.degrees(np.arccos(np.sqrt(np.minimum(inside, 1))))


def _compare(ours: Components, theirs: Components, overlap: Floats, floor: float) -> tuple[Floats, Mask]:
    """How badly each of our components fits as one of theirs, and whether they lack its variance.

    The misfit is Anderson's statistic for an eigenvector: cos² to each of their directions, times a penalty that is
    zero between equal variances and grows with their ratio. Sampling alone gives it a mean of dimensions / samples.
    An error variance turns a component evenly towards all directions, which adds that share of the mean penalty.
    """
    dimensions = ours.vectors.shape[1]
    outside = np.maximum(1 - overlap.sum(axis=1, keepdims=True), 0)
    shares = np.hstack([overlap, outside])
    ratios = (ours.variances[:, None] + floor) / (np.append(theirs.variances, theirs.noise) + floor)
    penalties = ratios + 1 / ratios - 2
    explained = np.full(len(ratios), (dimensions + 1) * (1 / ours.samples + 1 / theirs.samples))
    directions = np.append(np.ones(len(theirs.variances)), dimensions - len(theirs.variances)) / dimensions
    explained += _errors(ours, theirs, overlap) * (penalties @ directions)
    return (shares * penalties).sum(axis=1) / explained, (shares * ratios).sum(axis=1) > _NEW_VARIANCE


def _errors(ours: Components, theirs: Components, overlap: Floats) -> Floats:
    """The error variance of each of our components, plus that of their components as far as it lies along them."""
    errors = np.zeros(len(overlap)) if ours.errors is None else ours.errors
    return errors if theirs.errors is None else errors + overlap @ theirs.errors
