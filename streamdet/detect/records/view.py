"""Runs the tests of the records view on each slice, then learns from what they did not flag."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from streamdet.arrays import Floats
from streamdet.detect.findings import Context, Reading, Verdict
from streamdet.detect.records.backlog import Backlog
from streamdet.detect.records.changes import change_finding, present_fit
from streamdet.detect.records.marks import known_bad_findings, known_good_shares
from streamdet.detect.records.normal import Normal
from streamdet.detect.records.rare import RareTest, Suspects, strangest_groups
from streamdet.detect.records.space import Census, embed, fit_weights
from streamdet.detect.records.structure import Comparison, StructureTest
from streamdet.detect.regions import regions_of
from streamdet.slicing.summary import TrafficSummary

_SLICES_BEFORE_SCORING = 4  # scores against a younger fit would only widen the calibrated tails
_FORGOTTEN_ON_ACCEPTANCE = 8  # half-lives


@dataclass(eq=False)
class _Slice:
    summary: TrafficSummary
    context: Context
    normal: Normal
    shapes: Census  # with known-good traffic cut down to its usual amount
    good: Floats  # the share of each shape that is known-good
    warm: bool

    @property
    def learning(self) -> bool:
        return self.context.learn and not self.context.partial


@dataclass(eq=False)
class RecordsView:
    TESTS: ClassVar[dict[str, float]] = {"error_variance": 0.3, "cluster": 0.2, "structure": 0.5}

    normal: Normal | None = None
    backlog: Backlog = field(default_factory=Backlog)
    error_variance: RareTest = field(default_factory=lambda: RareTest("error_variance"))
    cluster: RareTest = field(default_factory=lambda: RareTest("cluster"))
    structure: StructureTest = field(default_factory=StructureTest)

    def step(self, summary: TrafficSummary, context: Context) -> Verdict:
        verdict = self._judge(self._prepare(summary, context)) if _can_be_fitted(summary, context) else Verdict([])
        judged = {reading.test: reading for reading in verdict.readings}
        verdict.readings = [judged.get(test) or Reading("records", test, None) for test in self.TESTS]
        if regions := regions_of(context.regions, "records", summary.stream):
            first = verdict.readings[0]
            first.findings += known_bad_findings(summary, regions, first.test, context.limits["records", first.test])
        return verdict

    def _prepare(self, summary: TrafficSummary, context: Context) -> _Slice:
        normal = self.normal = self.normal or Normal.untaught(context.config.records_view, summary.length)
        keys, count = summary.shapes.key, summary.shapes.count.astype(np.float64)
        good = known_good_shares(summary, regions_of(context.regions, "records", summary.stream))
        shapes = Census(keys, count, fit_weights(keys, count, summary.shapes.senders))
        if good.any() and normal.lessons:
            usual = normal.usual(keys)
            shapes.count = np.minimum(count, count * (1 - good) + usual.count)
            weight = fit_weights(keys, shapes.count, summary.shapes.senders)
            shapes.weight = np.minimum(weight, weight * (1 - good) + usual.weight)
        return _Slice(summary, context, normal, shapes, good, self.backlog.added >= context.config.detection.warm_up)

    def _judge(self, now: _Slice) -> Verdict:
        verdict = Verdict([])
        if now.normal.lessons and self.backlog.added >= _SLICES_BEFORE_SCORING and now.shapes.weight.any():
            verdict.readings += self._test_rare(now)
            if not now.context.partial:
                comparison = self.structure.compare(now.shapes, now.normal)
                verdict.readings.append(self._test_structure(now, comparison))
                verdict.fit = present_fit(comparison)
        if now.learning:
            self._learn(now)
        return verdict

    def _test_rare(self, now: _Slice) -> Iterator[Reading]:
        suspects = Suspects.among(now.summary, now.shapes, now.good, now.normal, self.backlog)
        if not len(suspects.keys):
            return
        errors, distances = now.normal.model.score(embed(suspects.keys)), now.normal.clusters.score(suspects.keys)
        for test, strangeness in (self.error_variance, errors), (self.cluster, distances):
            groups = strangest_groups(suspects, strangeness)
            limit = now.context.limits["records", test.name]
            flagged = [group for group in groups if now.warm and test.scale.surprise(group.score) > limit]
            for group in flagged:
                self.backlog.hold(suspects.keys[group.members], now.summary.start)
            if now.warm:
                findings = [test.finding(now.summary, suspects, group) for group in flagged]
                yield Reading("records", test.name, test.scale.surprise(groups[0].score), findings)
            if now.learning:
                test.learn(suspects, groups, flagged)

    def _test_structure(self, now: _Slice, comparison: Comparison) -> Reading:
        test, start = self.structure, now.summary.start
        reading = Reading("records", "structure", test.surprise(comparison) if now.warm else None)
        if reading.surprise is not None:
            test.follow(reading.surprise, now.context.limits["records", "structure"], start)
            if test.since is not None:
                finding = change_finding(now.summary, comparison, now.normal, reading.surprise)
                if test.since == start or not finding.rise:
                    finding.severity = "info"
                reading.findings.append(finding)
        if now.learning:
            test.learn(comparison)
        return reading

    def _learn(self, now: _Slice) -> None:
        start, length, accept_after = now.summary.start, now.summary.length, now.context.config.detection.accept_after
        since = self.structure.since
        self.backlog.add(now.shapes)
        released = self.backlog.release(now.shapes.key, start, length, accept_after)
        if since is not None and start - since >= accept_after:
            self.backlog.holds, self.structure.since = {}, None
            now.normal.learn(self.backlog.flush(), length, _FORGOTTEN_ON_ACCEPTANCE)
            return
        if since is not None:
            self.backlog.discard()
        if lesson := self.backlog.due(at_once=released):
            now.normal.learn(lesson, length)


def _can_be_fitted(summary: TrafficSummary, context: Context) -> bool:
    shapes = summary.shapes
    if not len(shapes.key) or (len(shapes.key) == 1 and not shapes.example.proto[0]):  # records of addresses alone
        return False
    return bool(shapes.count.sum() >= context.config.records_view.min_records)
