"""Notifications are checked on a real Alertmanager; what takes minutes, on the requests and a shifted clock."""

from datetime import datetime

import pytest

from streamdet.alerts.message import Subject
from streamdet.times import DAY, HOUR, MINUTE, SECOND, from_datetime
from tests.support.kafka import wait_for
from tests.support.monitoring import Alertmanager


def notified(receiver, path=None):
    return [body["status"] for body in receiver.bodies(path)]


def step_until(driver, condition):
    wait_for(lambda: driver.step() or condition(), "a notification", seconds=60)


def test_an_incident_that_changes_stays_one_alert_until_it_escalates(drive, receiver, tmp_path):
    manager = Alertmanager(tmp_path, receiver)
    driver = drive(alertmanager={"urls": [manager.url], "min_firing": "0s"})
    with manager.running():
        driver.publish("a", 0, "open")
        step_until(driver, lambda: notified(receiver, "/warnings"))
        driver.publish("a", 1, "update", kind="carpet_bombing", subject=Subject("prefix", "192.0.2.0/24"))
        driver.step()
        [alert] = manager.firing()
        assert (alert["annotations"]["kind"], alert["annotations"]["subject"]) == ("carpet_bombing", "192.0.2.0/24")

        driver.publish("a", 2, "update", severity="critical")
        step_until(driver, lambda: notified(receiver, "/pager"))
        states = {alert["labels"]["severity"]: alert["status"]["state"] for alert in manager.firing()}
        assert states == {"warning": "suppressed", "critical": "active"}

        driver.restart()
        driver.publish("a", 3, "resolved", severity="critical")
        step_until(driver, lambda: "resolved" in notified(receiver, "/pager"))
        assert manager.firing() == []
    assert notified(receiver, "/pager") == ["firing", "resolved"]
    assert notified(receiver, "/warnings").count("firing") == 1


def test_an_incident_that_came_and_went_during_an_outage_still_notifies(drive, receiver, tmp_path):
    manager = Alertmanager(tmp_path, receiver)
    driver = drive(alertmanager={"urls": [manager.url], "min_firing": "2s"})
    driver.publish("a", 0, "open")
    driver.publish("a", 1, "resolved")
    driver.step()
    assert driver.committed == 0
    driver.restart()
    with manager.running():
        step_until(driver, lambda: "resolved" in notified(receiver))
    assert notified(receiver) == ["firing", "resolved"]


def test_every_replica_gets_the_lease_and_a_dead_one_catches_up(drive, receiver, tmp_path):
    first, second = Alertmanager(tmp_path, receiver), Alertmanager(tmp_path, receiver)
    driver = drive(alertmanager={"urls": [first.url + "/", second.url + "/api/v2/alerts"], "resend": "1s"})
    driver.publish("a", 0, "open", stream="192.0.2.1", age=-HOUR)  # and the exporter's clock is ahead
    with second.running():
        driver.step()
        assert driver.committed == 1
        with first.running():
            step_until(driver, first.firing)
            [alert] = first.firing()
            assert [alert["labels"] for alert in second.firing()] == [alert["labels"]]
    assert "192.0.2" not in str(alert["labels"])
    assert alert["annotations"]["stream"] == "192.0.2.1"


@pytest.fixture
def driver(drive, receiver):
    return drive(alertmanager={"urls": [receiver.url]})


def minute_by_minute(driver, receiver, minutes):
    """For each minute, `F` if a firing lease was posted, `R` if a resolution, and `.` if nothing."""
    story = ""
    for _ in range(minutes):
        receiver.posts.clear()
        driver.step()
        ends = [from_datetime(datetime.fromisoformat(lease["endsAt"])) for body in receiver.bodies() for lease in body]
        story += "".join("F" if end > driver.now() + 3 * MINUTE else "R" for end in ends) or "."
        driver.shift += MINUTE
    return story


def test_a_lease_is_renewed_across_a_restart_and_its_end_repeated(driver, receiver):
    driver.publish("a", 0, "open")
    assert minute_by_minute(driver, receiver, 3) == "FFF"
    driver.restart()
    assert minute_by_minute(driver, receiver, 3) == "FFF"
    driver.publish("a", 1, "resolved")
    assert minute_by_minute(driver, receiver, 8) == "RRRRRR.."


def test_nothing_is_sent_between_renewals(driver, receiver):
    driver.publish("a", 0, "open")
    for _ in range(20):
        driver.step(later=SECOND)
    assert len(receiver.posts) == 1


def test_a_short_incident_fires_for_five_minutes(driver, receiver):
    driver.publish("a", 0, "open")
    driver.publish("a", 1, "resolved")
    assert minute_by_minute(driver, receiver, 6) == "FFFFFR"


def test_neither_a_restart_nor_a_replay_revives_a_resolved_incident(driver, receiver):
    driver.publish("a", 0, "open")
    driver.publish("a", 1, "resolved")
    minute_by_minute(driver, receiver, 6)
    driver.topic += driver.topic[:1]
    driver.restart()
    assert minute_by_minute(driver, receiver, 2) == ".."


def test_an_incident_that_never_resolves_is_let_go(driver, receiver):
    driver.publish("a", 0, "open")
    driver.step()
    driver.shift += 3 * DAY
    assert minute_by_minute(driver, receiver, 8) == "RRRRRR.."


def test_a_backlog_pages_nobody(driver, receiver):
    driver.publish("a", 0, "open", age=DAY)
    assert minute_by_minute(driver, receiver, 2) == ".."
    assert driver.committed == 1
