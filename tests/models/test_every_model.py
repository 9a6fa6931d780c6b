"""What holds of every model that learns from rows."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from streamdet import codec, models

MAKERS = {
    "svd": partial(models.IncrementalSVD, half_life=500),
    "rbf": partial(models.KernelPCA, landmarks=32, half_life=500),
    "poly": partial(models.KernelPCA, "poly", landmarks=32, half_life=500),
    "error variance": models.ErrorVarianceModel,
    "kernel error variance": lambda: models.ErrorVarianceModel(models.KernelPCA(landmarks=32)),
    "k-means": partial(models.KMeans, half_life=5),
    "z-scores": partial(models.ZScores, half_life=5),
}
COLUMNS = 8


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def batch(seed, count=200):
    """Rows near one plane."""
    random = np.random.default_rng(seed)
    plane = np.random.default_rng(0).normal(size=(2, COLUMNS))
    return random.normal(size=(count, 2)) @ plane + random.normal(0, 0.05, (count, COLUMNS))


def trained(make, batches=3):
    model = make()
    for seed in range(batches):
        model.learn(batch(seed))
    return model


def score(model, rows):
    return np.abs(model.transform(rows)).max(axis=1) if isinstance(model, models.ZScores) else model.score(rows)


def test_a_strange_row_outscores_ordinary_ones(make):
    rows = batch(9)
    rows[17, 3] += 30
    assert score(trained(make), rows).argmax() == 17


def test_inputs_are_neither_changed_nor_kept(make):
    model, rows, weights = make(), batch(1), np.full(200, 2.0)
    model.learn(rows, weights)
    before = score(model, rows)
    assert np.array_equal(rows, batch(1)) and (weights == 2).all()
    stored = codec.encode(model)
    rows[:], weights[:] = 0, 0
    assert codec.encode(model) == stored
    assert np.array_equal(score(model, batch(1)), before)


def test_scoring_learns_nothing(make):
    model = trained(make)
    stored = codec.encode(model)
    score(model, batch(9) + 5)
    assert codec.encode(model) == stored


def test_the_same_rows_give_the_same_model(make):
    assert codec.encode(trained(make)) == codec.encode(trained(make))


@pytest.mark.parametrize("batches", [0, 3])
def test_a_restored_twin_has_the_same_future(make, batches):
    model = trained(make, batches)
    twin = codec.decode(codec.encode(model), type(model))
    for seed in range(5, 9):
        model.learn(batch(seed) + seed)
        twin.learn(batch(seed) + seed)
        assert np.array_equal(score(model, batch(20)), score(twin, batch(20)))


def test_a_score_does_not_depend_on_the_other_rows_of_its_batch(make):
    model, rows = trained(make), batch(9)
    assert score(model, rows[:1]) == pytest.approx(score(model, rows)[:1])


def test_lists_and_integers_are_accepted(make):
    rows, from_lists, from_floats = (10 * batch(1)).astype(int), make(), make()
    from_lists.learn(rows.tolist(), [1] * len(rows))
    from_floats.learn(rows.astype(float))
    assert np.array_equal(score(from_lists, rows.tolist()), score(from_floats, rows.astype(float)))


def test_rows_without_weight_teach_nothing(make):
    model = trained(make)
    before = score(model, batch(9))
    model.learn(batch(4) + 100, np.zeros(200))
    model.learn(np.empty((0, COLUMNS)))
    assert score(model, batch(9)) == pytest.approx(before)
    assert score(model, np.empty((0, COLUMNS))).shape == (0,)


@pytest.mark.parametrize("count", [1, 50])
def test_identical_rows_give_finite_scores(make, count):
    model = make()
    model.learn(np.ones((count, COLUMNS)))
    same, other = score(model, [[1] * COLUMNS, [2] * COLUMNS])
    assert 0 <= same < other < np.inf


def test_state_is_bounded(make):
    assert len(codec.encode(trained(make, 30))) < 1.3 * len(codec.encode(trained(make, 10)))


def test_scoring_before_learning_is_refused(make):
    with pytest.raises(ValueError, match="learn"):
        score(make(), batch(1))


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([[np.nan] * COLUMNS], "finite"),
        ([[np.inf] * COLUMNS], "finite"),
        ([1.0] * COLUMNS, "shape"),
        ([[1.0] * (COLUMNS - 1)], "columns|shape"),
    ],
)
def test_bad_rows_are_refused_and_do_no_harm(make, rows, complaint):
    model = trained(make, 1)
    stored = codec.encode(model)
    with pytest.raises(ValueError, match=complaint):
        model.learn(rows)
    with pytest.raises(ValueError, match=complaint):
        score(model, rows)
    assert codec.encode(model) == stored


@pytest.mark.parametrize("weights", [[1], [1, -1], [1, np.nan]])
def test_bad_weights_are_refused(make, weights):
    with pytest.raises(ValueError, match="weights"):
        make().learn(batch(1, 2), weights)


def test_every_export_loads_without_scipy_or_numba():
    program = "import sys; from streamdet.models import *; print([m for m in ('scipy', 'numba') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
