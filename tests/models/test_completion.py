import numpy as np
import pytest

from benchmarks.completion import error, errors, hidden
from streamdet.models.completion import complete


def low_rank(rows, columns, rank, noise):
    random = np.random.default_rng(1)
    signal = random.normal(size=(rows, rank)) @ random.normal(size=(rank, columns))
    return signal + random.normal(0, noise, signal.shape)


@pytest.mark.parametrize("share_known", [0.05, 0.3, 0.8])
def test_abilene_beats_column_means_and_a_rank_one_fit(shared, share_known):
    *rivals, ours = errors(np.loadtxt(shared / "data/abilene/X.txt"), share_known)
    assert ours < 0.8 * min(rivals)


def test_an_exactly_low_rank_matrix_is_recovered_and_the_input_is_untouched():
    truth = low_rank(100, 20, 3, 0)
    gappy = hidden(truth, 0.7)
    result = complete(gappy)
    assert error(result.filled, truth, gappy) < 1e-4
    assert np.array_equal(gappy, hidden(truth, 0.7), equal_nan=True)
    assert np.array_equal(result.filled[~np.isnan(gappy)], truth[~np.isnan(gappy)])
    assert np.array_equal(result.filled, complete(gappy).filled)


@pytest.mark.parametrize("rows", [400, 12_000])
def test_finds_the_rank_and_states_about_the_true_error(rows):
    truth = low_rank(rows, 20, 3, 0.3)
    gappy = hidden(truth, 0.8)
    result = complete(gappy)
    assert (result.rank, result.uses_row_order) == (3, False)
    assert result.error == pytest.approx(error(result.filled, truth, gappy), rel=0.25)


def test_pure_noise_is_not_claimed_to_be_predictable():
    result = complete(hidden(np.random.default_rng(2).normal(size=(300, 20)), 0.7))
    assert result.error > 0.97 * result.column_mean_error


def test_a_missed_row_of_a_time_series_is_filled_from_its_neighbours():
    truth = 100 + np.random.default_rng(0).normal(size=(600, 8)).cumsum(axis=0)
    gappy = truth.copy()
    gappy[300] = np.nan
    result = complete(gappy)
    assert result.uses_row_order
    assert np.abs(result.filled[300] - truth[300]).max() < 3


def test_empty_constant_and_non_negative_columns():
    line = np.arange(30.0)
    gappy = np.column_stack([line, 2 * line, np.maximum(line - 3, 0), np.full(30, 7.0), np.full(30, np.nan)])
    gappy[0, 2:4] = np.nan
    filled = complete(gappy, rank=1).filled
    assert filled[0, 2:4].tolist() == [0, 7]
    assert np.isnan(filled[:, 4]).all()


@pytest.mark.parametrize(
    ("matrix", "rank", "complaint"),
    [([1, 2], None, "2-D"), ([[np.inf]], None, "finite"), ([[np.nan]], None, "no known"), ([[1, 2]], 2, "rank")],
)
def test_refusals(matrix, rank, complaint):
    with pytest.raises(ValueError, match=complaint):
        complete(matrix, rank)
