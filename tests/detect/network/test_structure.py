"""Changes in how counters move together."""

import numpy as np
import pytest

from tests.support.counts import LEVELS, detect
from tests.support.detection import incidents_of

CHANGE = 1000


def regrouped(seed):
    """c0 to c3 move together and so do c4 to c7, until c2 and c3 turn against their group. Means and spreads stay."""
    rng = np.random.default_rng(seed)
    shared = np.repeat(rng.normal(size=(CHANGE + 150, 2)), 4, axis=1)
    shared[CHANGE:, 2:4] *= -1
    return (LEVELS * (1 + 0.04 * shared + 0.03 * rng.normal(size=shared.shape))).round()


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernel_model_sees_the_change_too(kernel):
    scores = [report.tests[1].score or 0 for report in detect(regrouped(0), settings={"network_view.kernel": kernel})]
    assert max(scores[CHANGE:]) > max(scores[:CHANGE]) + 0.5


def test_a_change_of_correlation_alerts_where_the_residual_does_not():
    reports = detect(regrouped(0))
    assert incidents_of(reports[:CHANGE]) == []
    [[alert, *_]] = incidents_of(reports)
    assert (alert.kind, alert.evidence["tests"]) == ("structural_change", ["structure"])
    assert {column["name"] for column in alert.evidence["columns"]} == {"c0", "c1", "c2", "c3"}
    assert max(component["angle"] for component in alert.evidence["components"]) > 60
    assert all(test.score < test.threshold for r in reports[CHANGE:] for test in r.tests if test.test == "residual")


def test_an_event_that_the_residual_reported_is_not_reported_again():
    values = regrouped(1)[:700]
    values[600:610, [0, 5, 6]] *= 3
    assert [messages[-1].evidence["tests"] for messages in incidents_of(detect(values))] == [["residual"]]
