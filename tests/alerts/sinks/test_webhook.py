import json
import ssl
import subprocess

import pytest

from streamdet.alerts.sinks.sink import MAX_WAITING
from streamdet.errors import UserError
from streamdet.times import DAY, HOUR, MINUTE, SECOND
from tests.support.broker import free_port
from tests.support.monitoring import Receiver, program


@pytest.fixture
def hook(drive, receiver):
    return drive(webhook={"url": receiver.url})


def received(receiver):
    return [(body["id"], body["sequence"]) for body in receiver.bodies()]


def test_messages_arrive_unchanged_in_order_and_once(hook, receiver):
    hook.publish("a", 0, "open")
    hook.publish("a", 1, "resolved")
    hook.topic += hook.topic  # the detector replays after a crash
    hook.step()
    hook.restart()
    hook.step()
    assert receiver.bodies() == [json.loads(value) for _, value in hook.topic[:2]]
    assert hook.committed == 4


@pytest.mark.parametrize("status", [301, 401, 404, 429, 503])
def test_an_outage_and_a_restart_lose_nothing(hook, receiver, status):
    hook.publish("a", 0, "open")
    hook.step()
    receiver.status = status
    hook.publish("a", 1, "resolved")
    hook.publish("b", 0, "open")
    hook.step()
    assert (hook.committed, hook.sink.waiting) == (1, 2)
    hook.shift += 3 * DAY
    hook.restart()
    receiver.status = 200
    hook.step()
    assert received(receiver) == [("a", 0), ("a", 1), ("b", 0)]


def test_a_receiver_that_hangs_is_given_up_on(drive, receiver, caplog):
    receiver.status = None
    hook = drive(webhook={"url": receiver.url, "timeout": "100ms"})
    hook.publish("a", 0, "open")
    hook.step()
    assert hook.committed == 0
    assert "no answer in time" in caplog.text


def test_retries_back_off_and_log_once(hook, receiver, caplog):
    receiver.status = 503
    hook.publish("a", 0, "open")
    for _ in range(120):
        hook.step(later=SECOND)
    assert 6 <= hook.sink.request_outcomes["failed"] <= 10
    assert len(caplog.records) == 1


def test_an_alert_that_is_refused_does_not_block_the_next(hook, receiver):
    receiver.status = 413
    hook.publish("a", 0, "open")
    hook.step()
    receiver.status = 200
    hook.publish("b", 0, "open")
    hook.step()
    assert received(receiver) == [("b", 0)]
    assert hook.sink.alert_outcomes["rejected"] == 1


def test_a_backlog_pages_only_for_what_still_goes_on(hook, receiver):
    hook.publish("over", 0, "open", age=DAY)
    hook.publish("over", 1, "resolved", age=DAY - HOUR)
    hook.publish("lasting", 0, "open", age=DAY)
    hook.publish("lasting", 1, "update", age=10 * MINUTE)
    hook.step()
    assert received(receiver) == [("lasting", 1)]
    assert hook.sink.alert_outcomes["stale"] == 3


def test_a_late_resolution_reaches_whoever_heard_of_the_incident(hook, receiver):
    hook.publish("a", 0, "open")
    hook.step()
    hook.shift += DAY
    hook.publish("a", 1, "resolved", age=20 * HOUR)
    hook.restart()
    hook.step()
    assert received(receiver) == [("a", 0), ("a", 1)]


def test_a_new_sink_skips_the_topics_past(hook, receiver):
    hook.publish("old", 0, "open")
    hook.shift += DAY
    hook.publish("new", 0, "open")
    hook.restart()
    hook.step()
    assert received(receiver) == [("new", 0)]


def test_an_incident_is_delivered_once_it_is_grave_enough(hook, receiver):
    hook.publish("a", 0, "open", severity="info")
    hook.publish("a", 1, "update", severity="warning")
    hook.step()
    assert received(receiver) == [("a", 1)]


