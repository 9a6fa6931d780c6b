"""One step of the network view: forecast, compare, report, learn."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from streamdet.arrays import Floats
from streamdet.detect.findings import Context, Fit, Reading, Verdict
from streamdet.detect.network.columns import OFF, Departures
from streamdet.detect.network.events import Inquiry
from streamdet.detect.network.explain import Scene, component_labels
from streamdet.detect.network.residual import ResidualTest
from streamdet.detect.network.roster import Roster
from streamdet.detect.network.routes import load_routing
from streamdet.detect.network.rows import local_clock, row_of
from streamdet.detect.network.structure import RUN, StructureTest
from streamdet.detect.network.subspace import HALF_LIFE, Subspace
from streamdet.slicing.summary import BYTES, FLOWS, PACKETS, CountSummary, TrafficSummary
from streamdet.times import SECOND

_COUNTERS_EXPORTED = 100
_FLAGGED_WEIGHT = 0.1  # in the subspace, which so yields to a lasting change and to no passing one
_NEAR_LIMIT = 1.0  # a slice whose surprise comes this close is learned with caution
_ROLL_CALL = 8  # slices between checks of the subspace's members


@dataclass(eq=False)
class NetworkView:
    TRAFFIC_TESTS: ClassVar[dict[str, float]] = {"residual": 1.0}
    COUNT_TESTS: ClassVar[dict[str, float]] = {"residual": 0.95, "structure": 0.05}

    roster: Roster = field(default_factory=Roster)
    subspace: Subspace | None = None
    residual: ResidualTest = field(default_factory=ResidualTest)
    structure: StructureTest = field(default_factory=StructureTest)
    fit: Fit | None = None
    slices: int = 0  # learned
    last_start: int | None = None
    now: int = 0  # time since the first slice; it runs on when the stream's clock is put back

    def step(self, summary: TrafficSummary | CountSummary, context: Context) -> Verdict:
        counts, routing_file = isinstance(summary, CountSummary), context.config.network_view.routing_matrix
        routing = load_routing(routing_file) if counts and routing_file else None
        readings = [Reading("network", test, None) for test in (self.COUNT_TESTS if counts else self.TRAFFIC_TESTS)]
        if (slice_ := self._compare(summary, context)) is None:
            return Verdict(readings, self.fit)

        self._renew_subspace(slice_, context)
        scene, subspace = Scene(summary.stream, summary.length, counts, self.roster.names, slice_), self.subspace
        jumps = subspace.fill(slice_.jumps, slice_.judged) if subspace else slice_.jumps
        distance = subspace.score(jumps, slice_.novelty == 1) if subspace and not context.partial else None
        if warm := self.slices >= context.config.detection.warm_up:
            inquiry = Inquiry(scene, context, self.roster.columns, subspace, routing)
            readings[0] = inquiry.run(self.residual, distance, self.now)
        if counts:
            structure = self._test_structure(scene, jumps, context)
            readings[1] = structure if warm else readings[1]

        verdict = Verdict(readings, self.fit, *self._observed_and_expected(scene, jumps))
        if context.learn and not context.partial:
            self._learn(slice_, jumps, distance, readings[0].surprise or 0.0, context)
        return verdict

    def _compare(self, summary: TrafficSummary | CountSummary, context: Context) -> Departures | None:
        """None for a slice that holds no value. Like slices that never came, it only makes the forecast less sure."""
        values, grain = self.roster.place(row_of(summary, context.partial))
        if np.isnan(values).all():
            return None
        elapsed = max(summary.length, 0 if self.last_start is None else summary.start - self.last_start)
        self.last_start, self.now = summary.start, self.now + elapsed
        self.roster.columns.stale += elapsed / summary.length
        settings = context.config.detection
        history = min(settings.warm_up, self.slices * 3 // 4)  # the first slices are scored, to calibrate on
        clock = local_clock(summary.start, settings.timezone)
        return self.roster.columns.compare(values, grain, clock, history, context.partial)

    def _renew_subspace(self, slice_: Departures, context: Context) -> None:
        """Start a new one when its members are no longer the counters in use: soon if many differ, else in time."""
        names, columns, old = self.roster.names, self.roster.columns, self.subspace
        old = old if old is not None and old.fits(names) else None
        if old is not None and self.slices % _ROLL_CALL:
            return
        places = np.flatnonzero(slice_.judged | ((columns.absent < RUN) & (columns.drift.count >= RUN // 2)))
        if old is not None:
            tolerated = 0 if old.age > HALF_LIFE else 0.2 * len(old.places)
            if len(np.setxor1d(places, old.places)) <= tolerated:
                return
        self.subspace = Subspace.new(names, places, context.config.network_view) if len(places) else None
        self.structure.restart()

    def _test_structure(self, scene: Scene, jumps: Floats, context: Context) -> Reading:
        test, slice_, reading = self.structure, scene.slice_, Reading("network", "structure", 0.0)
        if self.subspace is None or context.partial:
            return reading
        unsound = ~slice_.judged | (np.abs(slice_.strengths) >= OFF)
        # What the residual test has already reported would show again as a new component.
        unreported = self.subspace.tempered(jumps * (self.roster.columns.held == 0))
        rows, surprise = test.add(unreported, unsound[self.subspace.places]), 0.0
        if rows is not None:
            reading.surprise = surprise = test.compare(rows, context.limits["network", "structure"], self.now)
        if test.changed_since is not None and test.last:  # repeated until the next run, to keep its incident open
            reading.findings.append(scene.structure_finding(test.last, self.subspace.members, surprise))
        if rows is not None and context.learn:
            test.learn(rows, context.config.network_view, self.now, context.config.detection.accept_after)
        return reading

    def _learn(
        self, slice_: Departures, jumps: Floats, distance: float | None, surprise: float, context: Context
    ) -> None:
        columns, settings = self.roster.columns, context.config.detection
        limit = context.limits["network", "residual"]
        self.residual.learn(slice_, distance, columns.in_episode, columns.held_since == self.now, limit)
        doubtful = surprise > limit - _NEAR_LIMIT
        estimates = np.where(jumps, slice_.expected + jumps * slice_.spread, np.nan)
        columns.learn(slice_, estimates, doubtful, self.now)
        flagged = columns.held.any()
        if (
            flagged
            and (lasting := (columns.held != 0) & (self.now - columns.held_since >= settings.accept_after)).any()
        ):
            columns.accept(slice_, lasting, settings.warm_up)
        self.slices += 1
        if self.subspace:
            self.subspace.learn(jumps, _FLAGGED_WEIGHT if flagged or doubtful else 1.0)
            if not self.subspace.waiting:
                self.fit = self._fit(self.subspace)

    def _fit(self, subspace: Subspace) -> Fit:
        fit = Fit(subspace.manifold.spectrum.tolist(), subspace.manifold.rank)
        if last := self.structure.last:
            fit.drift, fit.pairing = last.matching.angles.tolist(), last.matching.pairing.tolist()
            fit.labels = component_labels(last.later, subspace.members)
        return fit

    def _observed_and_expected(self, scene: Scene, jumps: Floats) -> tuple[dict[str, float], dict[str, float]]:
        """A counter that was lately reported, and is missing now, counts as the model's estimate of it."""
        slice_ = scene.slice_
        rows = np.array(
            [np.where(slice_.known, slice_.values, slice_.expected + jumps * slice_.spread), slice_.expected]
        )
        if scene.counts:
            rows = rows[:, current := np.flatnonzero(self.roster.columns.absent < RUN)]
            keys = ["total", *(f"counter:{scene.names[place]}" for place in current[:_COUNTERS_EXPORTED].tolist())]
            rows = np.column_stack([rows.sum(axis=1), rows[:, :_COUNTERS_EXPORTED]])
        else:
            keys = ["bits_per_second", "packets_per_second", "flows_per_second"]
            rows = rows[:, [BYTES, PACKETS, FLOWS]] * np.array([8, 1, 1]) * (SECOND / scene.length)
        observed, expected = (dict(zip(keys, row, strict=True)) for row in rows.tolist())
        return observed, expected if self.slices else {}
