"""Counters and windows that do not arrive."""

import numpy as np
import pytest

from tests.support.counts import LEVELS, detect, openings, steady


def test_a_missing_counter_is_filled_from_those_it_moves_with():
    truth = steady(400, noise=0.01)
    truth[:, :5] *= np.exp(0.1 * np.random.default_rng(1).normal(size=(400, 1)))
    values = truth.round()
    values[300:330, 0] = np.nan
    reports = detect(values)
    filled = np.array([report.observed["counter:c0"] for report in reports[300:330]])
    assert np.abs(filled - truth[300:330, 0]).mean() < 0.4 * np.abs(LEVELS[0] - truth[300:330, 0]).mean()
    assert openings(reports) == []


def test_scattered_gaps_raise_nothing_and_hide_nothing():
    values = steady(300)
    values[np.random.default_rng(1).random(values.shape) < 0.2] = np.nan
    values[250, 3] = 3 * LEVELS[3]
    assert openings(detect(values)) == [(250, "surge", "c3")]


@pytest.mark.parametrize(("missed", "kinds"), [(2, []), (40, ["feed"])])
def test_missed_windows_are_not_zeros(missed, kinds):
    reports = detect(steady(200), kept=np.r_[:100, 100 + missed : 200])
    assert [report.missing for report in reports[99 : 101 + missed]] == [False, *[True] * missed, False]
    assert reports[100 + missed].expected["total"] == pytest.approx(LEVELS.sum(), rel=0.03)
    assert [kind for _, kind, _ in openings(reports)] == kinds


def test_counters_come_and_go_quietly_and_a_new_one_is_soon_watched():
    values = steady(300)
    values[:150, 0] = values[100:, 1] = np.nan
    values[220, 0] *= 3
    reports = detect(values)
    assert openings(reports) == [(220, "surge", "c0")]
    assert "counter:c1" not in reports[-1].observed


def test_odd_values_give_finite_scores():
    values = np.column_stack([steady(150), np.zeros(150), np.full(150, 7), -steady(150, 1)[:, 0], steady(150, 2) / 1e6])
    assert openings(detect(values)) == []
    values[100, 0], values[110, 1] = 1e300, np.inf
    reports = detect(values)
    assert np.isfinite([report.score for report in reports[25:]]).all()
    assert openings(reports) == [(100, "surge", "c0")]
