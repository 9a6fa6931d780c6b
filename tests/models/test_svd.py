import os

import numpy as np
import pytest

from streamdet.models import IncrementalSVD, knee
from tests.support.counts import read_table

UPDATES = int(os.environ.get("SVD_UPDATES", 20_000))  # a million take over a minute


def correlated(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    return (rng.normal(size=(rows, columns)) * 0.8 ** np.arange(columns)) @ turn + np.linspace(0, 3, rows)[:, None]


def learned(rows, batch, **settings):
    svd = IncrementalSVD(**settings)
    for first in range(0, len(rows), batch):
        svd.learn(rows[first : first + batch])
    return svd


def error_over_batch(rows, rank, batch):
    svd = learned(rows, batch, max_rank=rank, fixed_rank=rank)
    discarded = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)[rank:]
    return np.linalg.norm(svd.residuals(rows)) / np.linalg.norm(discarded)


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("batch", [1, 7, 300])
def test_at_full_rank_it_is_the_batch_svd(batch, centred):
    rows = correlated(300, 12)
    svd, mean = learned(rows, batch, max_rank=12, centred=centred), rows.mean(axis=0) * centred
    _, values, vectors = np.linalg.svd(rows - mean, full_matrices=False)
    assert svd.mean == pytest.approx(mean)
    assert svd.singular_values == pytest.approx(values, rel=1e-8)
    assert np.abs(svd.components @ vectors.T) == pytest.approx(np.eye(12), abs=1e-7)


@pytest.mark.parametrize("batch", [1, 8])
@pytest.mark.parametrize("rank", [2, 6])
def test_truncated_its_error_is_within_five_percent_of_the_best(rank, batch):
    assert 1 <= error_over_batch(correlated(500, 30), rank, batch) < 1.05


@pytest.mark.parametrize("rank", [4, 8])
def test_truncated_on_abilene_too(shared, rank):
    assert 1 <= error_over_batch(read_table(shared / "data/abilene/od.csv")[1], rank, 1) < 1.05


def test_it_stays_orthonormal():
    """Truncated, forgetting and ill-conditioned, on the path that builds each basis from the one before."""
    svd, rng = IncrementalSVD(max_rank=3, half_life=1000), np.random.default_rng(0)
    scales = np.linalg.qr(rng.normal(size=(6, 6)))[0] * np.geomspace(1, 1e-5, 6)[:, None]
    for row in rng.normal(size=(UPDATES, 1, 6)) @ scales:
        svd.learn(row)
    assert np.abs(svd.components @ svd.components.T - np.eye(3)).max() < 1e-10
    assert svd.variances**0.5 == pytest.approx([1, 0.1, 0.01], rel=0.1)


def test_forgetting_is_a_batch_svd_with_fading_weights():
    rows, weights = correlated(200, 5), 0.5 ** (np.arange(200)[::-1] / 40)
    svd = learned(rows, 1, max_rank=5, half_life=40)
    assert svd.mean == pytest.approx(np.average(rows, axis=0, weights=weights))
    assert svd.variances == pytest.approx(np.linalg.eigvalsh(np.cov(rows.T, aweights=weights, bias=True))[::-1])


def test_the_knee_finds_a_planted_rank_and_gaps_are_filled_from_it():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(401, 3)) @ rng.normal(size=(3, 20)) + 0.01 * rng.normal(size=(401, 20)) + 5
    svd, known = learned(rows[:-1], 10), np.arange(20) % 2 == 0
    assert svd.rank == knee(svd.singular_values) == 3
    assert svd.fill(np.where(known, rows[-1], np.nan), known) == pytest.approx(rows[-1], abs=0.05)
