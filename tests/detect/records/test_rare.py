import json

import numpy as np
import pytest

from streamdet.alerts.message import Subject
from streamdet.config import Config, DetectionConfig
from streamdet.detect.records import RecordsView
from streamdet.detect.records.space import neighbours
from streamdet.ingest.records import ROLE_PACKET, Records
from streamdet.network import UDP
from streamdet.slicing.shapes import unpack_shapes
from streamdet.times import MINUTE, Duration
from tests.support.flows import flows
from tests.support.slices import (
    TRAINED,
    added,
    context,
    findings_of,
    odd_packets,
    slice_with,
    start_of,
    summary_of,
    trained_view,
)


def packets(minute, count):
    """Web and DNS packets between 200 clients and a few servers."""
    rng = np.random.default_rng(minute)
    dns, reply, full = (rng.random(count) < share for share in (0.1, 0.5, 0.6))
    records = flows(rng.uniform(0, 59, count), origin=start_of(minute), packets=1, role=ROLE_PACKET)
    client, server = records.src.copy(), records.dst.copy()
    client[:, 1] += rng.integers(0, 200, count, np.uint64)
    server[:, 1] += rng.integers(0, 20, count, np.uint64)
    service, ephemeral = np.where(dns, 53, rng.choice([80, 443], count)), rng.integers(32768, 61000, count)
    records.src[:], records.dst[:] = np.where(reply[:, None], [server, client], [client, server])
    records.src_port[:], records.dst_port[:] = np.where(reply, [service, ephemeral], [ephemeral, service])
    records.proto[dns] = UDP
    records.flags[:] = np.where(dns, 0, rng.choice([16, 24, 17], count, p=[0.6, 0.35, 0.05]))
    records.bytes[:] = np.where(dns, rng.integers(60, 200, count), np.where(full, 1500, rng.integers(52, 1500, count)))
    return records


def test_twenty_odd_packets_in_a_slice_of_a_million_are_shown():
    view = RecordsView()
    for minute in range(30):
        assert not findings_of(view.step(summary_of(packets(minute, 5000), start_of(minute)), context()))
    records = Records.concatenate([packets(30, 1_000_000), odd_packets(30, role=ROLE_PACKET)])
    verdict = view.step(summary_of(records, start_of(30)), context())

    (finding,) = findings_of(verdict, "error_variance")
    assert (finding.kind, finding.severity) == ("rare_traffic", "warning")
    assert finding.summary == (
        "20 packets from 203.0.113.9 to 10.0.0.5 are unlike the other 1,000,000: tcp/443, PSH+FIN+URG, 60 bytes"
    )
    assert {example["src_addr"] for example in finding.evidence["examples"]} == {"203.0.113.9"}
    assert finding.evidence["capture_filter"] == "src host 203.0.113.9 and dst host 10.0.0.5 and tcp port 443"
    assert json.loads(json.dumps(finding.evidence)) == finding.evidence


def test_a_finding_marks_exactly_its_own_records():
    summary = slice_with(TRAINED, odd_packets(TRAINED))
    (finding,) = findings_of(trained_view().step(summary, context()), "error_variance")
    assert np.array_equal(finding.traffic, summary.sample.records.flags == 41)
    assert [finding.subject, *finding.parties] == [
        Subject("host", "203.0.113.9"),
        Subject("host", "10.0.0.5"),
        Subject("port", "tcp/443"),
    ]


def test_records_between_the_clusters_are_found_by_k_means_alone():
    """Queries are small and answers on other ports are large, so a large query lies in the fitted subspace."""
    queries = odd_packets(TRAINED, proto=UDP, dst_port=53, flags=0, bytes=1400)
    findings = findings_of(trained_view().step(slice_with(TRAINED, queries), context()))
    assert [(finding.test, finding.subject.value) for finding in findings] == [("cluster", "203.0.113.9")]


def test_odd_records_of_many_shapes_add_up():
    scattered = odd_packets(TRAINED, dst_port=np.arange(700, 720), bytes=np.geomspace(40, 1500, 20))
    (finding,) = findings_of(trained_view().step(slice_with(TRAINED, scattered), context()), "error_variance")
    assert finding.evidence["records"] >= 15
    assert "on various ports" in finding.summary


def test_a_trickle_adds_up_over_slices():
    view = trained_view()
    minutes = range(TRAINED, TRAINED + 8)
    found = [bool(findings_of(view.step(slice_with(m, odd_packets(m, 2)), context()))) for m in minutes]
    assert (found[0], found[-1]) == (False, True)


def test_two_unrelated_oddities_are_two_findings():
    tunnel = added(TRAINED, 20, src="198.51.100.1", proto=47, src_port=0, dst_port=0, flags=0, bytes=300)
    verdict = trained_view().step(slice_with(TRAINED, odd_packets(TRAINED), tunnel), context())
    assert {f.subject.value for f in findings_of(verdict, "error_variance")} == {"203.0.113.9", "198.51.100.1"}


def test_odd_traffic_is_not_learned_until_it_has_lasted():
    view, settings = trained_view(), context(Config(detection=DetectionConfig(accept_after=Duration(45 * MINUTE))))
    minutes = range(TRAINED, TRAINED + 60)
    found = [bool(findings_of(view.step(slice_with(m, odd_packets(m)), settings))) for m in minutes]
    assert found[:45] == [True] * 45
    assert not any(found[47:])


def test_odd_traffic_that_keeps_coming_back_becomes_familiar():
    view, found = trained_view(), []
    for minute in range(TRAINED, TRAINED + 100):
        due = minute % 20 == 0
        findings = findings_of(view.step(slice_with(minute, *[odd_packets(minute)] * due), context()))
        found += [{finding.severity for finding in findings}] * due
    assert found == [{"warning"}, {"info"}, set(), set(), set()]


@pytest.mark.parametrize("measure", ["packet_size", "packets", "duration"])
def test_neighbours_are_the_next_buckets_of_the_same_traffic(measure):
    (key,) = summary_of(flows(1, duration=1, origin=0), 0).shapes.key
    own, near = unpack_shapes(np.array([key])), unpack_shapes(neighbours(np.array([key]))[0])
    lower, middle, higher = np.unique(getattr(near, measure))
    assert middle == getattr(own, measure)[0]
    assert higher / 4.01 <= middle <= 4.01 * lower
    assert (set(near.port), set(near.flags), set(near.traffic_class)) == ({443}, {27}, set(own.traffic_class))
