"""What the network view finds in count windows, and what it learns from it."""

import tomllib

import numpy as np
import pytest

from streamdet.times import HOUR, MINUTE
from tests.support.counts import LEVELS, bursty, detect, openings, steady
from tests.support.detection import incidents_of


def scaled(values, rows, columns, factor):
    values[rows, columns] = (values[rows, columns] * factor).round()
    return values


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize(("factor", "kind"), [(2, "surge"), (0, "outage")])
def test_a_jump_is_one_incident_that_names_its_counter(factor, kind, kernel):
    values = scaled(steady(160), slice(120, 125), 2, factor)
    reports = detect(values, settings={"network_view.kernel": kernel})
    assert openings(reports) == [(120, kind, "c2")]
    [messages] = incidents_of(reports)
    [column] = messages[0].evidence["columns"]
    assert (column["observed"], column["expected"]) == (values[120, 2], pytest.approx(LEVELS[2], rel=0.05))
    assert messages[-1].status == "resolved"
    assert reports[120].score > reports[120].threshold


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("factor", [3, 1 / 3, np.linspace(1, 5, 150)], ids=["rise", "drop", "ramp"])
def test_a_lasting_shift_is_found_where_single_windows_stray_as_far(factor, seed):
    found = openings(detect(scaled(bursty(750, seed), slice(600, None), 0, factor)))
    assert [subject for row, _, subject in found if row >= 600][:1] == ["c0"]


def test_a_noisy_counter_that_stops_is_found_at_once():
    assert openings(detect(scaled(steady(420, noise=0.2), slice(400, None), 0, 0))) == [(400, "outage", "c0")]


def test_a_sparse_counter_may_stir_but_not_stay_busy():
    rng = np.random.default_rng(0)
    values = np.column_stack([steady(500), rng.poisson(0.03, 500) * rng.integers(1, 4, 500)])
    values[420:, 8] += rng.poisson(6, 80)
    [(row, _, subject)] = openings(detect(values))
    assert (row >= 420, subject) == (True, "c8")


def test_two_unrelated_events_stay_two_incidents():
    reports = detect(scaled(scaled(steady(260), slice(150, 220), 1, 4), slice(180, 200), 5, 0))
    assert openings(reports) == [(150, "surge", "c1"), (180, "outage", "c5")]
    assert [messages[-1].status for messages in incidents_of(reports)] == ["resolved"] * 2


def test_counters_that_go_off_together_are_one_incident():
    [messages] = incidents_of(detect(scaled(steady(160), slice(120, 130), [1, 3, 4], 3)))
    assert {column["name"] for column in messages[0].evidence["columns"]} == {"c1", "c3", "c4"}


def test_an_ongoing_flood_is_not_learned_and_its_end_is_no_event():
    reports = detect(scaled(scaled(steady(520), slice(150, 450), 0, 10), slice(490, 495), 0, 2))
    assert [report.expected["counter:c0"] for report in reports[150:]] == pytest.approx([LEVELS[0]] * 370, rel=0.1)
    assert all(report.open_incidents for report in reports[150:450])
    assert openings(reports) == [(150, "surge", "c0"), (490, "surge", "c0")]


def test_a_lasting_change_is_accepted_and_watched_anew():
    values = scaled(scaled(steady(400), slice(150, None), 0, 10), slice(350, 355), 0, 3)
    reports = detect(values, settings={"detection.accept_after": "1h"})
    accepted = 150 + HOUR // MINUTE
    assert reports[accepted - 1].expected["counter:c0"] == pytest.approx(LEVELS[0], rel=0.1)
    assert reports[accepted + 2].expected["counter:c0"] == pytest.approx(10 * LEVELS[0], rel=0.1)
    assert "taken as normal" in incidents_of(reports)[0][-1].summary
    assert openings(reports) == [(150, "surge", "c0"), (350, "surge", "c0")]


@pytest.mark.parametrize(
    ("settings", "subjects"),
    [({"direction": "rise"}, ["c1"]), ({"direction": "drop"}, ["c5"]), ({"min_ratio": 3}, ["c5"])],
)
def test_the_operator_chooses_direction_and_size(settings, subjects):
    values = scaled(scaled(steady(340), 280, 1, 2.5), 320, 5, 0.1)
    reports = detect(values, settings={f"detection.{key}": value for key, value in settings.items()})
    assert [subject for *_, subject in openings(reports)] == subjects


def test_marking_a_region_flips_its_alert():
    def marked(verdict):
        return {"region": [region | {"verdict": verdict} for region in tomllib.loads(text)["region"]]}

    values = scaled(scaled(steady(200), slice(120, 123), 2, 2), 170, 4, 2)
    text = incidents_of(detect(values))[0][0].evidence["region_toml"]
    assert openings(detect(values, rules=marked("good"))) == [(170, "surge", "c4")]

    deaf = {"detection.alert_budget": 1e-30}
    assert openings(detect(values, settings=deaf)) == []
    assert openings(detect(values, settings=deaf, rules=marked("bad"))) == [(120, "surge", "c2")]


def test_a_score_depends_on_no_later_window_nor_on_the_order_of_counters():
    values, names = bursty(150), [f"c{column}" for column in range(8)]
    scores = [report.score for report in detect(values)]
    assert [report.score for report in detect(values[:100, ::-1], names[::-1])] == scores[:100]
    assert [score is None for score in scores] == [True] * 25 + [False] * 125
