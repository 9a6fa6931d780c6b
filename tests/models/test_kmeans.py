import numpy as np
import pytest
from sklearn.cluster import KMeans as Reference

from streamdet.models.kmeans import KMeans

CORNERS = np.array([[0.0, 0], [20, 0], [0, 20], [20, 20], [40, 10]])


def blobs(centres, count, random):
    return centres[random.integers(len(centres), size=count)] + random.normal(size=(count, centres.shape[1]))


def test_fits_as_tightly_as_scikit_learn():
    rows = blobs(np.random.default_rng(0).normal(0, 4, (12, 6)), 2000, np.random.default_rng(1))
    model = KMeans(k=12)
    model.learn(rows)
    assert (model.score(rows) ** 2).sum() < 1.05 * Reference(12, n_init=3, random_state=0).fit(rows).inertia_


@pytest.mark.parametrize("k", [2, 3, 5])
@pytest.mark.parametrize("batch", [1, 50, 1000])
def test_finds_the_number_of_clusters_whatever_the_batch_size(k, batch):
    rows, model = blobs(CORNERS[:k], 1000, np.random.default_rng(k)), KMeans()
    for start in range(0, len(rows), batch):
        model.learn(rows[start : start + batch])
    assert len(model.centres) == k
    assert model.score(CORNERS[:k]).max() < 0.3


def test_a_lasting_cluster_gains_a_centre_and_a_vanished_one_loses_it():
    random, model = np.random.default_rng(0), KMeans(half_life=10)
    for _ in range(30):
        model.learn(blobs(CORNERS[:3], 100, random))
    assert model.score(CORNERS[[0, 3]]) == pytest.approx([0, 20], abs=0.5)
    for _ in range(100):
        model.learn(blobs(CORNERS[1:4], 100, random))
    assert model.score(CORNERS[[0, 3]]) == pytest.approx([20, 0], abs=0.5)
    assert len(model.cells) <= model.max_k


def test_a_few_odd_rows_earn_no_centre():
    random, model = np.random.default_rng(0), KMeans()
    for _ in range(10):
        model.learn(np.vstack([blobs(CORNERS[:2], 1000, random), [[10, 15]]]))
    assert model.score([[10, 15]])[0] > 15


def test_weights_count_as_repeated_rows():
    model = KMeans(k=2)
    model.learn([[0.0], [1], [100], [500]], [3, 1, 2, 0])
    model.learn([[103.0]], [1])
    assert sorted(model.centres[:, 0]) == pytest.approx([0.25, 101])


def test_columns_added_later_were_zero_before():
    model = KMeans(k=1)
    model.learn([[1.0, 2]])
    assert model.residuals([[1, 2, 4]]).tolist() == [[0, 0, 4]]
    model.learn([[1, 2, 4]])
    assert model.centres.tolist() == [[1, 2, 2]]


def test_identical_rows_make_one_centre():
    model = KMeans(k=5)
    for _ in range(2):
        model.learn(np.full((20, 3), 0.1))
    assert model.centres.tolist() == [[0.1] * 3]


def test_a_large_offset_costs_no_precision():
    model = KMeans()
    model.learn(blobs(CORNERS, 1000, np.random.default_rng(0)) + 1e10)
    assert model.score(CORNERS + 1e10).max() < 0.3
