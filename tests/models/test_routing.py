import numpy as np
import pytest
from scipy import stats

from streamdet.models import IncrementalSVD, identify_flow
from tests.support.counts import read_table


def test_it_picks_the_flow_that_least_squares_would():
    rng = np.random.default_rng(0)
    routing, basis = (rng.random((15, 40)) < 0.3).astype(float), np.linalg.qr(rng.normal(size=(15, 3)))[0].T
    for departure in rng.normal(size=(20, 15)):
        fits = [np.linalg.lstsq(np.column_stack([flow, basis.T]), departure) for flow in routing.T]
        best = int(np.argmin([fit[1][0] for fit in fits]))
        match, unexplained = identify_flow(departure, routing, basis), np.linalg.lstsq(basis.T, departure)[1][0]
        assert (match.flow, match.size) == (best, pytest.approx(fits[best][0][0]))
        assert match.explained == pytest.approx(1 - fits[best][1][0] / unexplained)


def test_no_departure_and_a_flow_on_no_link_explain_nothing():
    match = identify_flow(np.zeros(3), np.array([[0.0, 1], [0, 1], [0, 0]]), np.zeros((0, 3)))
    assert (match.size, match.explained) == (0, 0)


def q_limit(variances, chance):
    """Jackson and Mudholkar's limit of the squared residual, given the variances of the components left out."""
    first, second, third = (np.sum(variances**power) for power in (1, 2, 3))
    h = 1 - 2 * first * third / (3 * second**2)
    root = stats.norm.isf(chance) * np.sqrt(2 * second * h**2) / first + 1 + second * h * (h - 1) / first**2
    return first * root ** (1 / h)


def test_reproduces_the_subspace_method_on_abilenes_links(shared):
    links, routing = (read_table(shared / "data/abilene" / name)[1] for name in ("links.csv", "routing.csv"))
    svd = IncrementalSVD(max_rank=41, fixed_rank=4)
    svd.learn(links)
    limit = q_limit(svd.variances[4:], 0.001)
    assert np.count_nonzero(svd.score(links) > limit) == 14

    rng = np.random.default_rng(0)
    rows, flows = rng.integers(len(links), size=4000), rng.integers(routing.shape[1], size=4000)
    small, large = (links[rows] + size * routing.T[flows] for size in (50e6, 120e6))
    found = svd.score(large) > limit
    assert np.mean(svd.score(small) > limit) == pytest.approx(0.05, abs=0.015)
    assert np.mean(found) == pytest.approx(0.88, abs=0.02)
    matches = [identify_flow(row - svd.mean, routing, svd.basis) for row in large[found]]
    assert np.mean([match.flow for match in matches] == flows[found]) == pytest.approx(0.98, abs=0.015)
    assert np.median([match.size for match in matches]) == pytest.approx(120e6, rel=0.05)
