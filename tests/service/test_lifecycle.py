"""Starting, stopping, state, rules and bad input, as an operator meets them."""

import json
import socket
import time

import pytest

from streamdet.service.kafka.chunks import _HEADER, _MAGIC
from streamdet.simulation.scenario import MONDAY_MORNING
from streamdet.times import MINUTE, SECOND
from tests.support.deployment import served, served_through, write_lines
from tests.support.kafka import consume, create_topic, produce
from tests.support.worker import Worker, published, streamdet


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def split_at(values, minute):
    index = next(
        i for i, v in enumerate(values) if float(json.loads(v)["time"]) * SECOND > MONDAY_MORNING + minute * MINUTE
    )
    return values[:index], values[index:]


def test_an_unreachable_broker_is_named_and_tried_less_and_less_often(closed_port, name, hour, tmp_path):
    with Worker(closed_port, name) as worker:
        worker.wait_for(lambda: "trying again in 2 s" in worker.log())

        assert f"cannot reach Kafka at {closed_port} (connection refused); trying again in 0.5 s" in worker.log()
        assert (worker.request("/healthz")[0], worker.request("/readyz")[0]) == (200, 503)
        taken = streamdet("run", "--brokers", closed_port, "--listen", worker.listen, check=False)
        assert (taken.returncode, taken.stderr.count("\n")) == (1, 1)
        assert f"cannot listen on {worker.listen}" in taken.stderr
        assert worker.stop() == 0

    failed = streamdet("replay", write_lines(tmp_path / "a.ndjson", hour[:9]), "--brokers", closed_port, check=False)
    assert failed.returncode == 1
    assert failed.stderr == f"streamdet: cannot reach Kafka at {closed_port} (connection refused)\n"


def test_an_open_incident_resolves_after_a_restart(broker, name, hour, hour_detected):
    before, after = split_at(hour, 40)
    create_topic(broker.address, name, partitions=2)
    produce(broker.address, name, before)
    with Worker(broker.address, name, [name], {"kafka.idle_after": "1d"}) as worker:
        worker.wait_for(lambda: served(broker.address, name).incidents(), "the flood")
        assert worker.stop() == 0
        assert "Traceback" not in worker.log()
        assert worker.files() == []

    produce(broker.address, name, after)
    with Worker(broker.address, name, [name]) as worker:
        result = served_through(worker, broker.address, name, hour_detected)

    assert result == hour_detected
    assert ("syn_flood", "resolved") in {(alert["kind"], alert["status"]) for alert in result.alerts.values()}
    messages = consume(broker.address, f"{name}.alerts")
    assert [message.key.decode() for message in messages] == [json.loads(message.value)["id"] for message in messages]
    assert len(messages) == len(result.alerts)  # a clean stop repeats nothing


def test_the_service_starts_from_what_detect_learned(broker, name, hour, hour_detected, tmp_path):
    before, after = split_at(hour, 32)
    streamdet("detect", write_lines(tmp_path / "old.ndjson", before), "--state", tmp_path / "state")
    create_topic(broker.address, name)
    produce(broker.address, name, after)

    with Worker(broker.address, name, [name], arguments=["--state", tmp_path / "state"]) as worker:
        assert served_through(worker, broker.address, name, hour_detected).incidents() == hour_detected.incidents()


@pytest.mark.parametrize(
    ("content", "advice"),
    [(b"streamdet\x00\x63\0\0\0\0", "format 99"), (b"streamdet\x00\x01\0\0\0\0junk", "damaged")],
    ids=["newer", "damaged"],
)
def test_a_checkpoint_that_cannot_be_read_is_refused_and_kept(broker, name, content, advice):
    topic, checkpoint = f"{name}.checkpoints", _HEADER.pack(_MAGIC, bytes(16), 0, 1) + content
    create_topic(broker.address, topic)
    produce(broker.address, topic, [checkpoint])

    with Worker(broker.address, name, [name], {"kafka.detector_partitions": 1}) as worker:
        assert worker.process.wait(300) == 1
        assert advice in worker.log().splitlines()[-1]
        assert "Traceback" not in worker.log()
    assert [message.value for message in consume(broker.address, topic)] == [checkpoint]


def test_rules_are_reloaded_and_a_broken_edit_keeps_them(broker, name, hour, hour_detected, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text("")
    create_topic(broker.address, name)
    with Worker(broker.address, name, [name], {"detection.rules_file": rules}) as worker:
        worker.wait_until_ready()
        rules.write_text('[[silence]]\nkind = "syn_flood"\n')
        worker.wait_for(lambda: "1 silences" in worker.log())
        broken = tmp_path / "broken.toml"
        broken.write_text("[[silence]\n")
        broken.replace(rules)
        worker.wait_for(lambda: "the earlier rules stay in force" in worker.log())
        produce(broker.address, name, hour)

        kinds = {kind for kind, _ in served_through(worker, broker.address, name, hour_detected).incidents()}
    assert "port_scan" in kinds
    assert "syn_flood" not in kinds


def test_a_bad_message_is_a_dead_letter_and_costs_no_other(broker, name, hour, hour_detected):
    bad = [b'{"time": "soon", "src_addr": "192.0.2.1", "dst_addr": "192.0.2.2"}', b"\xff\xfe" * 400_000, hour[0][:-9]]
    create_topic(broker.address, name)
    produce(broker.address, name, [*hour[:100], *bad, *hour[100:]])

    with Worker(broker.address, name, [name]) as worker:
        assert served_through(worker, broker.address, name, hour_detected) == hour_detected
        assert worker.metric("streamdet_dead_letters_total") == worker.metric("streamdet_records_skipped_total") == 3

    letters = published(broker.address, f"{name}.dead-letters")
    assert [(letter["topic"], letter["offset"]) for letter in letters] == [(name, 100), (name, 101), (name, 102)]
    assert all(letter["reason"] for letter in letters)
    assert letters[0]["message"] == bad[0].decode()


def test_silence_and_garbage_on_a_live_feed_are_incidents(broker, name):
    def feed_alerts():
        alerts = [alert for alert in published(broker.address, f"{name}.alerts") if alert["kind"] == "feed"]
        return {(alert["evidence"]["problem"], alert["status"]) for alert in alerts}

    def sending(values, condition):
        produce(broker.address, name, values)
        return condition()

    record = json.dumps({"time": time.time(), "src_addr": "192.0.2.1", "dst_addr": "192.0.2.2"}).encode()
    create_topic(broker.address, name)
    produce(broker.address, name, [record])
    settings = {"kafka.feed_timeout": "3s", "slicing.slice": "1s", "slicing.lateness": "1s"}
    with Worker(broker.address, name, [name], settings) as worker:
        worker.wait_for(lambda: ("silent_topic", "open") in feed_alerts())
        assert worker.metric("streamdet_feed_problems", problem="silent_topic") == 1
        assert worker.request("/healthz")[0] == 200
        assert not served(broker.address, name).totals  # a live feed's slice waits for more

        worker.wait_for(lambda: sending([b"{garbage"] * 20, lambda: worker.request("/healthz")[0] == 503))
        worker.wait_for(lambda: {("silent_topic", "resolved"), ("unreadable", "open")} <= feed_alerts())
        worker.wait_for(lambda: sending([record], lambda: worker.request("/healthz")[0] == 200))
