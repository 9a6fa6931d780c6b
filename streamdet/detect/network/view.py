"""One step of the network view: forecast, compare, report, learn."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.detect.findings import Context, Finding, Fit, Reading, Verdict
from streamdet.detect.network.columns import STILL_OFF, Departures
from streamdet.detect.network.drift import log_ratio
from streamdet.detect.network.explain import Scene, component_labels
from streamdet.detect.network.residual import ResidualTest
from streamdet.detect.network.roster import Roster
from streamdet.detect.network.routes import Routing, load_routing
from streamdet.detect.network.rows import local_clock, row_of
from streamdet.detect.network.structure import RUN, StructureTest
from streamdet.detect.network.subspace import HALF_LIFE, Subspace
from streamdet.detect.regions import departure_evidence, known_bad_surprise, marked_departure
from streamdet.slicing.summary import BYTES, FLOWS, PACKETS, CountSummary, TrafficSummary
from streamdet.times import SECOND

_SAME_ONSET = 8  # slices; columns that go off this close together are one event
_MOST_EVENTS = 8
_COUNTERS_EXPORTED = 100
_FLAGGED_WEIGHT = 0.1  # in the subspace, which so yields to a lasting change and to no passing one


@dataclass(eq=False)
class NetworkView:
    TRAFFIC_TESTS: ClassVar[dict[str, float]] = {"residual": 1.0}
    COUNT_TESTS: ClassVar[dict[str, float]] = {"residual": 0.9, "structure": 0.1}

    roster: Roster = field(default_factory=Roster)
    subspace: Subspace | None = None
    residual: ResidualTest = field(default_factory=ResidualTest)
    structure: StructureTest = field(default_factory=StructureTest)
    fit: Fit | None = None
    slices: int = 0  # learned
    last_start: int | None = None

    def step(self, summary: TrafficSummary | CountSummary, context: Context) -> Verdict:
        counts, settings = isinstance(summary, CountSummary), context.config.detection
        routing_file = context.config.network_view.routing_matrix
        routing = load_routing(routing_file) if counts and routing_file else None
        readings = [Reading("network", test, None) for test in (self.COUNT_TESTS if counts else self.TRAFFIC_TESTS)]
        values, grain = self.roster.place(row_of(summary, context.partial))
        if np.isnan(values).all():
            return Verdict(readings, self.fit)

        columns, warm = self.roster.columns, self.slices >= settings.warm_up
        if self.last_start is not None:
            columns.stale += abs(summary.start - self.last_start) / summary.length
        self.last_start = summary.start
        history = min(settings.warm_up, self.slices * 3 // 4)
        slice_ = columns.compare(values, grain, local_clock(summary.start, settings.timezone), history, context.partial)
        scene = Scene(summary.stream, summary.length, self.roster.names, slice_)
        self._renew_subspace(slice_, context)
        jumps = self.subspace.fill(slice_.jumps, slice_.judged) if self.subspace else slice_.jumps
        distance = self.subspace.score(jumps, slice_.novelty) if self.subspace and not context.partial else None
        if warm:
            readings[0] = self._test_residual(scene, distance, summary.start, context, counts, routing)
        if counts:
            reading = self._test_structure(scene, jumps, summary.start, context)
            readings[1] = reading if warm else readings[1]

        verdict = Verdict(readings, self.fit, *self._exported(slice_, jumps, summary))
        if context.learn and not context.partial:
            self.residual.learn(slice_, distance, ~columns.in_episode, columns.held_since == summary.start, context.limits['network', 'residual'])
            self._learn(slice_, jumps, summary.start, context, bool(readings[0].findings))
        return verdict

    def _renew_subspace(self, slice_: Departures, context: Context) -> None:
        """Start a new one when its members are no longer the counters in use: soon if many differ, else in time."""
        names, columns, old = self.roster.names, self.roster.columns, self.subspace
        moved = old is not None and (old.places[-1] >= len(names) or names[old.places[-1]] != old.members[-1])
        if old is not None and not moved and self.slices % 8:
            return
        places = np.flatnonzero(slice_.judged | ((columns.absent < RUN) & (columns.spreads.count >= RUN // 2)))
        if old is not None and not moved:
            differing = len(np.setxor1d(places, old.places))
            if differing <= (0 if old.age > HALF_LIFE or self.slices < RUN else 0.2 * len(old.places)):
                return
        self.subspace = Subspace.new(names, places, context.config.network_view) if len(places) else None
        self.structure.restart()

    def _test_residual(
        self, scene: Scene, distance: float | None, start: int, context: Context, counts: bool, routing: Routing | None
    ) -> Reading:
        slice_, columns, limit = scene.slice_, self.roster.columns, context.limits["network", "residual"]
        surprise = self.residual.surprise(slice_, distance, limit)
        blamed = self.residual.blame(slice_, distance, limit) if surprise > limit else np.zeros_like(slice_.known)
        columns.hold(slice_, blamed, self._episode_of(blamed, slice_, start, scene.length, counts), start)
        off = (columns.held != 0) & slice_.judged
        if not (off.any() or context.regions):
            return Reading("network", "residual", surprise)

        coordinates = self._coordinates(scene)
        region = marked_departure(context.regions, scene.stream, scene.names, coordinates)
        findings = []
        if region is None:
            for event in self._events(scene.wanted(off, context.config.detection), slice_, counts):
                strength = surprise if (event & blamed).any() else self.residual.surprise(slice_, None, limit, event)
                findings.append((event, self._finding(scene, event, strength, context, counts, routing)))
        elif region.verdict == "bad":
            event = off | (np.abs(coordinates) >= np.abs(coordinates).max() / 2)
            finding = self._finding(scene, event, max(surprise, known_bad_surprise(limit)), context, counts, routing)
            if finding:
                finding.severity, finding.summary = "warning", f"{finding.summary}; this is in {region.label()}"
            findings.append((event, finding))
        reading = Reading("network", "residual", min(surprise, limit))
        for event, finding in findings:
            if finding:
                finding.evidence |= departure_evidence(scene.stream, scene.names, coordinates * event)
                reading.findings.append(finding)
                reading.surprise = max(reading.surprise or 0.0, finding.surprise)
        return reading

    def _coordinates(self, scene: Scene) -> Floats:
        """Where regions lie: log ratios, which mean the same as spreads change, faded out for columns within noise."""
        ratios = log_ratio(scene.slice_.values, scene.usual, self.roster.columns.spreads.unit())
        coordinates: Floats = ratios * np.minimum(np.abs(scene.slice_.strengths) / STILL_OFF, 1) ** 2
        return coordinates

    def _episode_of(self, blamed: Mask, slice_: Departures, start: int, length: int, counts: bool) -> int:
        """Columns that have just gone off join an event that is as new or concerns related columns, or begin one."""
        columns = self.roster.columns
        if (joining := blamed & ~columns.in_episode).any():
            strongest = int((np.abs(slice_.strengths) * joining).argmax())
            for episode in np.unique(columns.episode[columns.in_episode])[::-1].tolist():
                members = columns.in_episode & (columns.episode == episode)
                related = self.subspace is not None and self.subspace.related(strongest, members)
                if related or abs(slice_.jumps[strongest]) < abs(slice_.shifts[strongest]) or start - episode <= _SAME_ONSET * length:
                    return int(episode)
        return start

    def _events(self, off: Mask, slice_: Departures, counts: bool) -> list[Mask]:
        if not counts:
            return [off] if off.any() else []
        episodes = self.roster.columns.episode
        return [off & (episodes == episode) for episode in np.unique(episodes[off])[-_MOST_EVENTS:]]

    def _finding(
        self, scene: Scene, off: Mask, surprise: float, context: Context, counts: bool, routing: Routing | None
    ) -> Finding | None:
        if not counts:
            return scene.traffic_finding(off, surprise, context.config.detection)
        flow = routing.flow_behind(scene.slice_, self.subspace, off) if routing and self.subspace else None
        return scene.count_finding(off, surprise, flow)

    def _test_structure(self, scene: Scene, jumps: Floats, start: int, context: Context) -> Reading:
        test, limit, slice_ = self.structure, context.limits["network", "structure"], scene.slice_
        reading = Reading("network", "structure", 0.0)
        if self.subspace is None or context.partial:
            return reading
        unsound = ~slice_.judged | (np.abs(slice_.strengths) >= STILL_OFF)
        rows = test.add(self.subspace.tempered(jumps), unsound[self.subspace.places])
        surprise = 0.0
        if rows is not None:
            reading.surprise = surprise = test.compare(rows)
            test.changed_since = (test.changed_since or start) if surprise > limit else None
        if test.changed_since is not None and test.last:
            reading.findings.append(scene.structure_finding(test.last, self.subspace.members, surprise))
        if rows is not None and context.learn:
            test.learn(rows, context.config.network_view, start, context.config.detection.accept_after)
        return reading

    def _learn(self, slice_: Departures, jumps: Floats, start: int, context: Context, flagged: bool) -> None:
        columns, settings = self.roster.columns, context.config.detection
        columns.learn(slice_, np.where(jumps != 0, slice_.expected + jumps * slice_.spread, np.nan), start)
        if (lasting := (columns.held != 0) & (start - columns.held_since >= settings.accept_after)).any():
            columns.accept(slice_, lasting, settings.warm_up)
        self.slices += 1
        if self.subspace:
            self.subspace.learn(jumps, _FLAGGED_WEIGHT if flagged else 1.0)
            if not self.subspace.waiting:
                self.fit = self._fit(self.subspace)

    def _fit(self, subspace: Subspace) -> Fit:
        model = subspace.manifold
        fit = Fit(model.spectrum.tolist(), model.rank)
        if last := self.structure.last:
            fit.drift, fit.pairing = last.matching.angles.tolist(), last.matching.pairing.tolist()
            fit.labels = component_labels(last.later, subspace.members)
        return fit

    def _exported(
        self, slice_: Departures, jumps: Floats, summary: TrafficSummary | CountSummary
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Observed and expected. In the total, a missing counter counts as the model's estimate of it."""
        if isinstance(summary, TrafficSummary):
            keys = ["bits_per_second", "packets_per_second", "flows_per_second"]
            scale = np.array([8, 1, 1]) * (SECOND / summary.length)
            observed, expected = (row[[BYTES, PACKETS, FLOWS]] * scale for row in (slice_.values, slice_.expected))
        else:
            keys = ["total", *(f"counter:{name}" for name in self.roster.names[:_COUNTERS_EXPORTED])]
            filled = np.where(slice_.known, slice_.values, slice_.expected + jumps * slice_.spread)
            current = self.roster.columns.absent < RUN
            observed, expected = (np.append(row @ current, row[:_COUNTERS_EXPORTED]) for row in (filled, slice_.expected))
        forecast = dict(zip(keys, expected.tolist(), strict=True)) if self.slices else {}
        return dict(zip(keys, observed.tolist(), strict=True)), forecast
