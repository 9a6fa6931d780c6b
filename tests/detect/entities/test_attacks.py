import struct
import subprocess

import numpy as np
import pytest

from streamdet.ingest.records import ROLE_PACKET
from streamdet.network import IPV4_MAPPED, SYN
from streamdet.simulation import KINDS, OWN_NETWORKS, Attack
from streamdet.times import HOUR, MINUTE, rfc3339
from tests.support.detection import background, incidents_of, named, reports_of
from tests.support.flows import T0, flows

NAMEABLE = [kind for kind in KINDS if kind != "rare_traffic"]


@pytest.fixture(scope="module")
def ordinary():
    return background(70).records()


def syns(seconds, src, dst, dst_port=445, **columns):
    return flows(seconds, src, dst, dst_port=dst_port, flags=SYN, packets=1, bytes=60, **columns)


def spoofed(seconds, victim):
    records = syns(seconds, "0.0.0.0", victim, 443)
    records.src[:, 1] = IPV4_MAPPED + np.random.default_rng(0).integers(11 << 24, 99 << 24, len(records))
    return records


def scan(seconds, scanner="203.0.113.9"):
    return syns(seconds, scanner, [f"10.9.{n // 250 % 250}.{n % 250 + 1}" for n in range(len(seconds))])


def minutes(first, last, per_minute):
    return np.arange(60 * first, 60 * last, 60 / per_minute)


@pytest.fixture(scope="module", params=[False, True], ids=["one-way", "two-way"])
def tour(request):
    attacks = [Attack(kind, (35 + 12 * n) * MINUTE, flows_per_minute=150) for n, kind in enumerate(NAMEABLE)]
    simulation = background(40 + 12 * len(attacks), attacks, flows_per_minute=1500, two_way=request.param)
    return simulation.truth, reports_of(simulation.records())


def test_each_attack_is_one_incident_with_its_kind_and_subject(tour):
    truth, reports = tour
    assert [kind for kind, _ in named(reports)] == [attack.kind for attack in truth]
    assert all(subject in attack.subjects[:2] for (_, subject), attack in zip(named(reports), truth, strict=True))
    for messages in incidents_of(reports):
        assert [message.sequence for message in messages] == list(range(len(messages)))
        assert (messages[0].status, messages[-1].status) == ("open", "resolved")
        assert len(messages) <= 5


def test_a_warning_opens_only_above_the_threshold(tour):
    opening = [report for report in tour[1] if any(alert.status == "open" for alert in report.alerts)]
    assert opening
    assert all(report.score > report.threshold for report in opening)


def test_capture_filters_compile(tour):
    empty_capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    for messages in incidents_of(tour[1]):
        command = ["tcpdump", "-d", "-r", "-", messages[-1].evidence["capture_filter"]]
        subprocess.run(command, input=empty_capture, check=True, capture_output=True)


def test_the_evidence_has_true_rates_peers_ports_and_a_filter(ordinary):
    reports = reports_of(
        ordinary, spoofed(minutes(40, 45, 600), "10.9.0.1"), settings={"detection.own_networks": OWN_NETWORKS}
    )
    ((opened, *_),) = incidents_of(reports)
    evidence = opened.evidence
    assert evidence["observed"] == pytest.approx(
        {"bits_per_second": 4800, "packets_per_second": 10, "flows_per_second": 10}, rel=0.01
    )
    assert evidence["expected"]["flows_per_second"] == 0
    assert evidence["top_ports"] == [{"port": "tcp/443", "share": 1}]
    assert evidence["capture_filter"].startswith("dst host 10.9.0.1 and tcp dst port 443")
    assert evidence["examples"][0]["dst_addr"] == "10.9.0.1"
    assert opened.summary.startswith("10.9.0.1 receives 10 flows/s of unfinished TCP handshakes on tcp/443 from 60")


def test_direction_follows_the_declared_networks(ordinary):
    settings = {"detection.own_networks": ["10.0.0.0/8"]}
    reports = reports_of(
        ordinary, scan(minutes(40, 45, 100)), scan(minutes(55, 60, 100), "10.8.0.1"), settings=settings
    )
    assert [messages[0].evidence["direction"] for messages in incidents_of(reports)] == ["inbound", "internal"]


def test_two_floods_at_once_on_one_port_and_prefix_stay_two(ordinary):
    reports = reports_of(ordinary, spoofed(minutes(40, 45, 900), "10.9.0.1"), spoofed(minutes(40, 45, 200), "10.9.0.2"))
    assert named(reports) == [("syn_flood", "10.9.0.1"), ("syn_flood", "10.9.0.2")]


def test_a_spoofed_flood_past_the_caps_hides_no_second_attack(ordinary):
    caps = {"slicing.max_entities": 2000, "slicing.max_examples": 2000}
    reports = reports_of(
        ordinary, spoofed(minutes(40, 48, 40_000), "10.9.0.1"), scan(minutes(43, 48, 60)), settings=caps
    )
    assert named(reports) == [("syn_flood", "10.9.0.1"), ("host_scan", "203.0.113.9")]
    assert incidents_of(reports)[0][0].severity == "critical"


def test_light_servers_that_fall_under_the_cap_are_no_outage():
    busy = background(60, flows_per_minute=40_000, hosts=6000).records()
    assert named(reports_of(busy, settings={"slicing.max_entities": 4000})) == []


def test_two_scanners_of_the_same_targets_stay_two(ordinary):
    def sweep(scanner, port):
        seconds = minutes(40, 48, 1200)
        return syns(seconds, scanner, [f"10.9.0.{n % 30 + 1}" for n in range(len(seconds))], port)

    reports = reports_of(ordinary, sweep("203.0.113.9", 445), sweep("198.51.100.3", 23))
    assert sorted(named(reports)) == [("host_scan", "198.51.100.3"), ("host_scan", "203.0.113.9")]


