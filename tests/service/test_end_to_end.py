"""Recorded traffic through `replay`, Kafka and `run`."""

import base64
import json
import struct
import subprocess
import sys

import numpy as np

from streamdet.simulation.scenario import Attack
from streamdet.times import MINUTE
from tests.support.deployment import detected, messages_of, served, served_through, simulate
from tests.support.kafka import create_topic, produce, topics
from tests.support.worker import Worker, streamdet

RAW_IP = 101


def replayed_and_detected(broker, name, path, *options):
    """The worker is running and idle before the topic exists."""
    topic, expected = f"{name}-in", detected(path, *options)
    with Worker(broker.address, name, [topic], arguments=options) as worker:
        worker.wait_until_ready()
        assert topic not in topics(broker.address)
        streamdet("replay", path, "--brokers", broker.address, "--topic", topic, "--partitions", 4)
        return served_through(worker, broker.address, name, expected), expected


def test_campus_flows_with_attacks(broker, name, shared, tmp_path):
    subprocess.run([sys.executable, shared / "eval/inject.py", tmp_path, "--rate", "2000"], check=True)

    result, expected = replayed_and_detected(broker, name, tmp_path / "flows.binetflow")

    assert result.totals == expected.totals
    assert result.alerts == expected.alerts
    for attack in json.loads((tmp_path / "truth.json").read_text()):
        during = [alert for alert in result.alerts.values() if attack["start"] < alert["time"] <= attack["end"]]
        assert any(alert["status"] != "resolved" and alert["severity"] != "info" for alert in during), attack


def write_capture(path, records):
    """One bare IPv4 packet for each flow."""
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 40, RAW_IP))
        for i in np.flatnonzero(records.src[:, 0] == 0):
            size = max(40, int(records.bytes[i] // records.packets[i]))
            source, target = (int(side[i, 1]) & 0xFFFFFFFF for side in (records.src, records.dst))
            file.write(struct.pack("<IIII", *divmod(int(records.end[i]) // 1000, 1_000_000), 40, size))
            file.write(struct.pack(">BBHIBBHII", 0x45, 0, size, 0, 64, records.proto[i], 0, source, target))
            file.write(struct.pack(">HH8xBB6x", records.src_port[i], records.dst_port[i], 0x50, records.flags[i]))
    return path


def test_packet_headers_from_a_capture(broker, name, tmp_path):
    simulation = simulate()

    result, expected = replayed_and_detected(broker, name, write_capture(tmp_path / "a.pcap", simulation.records()))

    assert result.totals == expected.totals
    assert result.alerts == expected.alerts
    assert ("syn_flood", simulation.truth[0].subjects[0]) in result.incidents()


def test_backbone_count_windows(broker, name, shared):
    result, expected = replayed_and_detected(broker, name, shared / "data/abilene/od.csv")

    assert result.totals == expected.totals
    assert result.alerts == expected.alerts
    assert result.incidents()


def test_a_worm_changes_the_structure_and_its_port_is_named(broker, name):
    simulation = simulate(flows_per_minute=2000, attacks=(Attack("worm", 45 * MINUTE, 10 * MINUTE, 1000),))
    create_topic(broker.address, name, partitions=4)
    produce(broker.address, name, messages_of(simulation))
    [port] = [subject for subject in simulation.truth[0].subjects if subject.startswith("tcp/")]

    def names_it(alert):
        return "structure" in alert["evidence"]["tests"] and port in alert["subject"]["value"] + alert["summary"]

    with Worker(broker.address, name, [name]) as worker:
        worker.wait_for(lambda: len(served(broker.address, name).totals) >= 60, "the last slice")
    assert any(map(names_it, served(broker.address, name).alerts.values()))


def test_twenty_odd_packets_in_a_million_are_shown(broker, name):
    odd = Attack("rare_traffic", 34 * MINUTE, MINUTE, flows_per_minute=20)
    simulation = simulate(duration=36 * MINUTE, flows_per_minute=22_000, attacks=(odd,))
    sender, _ = simulation.truth[0].subjects
    assert len(simulation.records()) > 1_000_000
    create_topic(broker.address, name, partitions=4)
    produce(broker.address, name, messages_of(simulation))

    with Worker(broker.address, name, [name]) as worker:
        worker.wait_for(lambda: len(served(broker.address, name).totals) >= 36, "the last slice")

    rare = [alert for alert in served(broker.address, name).alerts.values() if alert["kind"] == "rare_traffic"]
    assert any(example["src_addr"] == sender for alert in rare for example in alert["evidence"]["examples"])


def test_dumps_of_real_topics_give_their_totals(broker, name, shared):
    totals = json.loads((shared / "formats/totals.json").read_text())
    dumps = {f"{name}-{i}": file for i, file in enumerate(totals) if "kafka-values" in file or "kafka-messages" in file}
    assert len(dumps) == 4
    for topic, file in dumps.items():
        lines = (shared / "formats" / file).read_text().splitlines()
        values = [base64.b64decode(x) if file.endswith(".b64") else json.loads(x)["value"].encode() for x in lines]
        create_topic(broker.address, topic)
        produce(broker.address, topic, values)

    def counted(topic):
        slices = [row for (stream, _), row in served(broker.address, name).totals.items() if stream == topic]
        return [sum(row[column] for row in slices) for column in range(3)]

    expected = {topic: [totals[file][key] for key in ("records", "packets", "bytes")] for topic, file in dumps.items()}
    settings = {"input.stream_by": "topic", "slicing.lateness": "5m"}  # so that all of each long flow is placed
    with Worker(broker.address, name, dumps, settings) as worker:
        worker.wait_for(lambda: {topic: counted(topic) for topic in dumps} == expected, f"the totals {expected}")
        assert worker.metric("streamdet_records_total") == sum(row[0] for row in expected.values())
