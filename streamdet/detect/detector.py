"""One stream's detector: a deterministic function of its state and the next slice."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from streamdet.alerts.message import Alert, Subject
from streamdet.arrays import Floats
from streamdet.config import Config, DetectionConfig
from streamdet.detect.entities import EntitiesView
from streamdet.detect.findings import Context, Finding, Verdict
from streamdet.detect.gaps import Gaps, gap_alerts
from streamdet.detect.grouping import group_findings
from streamdet.detect.incidents import Incidents
from streamdet.detect.muting import Muting
from streamdet.detect.network import NetworkView
from streamdet.detect.plan import limits_for, threshold_for
from streamdet.detect.records import RecordsView
from streamdet.detect.report import SliceReport, TestScore
from streamdet.detect.rules import Rules
from streamdet.slicing.queue import Summary
from streamdet.slicing.summary import CountSummary, TrafficSummary
from streamdet.slicing.traffic import empty_summary

_MAX_GAP_REPORTS = 20_000


@dataclass
class Detector:
    network: NetworkView = field(default_factory=NetworkView)
    entities: EntitiesView = field(default_factory=EntitiesView)
    records: RecordsView = field(default_factory=RecordsView)
    gaps: Gaps = field(default_factory=Gaps)
    incidents: Incidents = field(default_factory=Incidents)
    muting: Muting = field(default_factory=Muting)
    next_start: int | None = None
    slices: int = 0
    flowing: bool = False

    def step(self, summary: Summary, config: Config, rules: Rules, partial: bool = False) -> Iterator[SliceReport]:
        """Report on the empty slices before `summary`, then on `summary` itself."""
        stream, length, counts = summary.stream, summary.length, isinstance(summary, CountSummary)
        first = summary.start if self.next_start is None else self.next_start
        pause, tolerated = max(0, round((summary.start - first) / length)), self.gaps.tolerated(length, counts)
        zeros = 0 if counts else min(pause, tolerated)
        for index in range(zeros):
            yield self._score(empty_summary(stream, first + index * length, config.slicing), config, rules, False)

        gap_start, alerts, zone = first + zeros * length, [], config.detection.timezone
        if pause > tolerated and not rules.silence_feed(gap_start, zone, stream, Subject("stream", stream)):
            alerts = list(gap_alerts(stream, gap_start, summary.start, length))
        for index in range(min(pause - zeros, _MAX_GAP_REPORTS)):
            report = self._report(summary, gap_start + index * length, config)
            report.missing, report.alerts = True, alerts[: index == 0]
            yield report

        records = summary.records if isinstance(summary, TrafficSummary) else 0
        # Where a feed begins or resumes, a slice holds only the tails of later flows, and the next only some records.
        self.flowing &= pause <= tolerated
        partial, self.flowing = partial or not (counts or self.flowing), self.flowing or records > 0
        self.gaps.learn(pause, tolerated, records, length)
        report = self._score(summary, config, rules, partial)
        report.alerts[:0] = alerts[1:]
        if summary.start < first - length:
            report.alerts += self.incidents.resolve_all(summary.start + length, "The stream's clock went back")
        yield report

    def _score(self, summary: Summary, config: Config, rules: Rules, partial: bool) -> SliceReport:
        stream, start, length = summary.stream, summary.start, summary.length
        silences = [s for s in rules.silences if s.in_force(stream, start, config.detection.timezone)]
        context = Context(
            config,
            limits_for(isinstance(summary, CountSummary), config.detection.alert_budget, length),
            [region for region in rules.regions if region.stream in (None, stream)],
            silences,
            learn=all(silence.learn for silence in silences if silence.whole_stream),
            partial=partial,
        )
        # An attack that is much of all traffic must not become the forecast, even where the totals alone prove nothing.
        swamped = self.incidents.swamped(start, config.detection.accept_after)
        network = self.network.step(summary, replace(context, learn=context.learn and not swamped))
        verdicts, row_weights = {"network": network}, np.zeros(0)
        if isinstance(summary, TrafficSummary):
            verdicts["entities"] = self.entities.step(summary, context)
            verdicts["records"] = self.records.step(summary, context)
            row_weights = 1 / summary.sample.chance
        self.next_start, self.slices = start + length, self.slices + 1

        alerts = self._decide(verdicts, row_weights, summary, context)

        report = self._report(summary, start, config)
        report.alerts = alerts
        _add_verdicts(report, verdicts, context)
        if isinstance(summary, TrafficSummary):
            report.totals = tuple(summary.totals.sum(axis=0).tolist())
        return report

    def _decide(
        self, verdicts: dict[str, Verdict], row_weights: Floats, summary: Summary, context: Context
    ) -> list[Alert]:
        findings = [f for verdict in verdicts.values() for reading in verdict.readings for f in reading.findings]
        events, alerts, config = [], [], context.config.detection
        for event in group_findings(findings, row_weights):
            lead = event.lead
            if self.muting.covers(lead, context.silences, summary.start):
                alerts += self.incidents.silence(summary.start + summary.length, event)
            elif _large_enough(lead, config):
                event.significant = [f for f in event.findings if f.surprise > context.limits[f.view, f.test]]
                events.append(event)
        return alerts + self.incidents.step(summary.stream, summary.start, summary.length, events, config.accept_after)

    def _report(self, summary: Summary, start: int, config: Config) -> SliceReport:
        threshold = threshold_for(config.detection.alert_budget, summary.length)
        warm_up, counts = min(1, self.slices / config.detection.warm_up), isinstance(summary, CountSummary)
        report = SliceReport(summary.stream, start, summary.length, None, threshold, warm_up, counts)
        for incident in self.incidents.open:
            severity = incident.alert.severity
            report.open_incidents[severity] = report.open_incidents.get(severity, 0) + 1
        return report


def _large_enough(lead: Finding, config: DetectionConfig) -> bool:
    """Whether it passes the operator's minimum sizes, in the direction that they want."""
    if lead.view == "network" or "known_bad" in lead.evidence:
        return True  # the network view applies them to each of its columns
    observed = lead.evidence["observed"]
    expected = lead.evidence.get("expected", dict.fromkeys(observed, 0))
    larger, smaller = (observed, expected) if lead.rise else (expected, observed)
    return (
        config.direction in ("both", "rise" if lead.rise else "drop")
        and larger["bits_per_second"] >= config.min_bits_per_second
        and larger["packets_per_second"] >= config.min_packets_per_second
        and larger["flows_per_second"] >= config.min_flows_per_second
        and (config.min_ratio == 1 or any(larger[unit] > config.min_ratio * smaller[unit] for unit in larger))
    )


def _add_verdicts(report: SliceReport, verdicts: dict[str, Verdict], context: Context) -> None:
    """The slice's score is that of the test furthest past its limit, on the scale of the common threshold."""
    margin = -math.inf
    for view, verdict in verdicts.items():
        if verdict.fit:
            report.fits[view] = verdict.fit
        for reading in verdict.readings:
            limit = context.limits[reading.view, reading.test]
            report.tests.append(TestScore(reading.view, reading.test, reading.surprise, limit))
            surprises = [finding.surprise for finding in reading.findings]
            for surprise in surprises if reading.surprise is None else [reading.surprise, *surprises]:
                margin = max(margin, surprise - limit)
    report.score = report.threshold + margin if margin > -math.inf else None
    report.observed, report.expected = verdicts["network"].observed, verdicts["network"].expected
