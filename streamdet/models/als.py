"""A low-rank fit to the known cells of a matrix, by alternating least squares.

Plain alternation overfits a sparse matrix. Here each column is weighted by its own noise, and each row's factors
carry their uncertainty into the columns' step, as in factor analysis. So there is no penalty to tune.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamdet.arrays import Floats, Mask

_BLOCK_ROWS = 2048
_MAX_ROUNDS = 60
_POOLED_CELLS = 5  # a column's noise leans on the average noise as if on this many cells


@dataclass(frozen=True, eq=False)
class Factorisation:
    """A row is `factors @ loadings.T + offsets`, plus `noise`. Columns are expected to be near z-scores."""

    loadings: Floats  # (columns, rank)
    offsets: Floats
    noise: Floats  # a variance for each column

    def estimate(self, values: Floats, known: Mask) -> Floats:
        """Every cell as the fit sees it, given the `known` cells of its row."""
        factors = np.vstack([self._solve_rows(*block)[0] for block in _blocks(values, known)])
        return factors @ self.loadings.T + self.offsets

    def improved(self, values: Floats, known: Mask) -> "Factorisation":
        """One round: solve for the rows' factors, then for the columns' loadings."""
        columns, rank = self.loadings.shape
        size = rank + 1  # a last factor that is always one yields the offsets
        grams, products = np.zeros((columns, size, size)), np.zeros((columns, size))
        moments, squares = np.zeros((size, size)), np.zeros(columns)
        for cells, seen in _blocks(values, known):
            factors, uncertainty = self._solve_rows(cells, seen)
            factors = np.column_stack([factors, np.ones(len(factors))])
            outer = factors[:, :, None] * factors[:, None, :]
            outer[:, :rank, :rank] += uncertainty
            grams += (seen.T @ outer.reshape(len(outer), -1)).reshape(grams.shape)
            products += cells.T @ factors
            squares += np.einsum("ij,ij->j", cells, cells)
            moments += outer.sum(axis=0) / len(values)

        ridge = self.noise[:, None, None] * np.diag([rank] * rank + [1.0])
        solved = np.linalg.solve(grams + ridge, products[:, :, None])[:, :, 0]
        misfit = squares - np.einsum("ja,ja->j", solved, 2 * products - (grams @ solved[:, :, None])[:, :, 0])
        counts = grams[:, rank, rank]
        noise = (misfit + _POOLED_CELLS * misfit.sum() / max(counts.sum(), 1)) / (counts + _POOLED_CELLS)

        # Moving the factors' mean and spread into the loadings saves most of the rounds.
        mean, loadings = moments[rank, :rank], solved[:, :rank]
        spread = np.linalg.cholesky(moments[:rank, :rank] - np.outer(mean, mean))
        return Factorisation(loadings @ spread, solved[:, rank] + loadings @ mean, np.maximum(noise, 1e-8))

    def _solve_rows(self, cells: Floats, seen: Floats) -> tuple[Floats, Floats]:
        """Each row's factors, and their covariance."""
        columns, rank = self.loadings.shape
        weighted = self.loadings / self.noise[:, None]
        outer = (weighted[:, :, None] * self.loadings[:, None, :]).reshape(columns, rank * rank)
        grams = (seen @ outer).reshape(len(seen), rank, rank) + np.eye(rank)
        uncertainty = np.linalg.inv(grams).astype(np.float64, copy=False)
        return np.einsum("iab,ib->ia", uncertainty, (cells - seen * self.offsets) @ weighted), uncertainty


def factorise(values: Floats, known: Mask, rank: int, random: np.random.Generator) -> Factorisation:
    """Alternate until the noise stops falling."""
    fit = Factorisation(_start(values, known, rank, random), np.zeros(values.shape[1]), np.full(values.shape[1], 0.5))
    for done in range(_MAX_ROUNDS):
        before, fit = fit, fit.improved(values, known)
        if done >= 3 and np.log(before.noise / fit.noise).mean() < 1e-3:
            break
    return fit


def _start(values: Floats, known: Mask, rank: int, random: np.random.Generator) -> Floats:
    """Roughly the leading singular vectors of the matrix with zeros in its gaps."""
    cells = np.where(known, values, 0.0)
    basis = random.normal(size=(values.shape[1], rank))
    for _ in range(4):
        basis = np.linalg.qr(cells.T @ (cells @ basis))[0]
    loadings: Floats = basis * np.linalg.norm(cells @ basis, axis=0) / np.sqrt(max(known.sum() / len(basis), 1))
    return loadings


def _blocks(values: Floats, known: Mask) -> Iterator[tuple[Floats, Floats]]:
    for start in range(0, len(values), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        yield np.where(known[block], values[block], 0.0), known[block].astype(np.float64)