def test_foreign_messages_cost_no_alert(hook, receiver):
    hook.topic += [(hook.now(), value) for value in (None, b"", b"\xff", b"[]", b'{"id": 1}')]
    hook.publish("a", 0, "open", time="yesterday")
    hook.publish("b", 0, "open", time="2027-01-02T10:45:00")
    hook.publish("c", 0, "open")
    hook.step()
    assert received(receiver) == [("c", 0)]
    assert hook.sink.alert_outcomes["unreadable"] == 7


def test_a_long_outage_leaves_the_surplus_in_the_topic(hook, receiver):
    receiver.status = 503
    for number in range(MAX_WAITING + 50):
        hook.publish(str(number), 0, "open")
    hook.step()
    assert (hook.sink.waiting, hook.committed) == (MAX_WAITING, 0)


def test_secrets_come_from_files(drive, receiver, tmp_path):
    (tmp_path / "url").write_text(f"\ufeff{receiver.url}/hook/s3cret\r\n")
    (tmp_path / "token").write_text("Bearer t0ken\n")
    hook = drive(webhook={"url_file": str(tmp_path / "url"), "authorization_file": str(tmp_path / "token")})
    hook.publish("a", 0, "open")
    hook.step()
    [(path, headers, _)] = receiver.posts
    assert (path, headers["Authorization"]) == ("/hook/s3cret", "Bearer t0ken")


def test_a_password_in_the_url_becomes_basic_authentication(drive, receiver):
    hook = drive(webhook={"url": receiver.url.replace("//", "//user:s3cret@")})
    hook.publish("a", 0, "open")
    hook.step()
    assert receiver.posts[0][1]["Authorization"] == "Basic dXNlcjpzM2NyZXQ="


def test_failures_name_their_cause_and_no_secret(drive, receiver, caplog):
    caplog.set_level("DEBUG")
    receiver.status = 403
    for url in (receiver.url, f"http://127.0.0.1:{free_port()}", receiver.url.replace("http", "https")):
        hook = drive(webhook={"url": f"{url}/s3cret", "authorization": "Bearer s3cret"})
        hook.publish("a", 0, "open")
        hook.step()
    assert all(cause in caplog.text for cause in ("status 403", "Connection refused", "TLS"))
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(
    "settings",
    [
        {"webhook": {"url": "example.org/s3cret"}},
        {"webhook": {"url": "http://127.0.0.1:s3cret/"}},
        {"webhook": {"url": "http://127.0.0.1", "authorization": "s3cret\nX-Other: 1"}},
        {"webhook": {"url": "http://user:s3cret@127.0.0.1", "authorization": "Bearer s3cret"}},
        {"webhook": {"url": "http://127.0.0.1/s3cret", "url_file": "url"}},
        {"webhook": {"url": "http://127.0.0.1/s3cret", "ca_file": "absent"}},
        {"webhook": {"url_file": "absent"}},
        {"alertmanager": {"urls": ["http://user:s3cret@127.0.0.1"]}},
        {"alertmanager": {"urls": ["alertmanager:9093"]}},
    ],
)
def test_bad_settings_are_refused_at_the_start(drive, settings):
    with pytest.raises(UserError) as refusal:
        drive(**settings)
    assert "s3cret" not in str(refusal.value)


def test_an_empty_secret_file_is_refused(drive, tmp_path):
    (tmp_path / "token").write_text("\n")
    with pytest.raises(UserError, match="empty"):
        drive(webhook={"url": "http://127.0.0.1", "authorization_file": str(tmp_path / "token")})


def test_certificates_are_checked(drive, tmp_path, caplog):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Receiver(tls) as receiver:
        for incident, trust in (("untrusted", {}), ("trusted", {"ca_file": str(certificate)})):
            hook = drive(webhook={"url": receiver.url, **trust})
            hook.publish(incident, 0, "open")
            hook.step()
    assert received(receiver) == [("trusted", 0)]
    assert "certificate is not trusted" in caplog.text
