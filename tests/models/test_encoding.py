import numpy as np
import pytest

from streamdet.models.encoding import OneHot, ZScores


def test_z_scores_in_weighted_batches_equal_those_of_all_rows():
    random = np.random.default_rng(0)
    rows, weights = random.normal(1e9, 3, (90, 4)), random.integers(0, 4, 90)
    model = ZScores()
    for part in np.split(np.arange(90), [1, 40]):
        model.learn(rows[part], weights[part])
    repeated = np.repeat(rows, weights, axis=0)
    assert model.transform(rows) == pytest.approx((rows - repeated.mean(0)) / repeated.std(0), abs=1e-5)


def test_z_scores_forget_half_in_a_half_life():
    model = ZScores(half_life=1)
    model.learn([[0.0]], [2])
    model.learn([[10.0]])
    assert (model.mean[0], model.scale[0]) == (5, 5)


@pytest.mark.parametrize(("floor", "expected"), [(0, 1), (0.25, 4)])
def test_a_constant_column_gives_finite_z_scores(floor, expected):
    model = ZScores(floor=floor)
    model.learn(np.full((7, 1), 0.1))
    assert model.transform([[0.1], [1.1]])[:, 0] == pytest.approx([0, expected])


def test_a_new_category_is_other_until_learned_and_moves_no_column():
    model = OneHot()
    model.learn([["tcp", "http"], ["udp", "http"]])
    assert model.transform([["icmp", "http"]]).tolist() == [[1, 0, 0, 0, 1]]
    model.learn([["icmp", "http"]])
    assert model.transform([["icmp", "http"]]).tolist() == [[0, 0, 0, 0, 1, 1]]


def test_only_the_heaviest_categories_get_columns():
    model = OneHot(max_categories=2)
    model.learn([[1], [2], [3], [4]], [1, 9, 5, 0])
    model.learn([[5]], [100])
    assert model.columns == [(0, None), (0, 2), (0, 3)]
    assert model.positions([[5], [3]]).tolist() == [[0], [2]]
