"""Kernels, and an explicit map into the part of their feature space that a few landmark rows span."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from streamdet.arrays import Floats

_SPANNED = 1e-9  # a row with less than this share of its length outside the landmarks' span adds nothing to it


@dataclass(eq=False)
class Kernel:
    """`rbf` is exp(-|x - y|² / 2b²) and `poly` is ((x - c)·(y - c) / b² + 1)^degree, for bandwidth b and centre c."""

    name: Literal["rbf", "poly"]
    bandwidth: float
    degree: int
    centre: Floats

    def between(self, left: Floats, right: Floats) -> Floats:
        left, right = left - self.centre, right - self.centre
        products: Floats = left @ np.divide(right.T, self.bandwidth**2, order="C")
        if self.name == "poly":
            products += 1
            products **= self.degree
            return products
        products -= squared_lengths(left)[:, None] / (2 * self.bandwidth**2)
        products -= squared_lengths(right) / (2 * self.bandwidth**2)
        return np.exp(np.minimum(products, 0, out=products), out=products)

    def diagonal(self, rows: Floats) -> Floats:
        """k(x, x) of each row."""
        if self.name == "poly":
            return (squared_lengths(rows - self.centre) / self.bandwidth**2 + 1) ** self.degree
        return np.ones(len(rows))


def squared_lengths(rows: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", rows, rows)
    return lengths


def median_distance(rows: Floats, weights: Floats) -> float:
    """The weighted median distance between rows that differ, or 1 if none do."""
    centred = rows - rows.mean(axis=0)
    lengths = squared_lengths(centred)
    squared = lengths[:, None] + lengths - 2 * centred @ centred.T
    apart = np.triu(squared > 1e-12 * (lengths[:, None] + lengths), 1)
    if not apart.any():
        return 1.0
    median = np.quantile(squared[apart], 0.5, weights=np.outer(weights, weights)[apart], method="inverted_cdf")
    return float(np.sqrt(median))


@dataclass(eq=False)
class LandmarkMap:
    """The Nyström map: orthonormal coordinates in the span of the landmarks' images."""

    kernel: Kernel
    landmarks: Floats
    whitening: Floats

    @classmethod
    def choose(cls, kernel: Kernel, rows: Floats, weights: Floats, most: int, rng: np.random.Generator) -> Self:
        """Draw each landmark in proportion to how much weight the earlier ones leave unexplained at that row.

        This is a randomly pivoted Cholesky factorisation. It never picks a repeat of a landmark.
        """
        lengths = kernel.diagonal(rows)
        unexplained = lengths.copy()
        factor = np.zeros((min(most, len(rows)), len(rows)))
        chosen: list[int] = []
        for step, draw in enumerate(rng.random(len(factor))):
            odds = np.cumsum(weights * unexplained * (unexplained > _SPANNED * lengths))
            if odds[-1] <= 0:
                break
            pivot = int(np.searchsorted(odds, draw * odds[-1], side="right"))
            products = kernel.between(rows[pivot : pivot + 1], rows)[0]
            factor[step] = (products - factor[:step, pivot] @ factor[:step]) / np.sqrt(unexplained[pivot])
            unexplained -= factor[step] ** 2
            chosen.append(pivot)
        return cls(kernel, rows[chosen], np.ascontiguousarray(np.linalg.inv(factor[: len(chosen), chosen])))

    def transform(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each row's coordinates, and the squared length of the part of its image that they leave out."""
        features = self.kernel.between(rows, self.landmarks) @ self.whitening
        return features, np.maximum(self.kernel.diagonal(rows) - squared_lengths(features), 0)
