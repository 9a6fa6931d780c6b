import numpy as np
import pytest

from streamdet.models.error_variance import ErrorVarianceModel, ErrorVariances, propagation
from streamdet.models.kernel_pca import KernelPCA, Projection


def perturbed(components, variances, rng, trials):
    """Each component plus an independent error across itself, of the given mean squared length."""
    rank, dimensions = components.shape
    errors = rng.normal(size=(trials, rank, dimensions)) * np.sqrt(variances / (dimensions - 1))[:, None]
    return components + errors - (errors * components).sum(axis=2, keepdims=True) * components


def fan(rng, n):
    """Points along a line, with noise across it that grows with the distance from the centre."""
    along = rng.normal(0, 10, n)
    return np.column_stack([along, rng.normal(size=(n, 9)) * (0.02 + 0.02 * np.abs(along))[:, None]])


@pytest.mark.parametrize(("rank", "dimensions"), [(1, 4), (3, 8), (5, 6)])
def test_the_formula_matches_a_simulation(rank, dimensions):
    rng = np.random.default_rng(rank)
    components = np.linalg.qr(rng.normal(size=(dimensions, rank)))[0].T
    variances, point = rng.uniform(1e-4, 1e-3, rank), rng.normal(size=dimensions)
    scores = components @ point
    wrong = perturbed(components, variances, rng, 60_000)
    moved = np.einsum("tk,tkd->td", wrong @ point, wrong) - scores @ components
    predicted = propagation(scores[None], np.array([point @ point]), dimensions) @ variances
    assert (moved**2).sum(axis=1).mean() == pytest.approx(predicted[0], rel=0.015)


def test_the_fit_recovers_the_variances_that_made_the_residuals():
    rng = np.random.default_rng(0)
    components, variances = np.eye(12)[:3], np.array([0.001, 0.004, 0.002])
    scores = rng.normal(size=(40_000, 3)) * [3, 2, 2]
    wrong = perturbed(components, variances, rng, len(scores))
    points = scores @ components
    moved = np.einsum("tk,tkd->td", np.einsum("tkd,td->tk", wrong, points), wrong) - points
    fitted = ErrorVariances.fit(Projection(scores, (moved**2).sum(axis=1) + 0.02, 12))
    assert fitted.variances == pytest.approx(variances, rel=0.1)
    assert fitted.noise == pytest.approx(0.02, rel=0.1)


def test_variances_stay_between_zero_and_one():
    scores = np.random.default_rng(1).normal(size=(500, 2))
    fitted = ErrorVariances.fit(Projection(scores, 50 * scores[:, 0] ** 2 * np.exp(-(scores[:, 1] ** 2)), 50))
    assert fitted.variances.tolist() == [1, 0]


def test_unequal_noise_hides_a_point_from_the_plain_residual_but_not_from_this_test():
    rng = np.random.default_rng(2)
    model = ErrorVarianceModel(KernelPCA("linear", fixed_rank=1))
    for _ in range(5):
        model.learn(fan(rng, 1000))
    normal, odd = fan(rng, 5000), [[0.0, 1.2, *[0.0] * 8]]
    assert (model.manifold.score(normal) > model.manifold.score(odd)).mean() > 0.05
    assert model.score(odd)[0] > 2 * model.score(normal).max()


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_ordinary_rows_score_about_one(kernel):
    rng = np.random.default_rng(3)
    model = ErrorVarianceModel(KernelPCA(kernel, fixed_rank=2))
    model.learn(rng.normal(size=(3000, 6)) * [4, 3, 1, 1, 1, 1])
    assert 0.5 < model.score(rng.normal(size=(2000, 6)) * [4, 3, 1, 1, 1, 1]).mean() < 1.5


@pytest.mark.parametrize("rows", [np.ones((50, 3)), np.outer(np.arange(50), [1.0, 2, 3])])
def test_a_perfect_fit_does_not_make_rounding_errors_look_large(rows):
    model = ErrorVarianceModel()
    model.learn(rows)
    assert model.score(rows).max() < 1 < model.score([[9.0, 0, 0]])[0] < np.inf
