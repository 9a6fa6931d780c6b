import re
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamdet.alerts.sinks import build_sinks
from streamdet.config.sinks import AlertmanagerConfig, SinksConfig
from streamdet.detect import report
from streamdet.detect.findings import Fit
from streamdet.ingest.limits import MAX_STREAMS
from streamdet.ingest.records import Exporter, Tally
from streamdet.labels import stream_label
from streamdet.service.metrics import Metrics
from streamdet.times import MINUTE, SECOND
from tests.support.monitoring import ROOT, program


def slice_report(stream="default", score=2.5):
    rates = {"bits_per_second": 800, "packets_per_second": 2, "flows_per_second": 1, "total": 5, "counter:10.0.0.1": 5}
    return report.SliceReport(
        stream,
        start=10 * MINUTE,
        length=MINUTE,
        score=score,
        threshold=4.0,
        warm_up=1.0,
        totals=(60, 120, 6000),
        tests=[report.TestScore("network", "residual", score, 4.0)],
        fits={"network": Fit([0.5, 0.25, 0.25], rank=2, drift=[1.0] * 100)},
        observed=rates,
        expected=rates,
        open_incidents={"critical": 1},
    )


@pytest.fixture
def metrics():
    """With something in every metric."""
    metrics = Metrics(build_sinks(SinksConfig(alertmanager=AlertmanagerConfig(urls=("http://127.0.0.1:1",))), "edge"))
    metrics.count_records(Tally({"native": 7}, {"late": 2}, {"marker": 1}, {"192.0.2.1": Exporter(7, None)}))
    metrics.observe_slice(slice_report(), 0.01, now=12 * MINUTE)
    metrics.set_watermarks({"default": 11 * MINUTE})
    metrics.set_checkpoint(0, 5 * SECOND, 1000)
    metrics.set_lag({("flows", 0): 5, ("flows", 1): 6})
    metrics.set_last_records({"flows": SECOND})
    metrics.set_exporters(active=1, silent=0)
    metrics.set_feed_problems({"lag": 0})
    return metrics


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"streamdet_{name}", labels)


def test_promtool_accepts_every_metric(metrics):
    done = subprocess.run([program("promtool"), "check", "metrics"], input=metrics.render(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_values_are_in_base_units_and_counters_add_up(metrics):
    metrics.count_records(Tally({"native": 3}))
    metrics.observe_slice(slice_report(), 0.01, now=12 * MINUTE)
    assert value(metrics, "records_total", format="native") == 10
    assert value(metrics, "records_skipped_total", reason="late") == 2
    assert value(metrics, "traffic_bytes_total", stream="default") == 12_000
    assert value(metrics, "observed_bytes_per_second", stream="default") == 100
    assert value(metrics, "explained_variance_ratio", stream="default", view="network") == 0.75
    assert value(metrics, "watermark_timestamp_seconds", stream="default") == 660
    assert value(metrics, "slice_delay_seconds_sum") == 120


def test_a_slice_without_a_score_shows_none(metrics):
    metrics.observe_slice(slice_report(score=None), 0.01, now=0)
    assert value(metrics, "score", stream="default") is None


def test_what_moved_to_another_worker_is_no_longer_exported(metrics):
    metrics.forget_streams(["default"])
    metrics.forget_checkpoint(0)
    metrics.set_lag({("flows", 1): 6})
    assert not re.search(rb'stream="|partition="0"', metrics.render())


@pytest.mark.parametrize("stream", ["192.0.2.1", "edge/192.0.2.1:3", "ip-192-0-2-1", "2001:db8::1", "::1", "fe80::"])
def test_no_address_is_a_label(metrics, stream):
    metrics.observe_slice(slice_report(stream), 0.01, now=0)
    assert value(metrics, "score", stream=stream_label(stream)) == 2.5
    assert not re.search(rb"192.0.2|10\.0\.0|::", metrics.render())


def test_ordinary_names_are_kept_as_text(metrics):
    metrics.observe_slice(slice_report('Brno "hráz" \\ xe-0/0/1:2'), 0.01, now=0)
    [scores] = [f for f in text_string_to_metric_families(metrics.render().decode()) if f.name == "streamdet_score"]
    assert [sample.labels["stream"] for sample in scores.samples] == ["default", 'Brno "hráz" \\ xe-0/0/1:2']


def test_the_number_of_streams_is_bounded(metrics):
    for number in range(MAX_STREAMS + 10):
        metrics.observe_slice(slice_report(f"s{number}"), 0.01, now=0)
    assert metrics.render().count(b"\nstreamdet_score{") == MAX_STREAMS


def test_the_docs_rules_and_dashboard_name_the_metrics_that_exist(metrics):
    exported = set(re.findall(r"# TYPE (streamdet_\w+)", metrics.render().decode()))

    def named_in(path):
        names = re.findall(r"streamdet_[a-z_]+", (ROOT / path).read_text())
        return {re.sub("_(bucket|sum|count)$", "", name) for name in names}

    assert named_in("docs/metrics.md") == exported
    assert named_in("deploy/prometheus/rules.yml") | named_in("deploy/grafana/dashboards/streamdet.json") <= exported