def test_a_slow_scan_is_found_by_accumulation(ordinary):
    (messages,) = incidents_of(reports_of(ordinary, scan(minutes(40, 65, 15))))
    first = next(message for message in messages if message.kind == "host_scan")
    assert first.subject.value == "203.0.113.9"
    assert first.evidence["trigger"]["basis"] != "burst"


def test_pulses_are_one_incident(ordinary):
    pulses = np.concatenate([minutes(start, start + 0.5, 120) for start in range(35, 68, 2)])
    assert named(reports_of(ordinary, spoofed(pulses, "10.9.0.1"))) == [("syn_flood", "10.9.0.1")]


def test_a_host_that_has_always_misbehaved_stands_out_from_its_peers():
    reports = reports_of(background(45, flows_per_minute=3000).records(), scan(minutes(0, 45, 80), "10.0.0.251"))
    ((opened, *_),) = incidents_of(reports)
    assert (opened.subject.value, opened.evidence["trigger"]["basis"]) == ("10.0.0.251", "peers")


@pytest.mark.parametrize("left", [0.15, 0.03])
def test_a_loss_of_most_traffic_is_an_outage_at_once(left):
    records = background(85, flows_per_minute=1500).records()
    kept = (records.end < T0 + 77 * MINUTE) | (np.random.default_rng(1).random(len(records)) < left)
    ((opened, *_),) = incidents_of(reports_of(records.take(kept)))
    assert (opened.kind, opened.started) == ("outage", rfc3339(T0 + 77 * MINUTE))


def test_ipv6_packet_headers(ordinary):
    targets = [f"2001:db8:7:{n % 50:x}::{n:x}" for n in range(500)]
    probes = syns(minutes(40, 45, 100), "2001:db8:bad::1", targets, role=ROLE_PACKET)
    assert named(reports_of(ordinary, probes)) == [("host_scan", "2001:db8:bad::1")]


def test_a_22_hour_flow_of_modest_rate_is_no_flood(ordinary):
    stream = flows(
        50 * 60,
        "203.0.113.5",
        "10.0.0.9",
        22 * 3600,
        src_port=8000,
        dst_port=50000,
        packets=900_000,
        bytes=1_267_200_000,
    )
    assert incidents_of(reports_of(ordinary, stream), ("info", "warning", "critical")) == []


def test_an_ongoing_attack_is_not_learned_until_the_stated_time():
    records = background(130).records(), scan(minutes(35, 130, 100))
    (unlearned,) = incidents_of(reports_of(*records))
    assert [message.status for message in unlearned][-1] == "update"
    (accepted,) = incidents_of(reports_of(*records, settings={"detection.accept_after": "30m"}))
    assert accepted[-1].status == "resolved"
    assert "taken as normal" in accepted[-1].summary


def test_a_nightly_job_becomes_normal_at_its_hour_only():
    def upload(hour):
        return flows(minutes(60 * hour, 60 * hour + 30, 40), "10.0.0.7", "203.0.113.7", packets=900, bytes=1_000_000)

    days = background(5 * 24 * 60, flows_per_minute=20, hosts=40, step=6 * HOUR).records()
    jobs = [upload(24 * day + 12) for day in range(4)]
    started = [
        m[0].started[8:13]
        for m in incidents_of(reports_of(days, *jobs, upload(24 * 4 + 2), settings={"slicing.slice": "10m"}))
        if m[-1].kind != "feed"
    ]
    assert started[0] == "15T10"
    assert started[-1] == "19T00"
    assert "18T10" not in started


@pytest.mark.parametrize(
    ("setting", "value", "expected"),
    [
        ("min_flows_per_second", 5, ["syn_flood"]),
        ("direction", "drop", ["outage"]),
        ("direction", "rise", ["host_scan", "syn_flood"]),
    ],
)
def test_minimum_sizes_and_direction(setting, value, expected):
    ordinary = background(65, [Attack("outage", 55 * MINUTE)], flows_per_minute=1500).records()
    attacks = scan(minutes(32, 37, 100)), spoofed(minutes(44, 49, 600), "10.9.0.1")
    assert [
        kind for kind, _ in named(reports_of(ordinary, *attacks, settings={f"detection.{setting}": value}))
    ] == expected


class TestSilences:
    @pytest.fixture
    def attacks(self, ordinary):
        return ordinary, scan(minutes(35, 70, 100)), spoofed(minutes(45, 50, 600), "10.7.0.1")

    @pytest.mark.parametrize(
        "condition", [{"prefix": "203.0.113.0/24"}, {"port": "tcp/445"}, {"port": 445}, {"kind": "host_scan"}]
    )
    def test_only_what_matches_is_silent(self, attacks, condition):
        assert named(reports_of(*attacks, rules={"silence": [condition]})) == [("syn_flood", "10.7.0.1")]

    @pytest.mark.parametrize(("learn", "alerts_afterwards"), [(True, False), (False, True)])
    def test_not_alerting_is_separate_from_not_learning(self, attacks, learn, alerts_afterwards):
        silence = {"prefix": "203.0.113.9", "expires": "2023-11-14T23:14:00Z", "learn": learn}  # at minute 60
        scans = [
            m[0] for m in incidents_of(reports_of(*attacks, rules={"silence": [silence]})) if m[0].kind == "host_scan"
        ]
        assert [alert.started for alert in scans] == ["2023-11-14T23:14:00Z"] * alerts_afterwards
