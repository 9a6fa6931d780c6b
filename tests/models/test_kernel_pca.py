import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn import decomposition
from sklearn.metrics.pairwise import pairwise_kernels

from streamdet import codec
from streamdet.models.kernel_pca import KernelPCA
from streamdet.models.reservoir import Reservoir

ORACLE_KERNELS = {"rbf": {"gamma": 1 / (2 * 1.5**2)}, "poly": {"gamma": 1 / 1.5**2, "degree": 2, "coef0": 1}}


def ring(rng, n, centre=0.0):
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angle), np.sin(angle), np.zeros(n)]) + rng.normal(centre, 0.02, (n, 3))


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_equals_scikit_learn_when_every_row_can_be_a_landmark(kernel):
    rng = np.random.default_rng(0)
    rows, fresh = rng.normal(size=(90, 4)) * [2, 1.4, 1, 0.5], rng.normal(size=(30, 4))
    rows -= rows.mean(axis=0)
    model = KernelPCA(kernel, bandwidth=1.5, fixed_rank=5, landmarks=90)
    model.learn(rows)
    oracle = decomposition.KernelPCA(5, kernel=kernel, **ORACLE_KERNELS[kernel]).fit(rows)

    def gram(left, right):
        return pairwise_kernels(left, right, metric=kernel, **ORACLE_KERNELS[kernel])

    centred_length = gram(fresh, fresh).diagonal() - 2 * gram(fresh, rows).mean(axis=1) + gram(rows, rows).mean()
    assert model.variances[:5] == pytest.approx(oracle.eigenvalues_ / len(rows), rel=1e-6)
    assert np.abs(model.transform(fresh)) == pytest.approx(np.abs(oracle.transform(fresh)), abs=1e-6)
    assert model.score(fresh) == pytest.approx(centred_length - (oracle.transform(fresh) ** 2).sum(axis=1), abs=1e-6)


def test_batches_through_few_landmarks_come_close_to_scikit_learn():
    rows = np.random.default_rng(1).normal(size=(1500, 3)) * [2, 1.2, 0.6]
    model = KernelPCA("rbf", bandwidth=1.5, fixed_rank=4, landmarks=96)
    for batch in np.array_split(rows, 15):
        model.learn(batch)
    oracle = decomposition.KernelPCA(4, kernel="rbf", random_state=0, **ORACLE_KERNELS["rbf"]).fit(rows)
    assert model.variances[:4] == pytest.approx(oracle.eigenvalues_ / len(rows), rel=0.05)
    assert abs(np.corrcoef(model.transform(rows)[:, 0], oracle.transform(rows)[:, 0])[0, 1]) > 0.99


def test_the_linear_kernel_is_plain_pca():
    rows = np.random.default_rng(2).normal(size=(200, 5)) * [5, 3, 1, 1, 1] + 7
    model = KernelPCA("linear", fixed_rank=2)
    model.learn(rows)
    oracle = decomposition.PCA(2).fit(rows)
    assert model.score(rows) == pytest.approx(((rows - oracle.inverse_transform(oracle.transform(rows))) ** 2).sum(1))


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_point_off_a_curved_manifold_stands_out_only_with_a_kernel(kernel):
    rng = np.random.default_rng(3)
    rows, normal, inside = ring(rng, 2000), ring(rng, 1000), [[0.1, 0.0, 0.0]]
    linear, curved = KernelPCA("linear", fixed_rank=2), KernelPCA(kernel, fixed_rank=4)
    linear.learn(rows)
    curved.learn(rows)
    assert linear.score(inside)[0] < np.median(linear.score(normal))
    assert curved.score(inside)[0] > 3 * curved.score(normal).max()


def test_the_automatic_bandwidth_is_the_median_distance_so_units_do_not_matter():
    rows = ring(np.random.default_rng(4), 201)
    small, large = KernelPCA(), KernelPCA()
    small.learn(rows)
    large.learn(rows * 1e6 + 1e9)
    assert small.space.kernel.bandwidth == pytest.approx(np.median(pdist(rows)), rel=1e-3)
    assert large.score(rows * 1e6 + 1e9) == pytest.approx(small.score(rows), abs=1e-6)


def test_landmarks_follow_drifting_data_in_bounded_memory():
    rng = np.random.default_rng(5)
    model, sizes = KernelPCA(landmarks=32, half_life=500), []
    for step in range(120):
        model.learn(ring(rng, 100, centre=0 if step < 40 else 10))
        sizes.append(len(codec.encode(model)))
    assert model.score(ring(rng, 100, centre=10)).max() < 0.1 * model.score(ring(rng, 100)).min()
    assert max(sizes[60:]) < 1.1 * max(sizes[:40])


def test_steady_data_keeps_its_landmarks():
    rng = np.random.default_rng(6)
    model = KernelPCA(landmarks=32)
    model.learn(rng.normal(size=(500, 8)))
    for _ in range(30):
        model.learn(rng.normal(size=(200, 8)))
    assert model.generation == 1


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_restored_twin_learns_and_scores_the_same(kernel):
    rng = np.random.default_rng(7)
    model = KernelPCA(kernel, landmarks=16, half_life=100)
    model.learn(ring(rng, 50))
    twin = codec.decode(codec.encode(model), KernelPCA)
    for shift in range(6):
        rows = ring(rng, 80, centre=shift)
        assert np.array_equal(model.score(rows), twin.score(rows))
        model.learn(rows)
        twin.learn(rows)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_constant_rows_score_zero_and_any_other_more(kernel):
    model = KernelPCA(kernel)
    for _ in range(5):
        model.learn([[3.0, 4.0]])
    same, other = model.score([[3.0, 4.0], [4.0, 4.0]])
    assert same == pytest.approx(0, abs=1e-9)
    assert other > 0.5


def test_a_reservoir_estimates_weighted_sums_without_bias():
    rng = np.random.default_rng(8)
    rows, weights = rng.uniform(size=(1000, 1)), rng.pareto(1.5, 1000)
    estimates = []
    for seed in range(200):
        reservoir = Reservoir(50, seed)
        reservoir.add(rows[:500], weights[:500])
        reservoir.add(rows[500:], weights[500:], kept=0.5)
        estimates.append(reservoir.weights @ reservoir.rows[:, 0])
    assert len(reservoir.rows) == 50
    assert np.mean(estimates) == pytest.approx((weights * np.repeat([0.5, 1], 500)) @ rows[:, 0], rel=0.03)
