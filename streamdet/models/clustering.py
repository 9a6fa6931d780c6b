"""The steps of k-means, on weighted rows."""

import numpy as np

from streamdet.arrays import Floats, Ints
from streamdet.jit import jit

_BLOCK_ROWS = 4096  # keeps the table of distances in the processor's cache


def cluster(rows: Floats, weights: Floats, k: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Up to `k` centres and their weights. Spare starts, joined after one round, do the work of several restarts."""
    centres, mass = lloyd(rows, weights, plus_plus_starts(rows, weights, k + k // 2, random), rounds=1)
    return lloyd(rows, weights, merge_centres(centres, mass, k, 0.0)[0])


def nearest_centres(rows: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """For each row, the index of its nearest centre and the squared distance to it."""
    # Products of large numbers would drown the differences, so the origin moves in among the centres.
    origin = centres.mean(axis=0)
    moved = centres - origin
    half_norms = 0.5 * np.einsum("ij,ij->i", moved, moved)
    nearest, squared = np.empty(len(rows), np.int64), np.empty(len(rows))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        gaps = rows[block] - origin
        nearest[block] = (gaps @ moved.T - half_norms).argmax(axis=1)
        gaps -= moved[nearest[block]]
        squared[block] = np.einsum("ij,ij->i", gaps, gaps)
    return nearest, squared


def plus_plus_starts(rows: Floats, weights: Floats, k: int, random: np.random.Generator) -> Floats:
    """Up to `k` distinct rows by greedy k-means++: of a few draws, each far from the starts so far, keep the best."""
    centred = rows - rows.mean(axis=0)
    norms = np.einsum("ij,ij->i", centred, centred)
    rounding = 1e-12 * norms

    def squared_distances(picks: Ints) -> Floats:
        squared: Floats = norms[picks, None] + norms - 2 * centred[picks] @ centred.T
        return np.where(squared > rounding, squared, 0.0)

    first = draw(weights, 1, random)
    chosen, squared = [first[0]], squared_distances(first)[0]
    while len(chosen) < k and weights @ squared > 0:
        picks = draw(weights * squared, 2 + int(np.log(k)), random)
        outcomes = np.minimum(squared, squared_distances(picks))
        best = (outcomes @ weights).argmin()
        chosen.append(picks[best])
        squared = outcomes[best]
    return rows[chosen]


def draw(odds: Floats, count: int, random: np.random.Generator) -> Ints:
    """`count` indices, with replacement, each as likely as its share of `odds`."""
    edges = np.cumsum(odds)
    picks: Ints = np.searchsorted(edges, (1 - random.random(count)) * edges[-1])
    return picks


def lloyd(rows: Floats, weights: Floats, centres: Floats, rounds: int = 30) -> tuple[Floats, Floats]:
    """Assign rows and move centres until that stops paying. Returns the centres that hold rows, and their weights."""
    cost = np.inf
    for _ in range(rounds):
        nearest, squared = nearest_centres(rows, centres)
        centres, mass = move_centres(rows, weights, nearest, centres, np.zeros(len(centres)))
        before, cost = cost, float(weights @ squared)
        if cost >= 0.999 * before:
            break
    return centres, mass


def move_centres(rows: Floats, weights: Floats, nearest: Ints, centres: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """Each centre becomes the mean of its own `mass` and its new rows. Centres left with no weight are dropped."""
    mass = mass + np.bincount(nearest, weights, len(centres))
    held = mass > 0
    pull = _pull(np.ascontiguousarray(rows), np.ascontiguousarray(weights), nearest, centres)
    return centres[held] + pull[held] / mass[held, None], mass[held]


@jit
def _pull(rows: Floats, weights: Floats, nearest: Ints, centres: Floats) -> Floats:
    pull = np.zeros_like(centres)
    for row in range(rows.shape[0]):
        centre = nearest[row]
        for column in range(rows.shape[1]):
            pull[centre, column] += weights[row] * (rows[row, column] - centres[centre, column])
    return pull


def merge_centres(centres: Floats, mass: Floats, at_most: int, min_cost: float) -> tuple[Floats, Floats]:
    """Join the cheapest pair while there are more than `at_most` centres or a pair costs less than `min_cost`.

    A pair's cost is Ward's: the rise in the weighted sum of squared distances from rows to their centres.
    """
    centres, mass = centres.copy(), mass.copy()
    _merge(centres, mass, np.full((len(mass), len(mass)), np.inf), at_most, min_cost)
    return centres[mass > 0], mass[mass > 0]


@jit
def _merge(centres: Floats, mass: Floats, costs: Floats, at_most: int, min_cost: float) -> None:
    """In place, and in plain loops, which compile several times faster than array expressions."""
    count = len(mass)
    for one in range(count):
        for other in range(one):
            costs[one, other] = _ward_cost(centres, mass, one, other)
    for left in range(count, 1, -1):
        gone, kept = divmod(int(costs.argmin()), count)
        if left <= at_most and costs[gone, kept] >= min_cost:
            break
        mass[kept] += mass[gone]
        for column in range(centres.shape[1]):
            centres[kept, column] += (centres[gone, column] - centres[kept, column]) * (mass[gone] / mass[kept])
        mass[gone] = 0
        for other in range(count):
            costs[gone, other] = costs[other, gone] = np.inf
            if other != kept and mass[other] > 0:
                costs[max(kept, other), min(kept, other)] = _ward_cost(centres, mass, kept, other)


@jit
def _ward_cost(centres: Floats, mass: Floats, one: int, other: int) -> float:
    squared = 0.0
    for column in range(centres.shape[1]):
        squared += (centres[one, column] - centres[other, column]) ** 2
    return float(squared * mass[one] * mass[other] / (mass[one] + mass[other]))
