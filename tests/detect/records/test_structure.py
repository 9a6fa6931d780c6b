import copy
import json
import lzma
from itertools import islice

import numpy as np
import pytest

from streamdet.alerts.message import Subject
from streamdet.config import Config, DetectionConfig, RecordsViewConfig
from streamdet.detect.records import RecordsView
from streamdet.ingest.files import read_in_order
from streamdet.ingest.records import Records
from streamdet.network import UDP
from streamdet.times import MINUTE, Duration
from tests.support.flows import flows
from tests.support.slices import (
    TRAINED,
    added,
    context,
    findings_of,
    ordinary,
    slice_with,
    start_of,
    summary_of,
    trained_view,
    worm,
)


def changes(view, summary, settings=None):
    return findings_of(view.step(summary, settings or context()), "structure")


@pytest.mark.parametrize("port", [135, 5555])
def test_a_worm_is_a_new_component_that_names_its_port(port):
    summary = slice_with(TRAINED, worm(TRAINED, port))
    (finding,) = changes(trained_view(), summary)

    assert (finding.kind, finding.subject) == ("structural_change", Subject("port", f"tcp/{port}"))
    assert f"120 flows from 12 hosts (tcp/{port}, SYN only, 60 bytes)" in finding.summary
    assert np.array_equal(finding.traffic, summary.sample.service_port == port)
    components = finding.evidence["components"]
    appeared = components["appeared"][0]
    assert appeared["consists_of"] == f"tcp/{port}, SYN only, 60 bytes"
    assert components["against_reference"]["pairing"][appeared["component"]] == -1
    assert components["vanished"] == []
    for earlier in components["against_reference"], components["against_last_slice"]:
        assert earlier["angles_degrees"][appeared["component"]] > 30
        assert earlier["angles_degrees"][0] < 15
    assert json.loads(json.dumps(finding.evidence)) == finding.evidence


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernel_model_finds_the_worm_too(kernel):
    view, settings = RecordsView(), context(Config(records_view=RecordsViewConfig(kernel=kernel)))
    assert not any(changes(view, slice_with(minute), settings) for minute in range(TRAINED))
    (finding,) = changes(view, slice_with(TRAINED, worm(TRAINED, count=300, hosts=30)), settings)
    assert view.normal.model.manifold.space.kernel.name == kernel
    assert finding.subject.value == "tcp/5555"


def test_a_change_is_a_warning_from_its_second_slice():
    view = trained_view()
    severities = [changes(view, slice_with(m, worm(m)))[0].severity for m in range(TRAINED, TRAINED + 3)]
    assert severities == ["info", "warning", "warning"]


@pytest.mark.parametrize(("hours_later", "severity"), [(24, "info"), (7 * 24 - 0.5, "info"), (30, "warning")])
def test_a_change_that_returns_at_the_same_hour_is_a_scheduled_job(hours_later, severity):
    view, found = trained_view(), []
    for step in range(6):
        minute = TRAINED + step
        summary = slice_with(minute, *[worm(minute)] * (step not in (2, 3)))
        summary.start += int(hours_later * 60) * MINUTE * (step > 2)
        found += changes(view, summary)
    assert [finding.severity for finding in found] == ["info", "warning", "info", severity]


def test_one_busy_host_does_not_steer_the_fit():
    rng = np.random.default_rng(0)
    busy = added(TRAINED, 20_000, packets=rng.integers(1, 500, 20_000), duration=rng.exponential(3, 20_000))
    busy.bytes[:] = busy.packets * rng.integers(60, 1500, 20_000)
    assert not changes(trained_view(), slice_with(TRAINED, busy))


def test_a_change_of_correlation_at_unchanged_volumes():
    """Two services swap their record sizes: every total, port count and size is as before."""

    def records(minute, swapped):
        rng = np.random.default_rng(minute)
        port, large = rng.choice([80, 443], 2000), rng.random(2000) < 0.03
        large ^= (port == 443) != swapped
        sources = [f"10.0.0.{host}" for host in rng.integers(1, 200, 2000)]
        size = np.where(large, 1200, 100) * rng.uniform(0.8, 1.2, 2000)
        return summary_of(added(minute, 2000, src=sources, dst_port=port, bytes=size), start_of(minute))

    view = RecordsView()
    assert not any(findings_of(view.step(records(minute, False), context())) for minute in range(TRAINED))
    assert [finding.test for finding in findings_of(view.step(records(TRAINED, True), context()))] == ["structure"]


def test_a_service_that_vanishes_is_named():
    records = ordinary(TRAINED)
    dns = (records.proto == UDP) & ((records.src_port == 53) | (records.dst_port == 53))
    (finding,) = changes(trained_view(), summary_of(records.take(~dns), start_of(TRAINED)))
    assert (finding.subject.value, finding.rise, finding.severity) == ("udp/53", False, "info")
    assert any("udp/53" in gone["consists_of"] for gone in finding.evidence["components"]["vanished"])


def test_a_flood_is_not_mistaken_for_the_loss_of_everything_else():
    (finding,) = changes(trained_view(), slice_with(TRAINED, worm(TRAINED, 443, count=50_000, hosts=250)))
    assert (finding.subject.value, finding.rise) == ("tcp/443", True)


def test_a_change_is_not_learned_until_it_has_lasted():
    view, settings = trained_view(), context(Config(detection=DetectionConfig(accept_after=Duration(45 * MINUTE))))
    found = [bool(findings_of(view.step(slice_with(m, worm(m)), settings))) for m in range(TRAINED, TRAINED + 70)]
    assert found[:45] == [True] * 45
    assert not any(found[47:])


def test_a_worm_that_has_ended_leaves_no_trace():
    view = trained_view()
    for minute in range(TRAINED, TRAINED + 10):
        assert changes(view, slice_with(minute, worm(minute)))
    assert not any(changes(view, slice_with(minute)) for minute in range(TRAINED + 10, TRAINED + 50))
    assert changes(view, slice_with(TRAINED + 50, worm(TRAINED + 50)))


def test_a_worm_of_three_percent_of_a_real_campus(shared, tmp_path):
    with lzma.open(shared / "data/ctu13-s06/capture20110816.binetflow.xz") as capture:
        (tmp_path / "campus.binetflow").write_bytes(b"".join(islice(capture, 200_000)))
    pieces = read_in_order([tmp_path / "campus.binetflow"], Config().input, lambda *_: None)
    records = Records.concatenate([batch.rows for piece in pieces for batch in piece.batches])
    starts = (records.end.min() // MINUTE + np.arange(43)) * MINUTE
    *before, last = (records.take(records.end // MINUTE == start // MINUTE) for start in starts)
    view = RecordsView()
    assert not any(changes(view, summary_of(rows, int(start))) for rows, start in zip(before, starts, strict=False))

    start, count = int(starts[-1]), len(last) * 3 // 100
    probes = worm(0, 445, count)
    probes.start[:] = probes.end[:] = flows(np.linspace(1, 59, count), origin=start).end
    assert not changes(copy.deepcopy(view), summary_of(last, start))
    (finding,) = changes(view, summary_of(Records.concatenate([last, probes]), start))
    assert finding.subject.value == "tcp/445"
