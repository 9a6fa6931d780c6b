"""What a worker tells Prometheus. Every label comes from a fixed vocabulary, the settings or `stream_label`."""

from collections.abc import Iterable, Mapping, Sequence

import prometheus_client as prometheus
from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamdet.alerts.sinks import Sink
from streamdet.detect.report import SliceReport
from streamdet.ingest.records import Tally
from streamdet.service.stream_metrics import StreamMetrics
from streamdet.times import SECOND

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SCORING_SECONDS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_DELAY_SECONDS = (1, 2, 5, 10, 30, 60, 90, 120, 180, 300, 600, 1800, 3600)


class Metrics:
    """Times are nanoseconds since 1970, as everywhere. A setter that takes a mapping replaces the previous one."""

    def __init__(self, sinks: Sequence[Sink] = ()) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = prometheus.CollectorRegistry()
        self._streams = StreamMetrics()
        self.registry.register(self._streams)
        self.registry.register(_SinkMetrics(sinks))
        prometheus.ProcessCollector(registry=self.registry)

        self._accepted = self._counter("records", "Records that this worker accepted.", "format")
        self._skipped = self._counter("records_skipped", "Records lost to an error, lateness included.", "reason")
        self._ignored = self._counter("records_ignored", "Records left out on purpose.", "reason")
        self._dead_letters = self._counter("dead_letters", "Messages sent to the dead-letter topic.")
        self._unplaced_packets = self._counter("unplaced_packets", "Packets of long flows too old for an open slice.")
        self._unplaced_bytes = self._counter("unplaced_bytes", "Bytes of long flows too old for an open slice.")
        self._lag = self._gauge("consumer_lag_messages", "Messages that wait to be read.", "topic", "partition")
        self._last_record = self._gauge("last_record_timestamp_seconds", "When a record last arrived.", "topic")
        self._exporters = self._gauge("exporters", "Exporters that this worker has heard from.", "state")
        self._skew = self._gauge("clock_skew_seconds", "Receive time less record time, where the two differ most.")
        self._feed_problems = self._gauge("feed_problems", "Faults of the feed that are open now.", "problem")
        self._healthy = self._gauge("healthy", "1 unless /healthz fails.")
        self._checkpoint_time = self._gauge(
            "checkpoint_timestamp_seconds", "When the detector's state was last saved.", "partition"
        )
        self._checkpoint_size = self._gauge("checkpoint_size_bytes", "The size of the last saved state.", "partition")
        self._scoring = self._histogram("slice_scoring_seconds", "Time spent on scoring a slice.", _SCORING_SECONDS)
        self._delay = self._histogram("slice_delay_seconds", "Time from a slice's end to its score.", _DELAY_SECONDS)
        self._healthy.set(1)

    def render(self) -> bytes:
        """The body of `/metrics`, of type CONTENT_TYPE."""
        return prometheus.generate_latest(self.registry)

    def count_records(self, tally: Tally) -> None:
        for counter, counts in (
            (self._accepted, tally.accepted),
            (self._skipped, tally.skipped),
            (self._ignored, tally.ignored),
        ):
            for label, count in counts.items():
                counter.labels(label).inc(count)

    def count_unplaced(self, packets: int, size: int) -> None:
        self._unplaced_packets.inc(packets)
        self._unplaced_bytes.inc(size)

    def count_dead_letters(self, count: int) -> None:
        self._dead_letters.inc(count)

    def observe_slice(self, report: SliceReport, scoring_seconds: float, now: int) -> None:
        self._streams.observe(report)
        self._scoring.observe(scoring_seconds)
        self._delay.observe(max(0, now - report.start - report.length) / SECOND)

    def set_watermarks(self, watermarks: Mapping[str, int]) -> None:
        self._streams.set_watermarks(watermarks)

    def forget_streams(self, streams: Iterable[str]) -> None:
        """Another worker has taken these over, and exports them from now on."""
        self._streams.forget(streams)

    def set_checkpoint(self, partition: int, time: int, size: int) -> None:
        self._checkpoint_time.labels(partition).set(time / SECOND)
        self._checkpoint_size.labels(partition).set(size)

    def forget_checkpoint(self, partition: int) -> None:
        self._checkpoint_time.remove(partition)
        self._checkpoint_size.remove(partition)

    def set_lag(self, lag: Mapping[tuple[str, int], int]) -> None:
        self._lag.clear()
        for (topic, partition), messages in lag.items():
            self._lag.labels(topic, partition).set(messages)

    def set_last_records(self, arrivals: Mapping[str, int]) -> None:
        _replace(self._last_record, {topic: time / SECOND for topic, time in arrivals.items()})

    def set_exporters(self, active: int, silent: int) -> None:
        _replace(self._exporters, {"active": active, "silent": silent})

    def set_clock_skew(self, skew: int) -> None:
        self._skew.set(skew / SECOND)

    def set_feed_problems(self, problems: Mapping[str, int]) -> None:
        _replace(self._feed_problems, problems)

    def set_healthy(self, healthy: bool) -> None:
        self._healthy.set(healthy)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, namespace="streamdet", registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="streamdet", registry=self.registry)

    def _histogram(self, name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
        return Histogram(name, meaning, namespace="streamdet", registry=self.registry, buckets=buckets)


def _replace(gauge: Gauge, values: Mapping[str, float]) -> None:
    gauge.clear()
    for label, value in values.items():
        gauge.labels(label).set(value)


class _SinkMetrics(Collector):
    def __init__(self, sinks: Sequence[Sink]) -> None:
        self._sinks = sinks

    def collect(self) -> Iterable[Metric]:
        alerts = CounterMetricFamily("streamdet_sink_alerts", "Alert messages by fate.", labels=["sink", "outcome"])
        requests = CounterMetricFamily("streamdet_sink_requests", "HTTP requests.", labels=["sink", "outcome"])
        waiting = GaugeMetricFamily("streamdet_sink_waiting_alerts", "Read but not yet delivered.", labels=["sink"])
        for sink in self._sinks:
            for family, outcomes in ((alerts, sink.alert_outcomes), (requests, sink.request_outcomes)):
                for outcome, count in outcomes.items():
                    family.add_metric([sink.name, outcome], count)
            waiting.add_metric([sink.name], sink.waiting)
        return alerts, requests, waiting
