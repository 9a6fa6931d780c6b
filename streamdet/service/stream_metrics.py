"""The metrics of each stream, worked out at scrape time from its latest slice."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import get_args

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from streamdet.alerts.message import Severity, Status
from streamdet.detect.report import SliceReport
from streamdet.ingest.limits import MAX_STREAMS
from streamdet.labels import stream_label
from streamdet.times import SECOND

MAX_COMPONENTS = 8

# A report's key: the metric's ending, the factor to its unit, and what it measures.
_QUANTITIES = {
    "bits_per_second": ("bytes_per_second", 1 / 8, "byte rate"),
    "packets_per_second": ("packets_per_second", 1, "packet rate"),
    "flows_per_second": ("flows_per_second", 1, "flow rate"),
    "total": ("window_volume", 1, "sum of a count window's counters"),
}
_MEANINGS = {
    "slices_total": "Slices closed.",
    "traffic_flows_total": "Flows in closed slices.",
    "traffic_packets_total": "Packets in closed slices, with sampling applied.",
    "traffic_bytes_total": "Bytes in closed slices, with sampling applied.",
    "alerts_total": "Alert messages that the detector raised.",
    "open_incidents": "Incidents that the detector holds open.",
    "score": "The latest slice's score; larger is stranger.",
    "threshold": "The score above which a warning opens.",
    "test_score": "One test's score of the latest slice.",
    "test_threshold": "One test's threshold.",
    "model_rank": "Components that the model keeps.",
    "explained_variance_ratio": "The share of the variance in the kept components.",
    "component_drift_degrees": "The angle between a component and its earlier match.",
    "warm_up_ratio": "Progress of the warm-up; slices are scored from 1 on.",
    "slice_end_timestamp_seconds": "The end of the latest slice, in event time.",
    "watermark_timestamp_seconds": "The event time up to which the input is complete.",
    **{f"observed_{ending}": f"The {what} in the latest slice." for ending, _, what in _QUANTITIES.values()},
    **{f"expected_{ending}": f"The {what} forecast for the latest slice." for ending, _, what in _QUANTITIES.values()},
}

_Sample = tuple[str, dict[str, str], float | None]  # name, labels and value; None is left out


@dataclass
class _Stream:
    latest: SliceReport | None = None
    watermark: int | None = None
    totals: tuple[int, ...] = (0, 0, 0)
    slices: Counter[str] = field(default_factory=Counter)
    alerts: Counter[tuple[str, str]] = field(default_factory=Counter)


class StreamMetrics(Collector):
    def __init__(self) -> None:
        self._streams: dict[str, _Stream] = {}

    def observe(self, report: SliceReport) -> None:
        stream = self._stream(report.stream)
        stream.latest = report
        stream.totals = tuple(total + int(more) for total, more in zip(stream.totals, report.totals, strict=True))
        stream.slices["missing" if report.missing else "warm_up" if report.score is None else "scored"] += 1
        stream.alerts.update((alert.status, alert.severity) for alert in report.alerts)

    def set_watermarks(self, watermarks: Mapping[str, int]) -> None:
        for name, watermark in watermarks.items():
            self._stream(name).watermark = watermark

    def forget(self, streams: Iterable[str]) -> None:
        for name in streams:
            self._streams.pop(name, None)

    def collect(self) -> Iterable[Metric]:
        families = {
            name: Metric(
                f"streamdet_{name.removesuffix('_total')}", meaning, "counter" if name.endswith("_total") else "gauge"
            )
            for name, meaning in _MEANINGS.items()
        }
        for stream_name, stream in list(self._streams.items()):
            common = {"stream": stream_label(stream_name)}
            for name, labels, value in _samples(stream):
                if value is not None:
                    families[name].add_sample(f"streamdet_{name}", common | labels, value)
        return families.values()

    def _stream(self, name: str) -> _Stream:
        """Names come from the data and must not flood Prometheus, so past the limit this is a throwaway."""
        if name not in self._streams and len(self._streams) >= MAX_STREAMS:
            return _Stream()
        return self._streams.setdefault(name, _Stream())


def _samples(stream: _Stream) -> Iterator[_Sample]:
    if stream.watermark is not None:
        yield "watermark_timestamp_seconds", {}, stream.watermark / SECOND
    for outcome in ("scored", "warm_up", "missing"):
        yield "slices_total", {"outcome": outcome}, stream.slices[outcome]
    for unit, total in zip(("flows", "packets", "bytes"), stream.totals, strict=True):
        yield f"traffic_{unit}_total", {}, total
    for status, severity in product(get_args(Status), get_args(Severity)):
        yield "alerts_total", {"status": status, "severity": severity}, stream.alerts[status, severity]
    if stream.latest:
        yield from _slice_samples(stream.latest)
        yield from _model_samples(stream.latest)


def _slice_samples(report: SliceReport) -> Iterator[_Sample]:
    yield "slice_end_timestamp_seconds", {}, (report.start + report.length) / SECOND
    yield "score", {}, report.score
    yield "threshold", {}, report.threshold
    for test in report.tests:
        yield "test_score", {"view": test.view, "test": test.test}, test.score
        yield "test_threshold", {"view": test.view, "test": test.test}, test.threshold
    for severity in get_args(Severity):
        yield "open_incidents", {"severity": severity}, report.open_incidents.get(severity, 0)
    for side, values in (("observed", report.observed), ("expected", report.expected)):
        for key, (ending, factor, _) in _QUANTITIES.items():
            if key in values:
                yield f"{side}_{ending}", {}, values[key] * factor


def _model_samples(report: SliceReport) -> Iterator[_Sample]:
    yield "warm_up_ratio", {}, report.warm_up
    for view, fit in report.fits.items():
        yield "model_rank", {"view": view}, fit.rank
        yield "explained_variance_ratio", {"view": view}, sum(fit.spectrum[: fit.rank])
        for component, degrees in enumerate(fit.drift[:MAX_COMPONENTS], start=1):
            yield "component_drift_degrees", {"view": view, "component": str(component)}, degrees
