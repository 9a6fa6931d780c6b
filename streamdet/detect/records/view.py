"""Runs the tests of the records view on each slice, then learns from what they did not flag."""

from dataclasses import dataclass, field
from typing import ClassVar

from streamdet.detect.findings import Context, Reading, Verdict
from streamdet.detect.records.backlog import Backlog
from streamdet.detect.records.changes import change_finding, present_fit
from streamdet.detect.records.marks import known_bad_findings
from streamdet.detect.records.normal import Normal
from streamdet.detect.records.present import Slice
from streamdet.detect.records.rare import RareTest, Suspects
from streamdet.detect.records.space import embed
from streamdet.detect.records.structure import Comparison, StructureTest
from streamdet.detect.regions import regions_of
from streamdet.slicing.summary import TrafficSummary

_SLICES_BEFORE_SCORING = 4  # scores against a younger fit would only widen the calibrated tails
_FORGOTTEN_ON_ACCEPTANCE = 8  # half-lives


@dataclass(eq=False)
class RecordsView:
    TESTS: ClassVar[dict[str, float]] = {"error_variance": 0.3, "cluster": 0.2, "structure": 0.5}

    normal: Normal | None = None
    backlog: Backlog = field(default_factory=Backlog)
    error_variance: RareTest = field(default_factory=lambda: RareTest("error_variance"))
    cluster: RareTest = field(default_factory=lambda: RareTest("cluster"))
    structure: StructureTest = field(default_factory=StructureTest)

    def step(self, summary: TrafficSummary, context: Context) -> Verdict:
        verdict = self._judge(summary, context) if _can_be_fitted(summary, context) else Verdict([])
        judged = {reading.test: reading for reading in verdict.readings}
        verdict.readings = [judged.get(test) or Reading("records", test, None) for test in self.TESTS]
        if regions := regions_of(context.regions, "records", summary.stream, "bad"):
            first = verdict.readings[0]
            first.findings += known_bad_findings(summary, regions, first.test, context.limits["records", first.test])
        return verdict

    def _judge(self, summary: TrafficSummary, context: Context) -> Verdict:
        self.normal = self.normal or Normal.untaught(context.config.records_view, summary.length)
        now = Slice.of(summary, context, self.normal, warm=self.backlog.added >= context.config.detection.warm_up)
        if now.learning and self.backlog.holds:
            present, accept_after = now.shapes.key[now.unlearned < 1], context.config.detection.accept_after
            self.backlog.follow(present, summary.start, summary.length, accept_after)
        verdict = Verdict([])
        if now.normal.lessons and self.backlog.added >= _SLICES_BEFORE_SCORING and now.shapes.weight.any():
            verdict.readings += self._test_rare(now)
            if not context.partial:
                comparison = self.structure.compare(now.shapes, now.normal)
                verdict.readings.append(self._test_structure(now, comparison))
                verdict.fit = present_fit(comparison)
        if now.learning:
            self._learn(now)
        return verdict

    def _test_rare(self, now: Slice) -> list[Reading]:
        suspects = Suspects.among(now, self.backlog)
        if not len(suspects.keys):
            return []
        return [
            self.error_variance.step(now, suspects, now.normal.model.score(embed(suspects.keys)), self.backlog),
            self.cluster.step(now, suspects, now.normal.clusters.score(suspects.keys), self.backlog),
        ]

    def _test_structure(self, now: Slice, comparison: Comparison) -> Reading:
        test, start, limit = self.structure, now.summary.start, now.limit("structure")
        surprise = test.surprise(comparison)
        finding = change_finding(now, comparison, surprise) if now.warm and surprise > test.needed(limit) else None
        test.follow(finding is not None, start)
        if now.learning:
            test.learn(comparison)
        if finding is None or test.since is None:
            return Reading("records", "structure", min(surprise, limit) if now.warm else None)
        if test.since == start or not finding.rise or test.is_habit(finding.subject.value, test.since):
            finding.severity = "info"
        return Reading("records", "structure", surprise, [finding])

    def _learn(self, now: Slice) -> None:
        start, length, accept_after = now.summary.start, now.summary.length, now.context.config.detection.accept_after
        since = self.structure.since
        self.backlog.add(now.normal.without_rise(now.shapes, now.unlearned))
        if since is not None and start - since >= accept_after:
            self.backlog.holds, self.structure.since = {}, None
            now.normal.learn(self.backlog.flush(), length, _FORGOTTEN_ON_ACCEPTANCE)
            return
        if since is not None:
            self.backlog.discard()
        if lesson := self.backlog.due():
            now.normal.learn(lesson, length)


def _can_be_fitted(summary: TrafficSummary, context: Context) -> bool:
    shapes = summary.shapes
    if not len(shapes.key) or (len(shapes.key) == 1 and not shapes.example.proto[0]):  # records of addresses alone
        return False
    return bool(shapes.count.sum() >= context.config.records_view.min_records)
