"""False warnings on streams that keep their habits, and recorded events among real counts."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamdet.times import DAY, MINUTE, SECOND
from tests.support.counts import MONDAY, bursty, detect, openings, read_table, steady

BUDGET = 0.5  # a day
ZONE = "Europe/Prague"


def sparse(rows):
    rng = np.random.default_rng(0)
    return rng.poisson(np.geomspace(0.02, 3, 8) * rng.gamma(0.5, 2, (rows, 8))).astype(float)


def office_weeks(days, length):
    """Work starts and stops sharply by the local clock, and rests at weekends."""
    times = (datetime.fromtimestamp(time // SECOND, UTC) for time in range(MONDAY, MONDAY + days * DAY, length))
    working = np.array([8 <= (local := t.astimezone(ZoneInfo(ZONE))).hour < 17 and local.weekday() < 5 for t in times])
    return (steady(len(working), noise=0.08) * (1 + 2 * working[:, None])).round()


@pytest.mark.parametrize("stream", [steady, bursty, sparse])
def test_stationary_streams_stay_within_the_budget(stream):
    assert len(openings(detect(stream(20 * 144), length=10 * MINUTE))) <= 20 * BUDGET


def test_rhythms_are_learned_and_follow_daylight_saving():
    values, length = office_weeks(28, 10 * MINUTE), 10 * MINUTE
    per_day = DAY // length
    values[23 * per_day + 6 : 23 * per_day + 9, 0] *= 3  # a level that is ordinary by day, at night
    reports = detect(values, length=length, settings={"detection.timezone": ZONE})
    assert (23 * per_day + 6, "surge", "c0") in openings(reports)
    assert len(openings(reports)) - 1 <= 28 * BUDGET

    def counters_off(reports):
        """The most in any alert of the first days of summer time."""
        alerts = [alert for report in reports[13 * per_day : 16 * per_day] for alert in report.alerts]
        return max((alert.evidence["columns_off"] for alert in alerts), default=0)

    assert counters_off(reports) <= 3
    assert counters_off(detect(values[: 16 * per_day], length=length)) == 8


def test_nimdas_lasting_rise_in_routing_updates_is_found(shared):
    names, values = read_table(shared / "data/bgp/nimda.csv")
    start = 2 * 1440 + 13 * 60 + 13  # as its publishers label it
    found = openings(detect(values[: start + 180], names))
    assert [kind for row, kind, _ in found if row >= start] == ["surge"]
    assert len(found) <= 4
