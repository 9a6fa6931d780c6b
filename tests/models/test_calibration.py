import math

import numpy as np
import pytest
from scipy import stats

from streamdet.models import TailCalibrator

LAWS = {"normal": stats.norm(), "exponential": stats.expon(), "lognormal": stats.lognorm(1), "pareto": stats.pareto(3)}


def surprises(scores, limit=None):
    calibrator, answers = TailCalibrator(), []
    for score in scores.tolist():
        answers.append(calibrator.surprise(score))
        calibrator.learn(score, limit)
    return np.array(answers), calibrator


@pytest.mark.parametrize("limit", [None, 3])
@pytest.mark.parametrize("law", LAWS)
def test_it_keeps_its_false_alarm_rate(law, limit):
    answers = np.concatenate([surprises(LAWS[law].rvs(10_000, random_state=seed), limit)[0] for seed in range(3)])
    assert np.mean(answers > 1) == pytest.approx(0.1, rel=0.1)
    assert np.mean(answers > 2) == pytest.approx(0.01, rel=0.3)
    assert 0.0002 < np.mean(answers > 3) < 0.0016


def test_a_short_history_is_cautious():
    answers = np.concatenate([surprises(stats.expon.rvs(size=40, random_state=seed))[0][10:] for seed in range(40)])
    assert np.mean(answers > 2) < 0.015


def test_surprise_rises_without_bound_and_has_an_inverse():
    calibrator = surprises(stats.expon.rvs(size=1000, random_state=0))[1]
    answers = [calibrator.surprise(score) for score in np.geomspace(0.5, 1e12, 60)]
    assert (np.diff(answers) > 0).all()
    assert answers[-1] > 10
    assert [calibrator.surprise(calibrator.score_at(level)) for level in (1, 3, 6)] == pytest.approx([1, 3, 6])


def test_one_long_attack_does_not_become_normal():
    scores = stats.expon.rvs(size=1200, random_state=0)
    scores[1000:] += 100
    assert surprises(scores, limit=3)[0][1000:].min() > 3


def test_given_the_limit_it_resists_frequent_attacks():
    scores = stats.expon.rvs(size=3000, random_state=0)
    scores[500::25] += 30
    guarded, unguarded = (np.mean(surprises(scores, limit)[0][500::25] > 2.5) for limit in (2.5, None))
    assert guarded > max(0.5, 2 * unguarded)


def test_a_lasting_change_of_scale_is_learned():
    scores = stats.expon.rvs(size=6000, random_state=0) * np.repeat([1, 10], [1000, 5000])
    assert np.mean(surprises(scores, limit=3)[0][-2000:] > 3) < 0.003


def test_it_keeps_up_with_scores_that_slowly_grow():
    scores = np.abs(stats.norm.rvs(size=(6000, 8), random_state=0)).max(axis=1) * np.linspace(1, 1.3, 6000)
    guarded, unguarded = (np.count_nonzero(surprises(scores, limit)[0] > 3) for limit in (3, None))
    assert guarded <= 1.5 * unguarded


def test_constant_and_missing_scores_raise_nothing():
    answers, calibrator = surprises(np.array([2.0, math.nan, 2.0, 2.0] * 50))
    assert answers.max() == 0
    assert calibrator.count == 150
    assert calibrator.surprise(200) > 3
