from itertools import permutations

import numpy as np
import pytest

from streamdet.models.kernel_pca import KernelPCA
from streamdet.models.matching import Components, match_components, pair_components


def orthonormal(rng, rank, dimensions):
    return np.linalg.qr(rng.normal(size=(dimensions, rank)))[0].T


def components(vectors, variances, errors=None):
    return Components(np.array(vectors), np.array(variances, float), 0.01, 1000, errors)


def turned(vectors, first, second, degrees):
    cos, sin, result = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), vectors.copy()
    result[[first, second]] = np.array([[cos, sin], [-sin, cos]]) @ vectors[[first, second]]
    return result


@pytest.mark.parametrize(("before", "after"), [(1, 1), (3, 3), (6, 6), (3, 5), (5, 2), (7, 4), (4, 6)])
def test_the_pairing_is_the_best_of_all(before, after):
    rng = np.random.default_rng(before * after)
    for _ in range(10):
        earlier, later = orthonormal(rng, before, 7), orthonormal(rng, after, 7)
        cosines = np.abs(later @ earlier.T)
        choices = permutations([*range(before), *[-1] * (after - before)], after)
        best = max(choices, key=lambda choice: sum(cosines[i, j] for i, j in enumerate(choice) if j >= 0))
        assert pair_components(earlier, later).tolist() == list(best)


@pytest.mark.parametrize("degrees", [0, 30, 45, 80])
def test_signs_order_and_turns_among_equal_variances_are_no_change(degrees):
    vectors, variances, order = orthonormal(np.random.default_rng(0), 4, 9), np.array([9, 4, 4, 1]), [3, 1, 2, 0]
    later = (turned(vectors, 1, 2, degrees) * [[-1], [1], [-1], [-1]])[order]
    matching = match_components(components(vectors, variances), components(later, variances[order]))
    assert matching.change < 1e-6
    assert matching.angles.max() < 1e-3
    assert (matching.pairing[0], matching.pairing[3]) == (3, 0)
    assert not len(matching.born) + len(matching.died)


def test_a_turn_between_unequal_variances_is_a_change_unless_errors_explain_it():
    axes = np.eye(9)
    later = components(turned(axes, 0, 8, 20)[:2], [9, 4])
    exact = match_components(components(axes[:2], [9, 4]), later)
    vague = match_components(components(axes[:2], [9, 4], errors=np.array([0.15, 0])), later)
    assert exact.angles == pytest.approx([20, 0], abs=1e-4)
    assert exact.change > 100
    assert vague.change < 2


def test_births_and_deaths():
    axes = np.eye(6)
    matching = match_components(components(axes[[0, 1, 2]], [9, 4, 1]), components(axes[[0, 5, 1]], [9, 6, 4]))
    assert (matching.pairing.tolist(), matching.born.tolist(), matching.died.tolist()) == ([0, -1, 1], [1], [2])


def test_a_fit_without_components_compares():
    nothing = Components(np.zeros((0, 3)), np.zeros(0), 0.0, 10)
    assert match_components(nothing, nothing).change == 0
    assert match_components(nothing, components(np.eye(3)[:1], [2])).born.tolist() == [0]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_change_of_correlation_shows_in_the_structure_but_not_in_the_residual(kernel):
    rng = np.random.default_rng(1)

    def batch(correlation):
        pair = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 1000)
        return np.hstack([pair, rng.normal(0, 0.1, (1000, 4))])

    model, linear = KernelPCA(kernel), KernelPCA("linear", fixed_rank=2)
    for _ in range(5):
        model.learn(batch(0.7))
        linear.learn(batch(0.7))

    def change(rows):
        return match_components(model.components(6), Components.fit(model.images(rows), rank=6)).change

    assert linear.score(batch(-0.7)).mean() == pytest.approx(linear.score(batch(0.7)).mean(), rel=0.1)
    assert change(batch(-0.7)) > 10 * max(change(batch(0.7)) for _ in range(10))
