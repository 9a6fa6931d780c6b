"""Scores every host, prefix and port of a slice, and traces those that stand out to their traffic."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar
from zoneinfo import ZoneInfo

import numpy as np

from streamdet.arrays import Floats, Ints
from streamdet.detect.entities.attribution import Flag, trace
from streamdet.detect.entities.baselines import LAG, Baselines
from streamdet.detect.entities.findings import Describer
from streamdet.detect.entities.home import Home
from streamdet.detect.entities.measures import FLOWS, MEASURES, SHORTFALL, SPANS, TREND, measure
from streamdet.detect.entities.noise import JointCalibrator, Noise, sorts_of
from streamdet.detect.entities.outages import group_outages
from streamdet.detect.entities.silenced import rows_not_to_learn
from streamdet.detect.entities.traffic import IndexedTraffic
from streamdet.detect.findings import Context, Finding, Reading, Verdict
from streamdet.slicing import keys
from streamdet.slicing.cells import weights
from streamdet.slicing.summary import TrafficSummary
from streamdet.times import HOUR, to_datetime

_CEILING_HALF_LIFE = 6 * HOUR
_FADE_EVERY = 16  # slices
_SETTLING = LAG + 5  # slices before ceilings mean anything
_ONGOING = 0.7  # of the limit: what an anomaly must keep up to count as going on
_MAX_FLAGS = 4096


@dataclass
class EntitiesView:
    TESTS: ClassVar[dict[str, float]] = {"residual": 1.0}

    baselines: Baselines = field(default_factory=Baselines)
    noise: Noise = field(default_factory=Noise)
    calibrator: JointCalibrator = field(default_factory=JointCalibrator)
    home: Home = field(default_factory=Home)
    usual_flows: float = 0.0
    tick: int = 0
    hour: int = -1

    def step(self, summary: TrafficSummary, context: Context) -> Verdict:
        baselines, config = self.baselines, context.config
        self._keep_time(summary, config.detection.timezone)
        values = measure(summary.cells)
        rows = baselines.rows_for(summary.cells, values, config.slicing.max_entities)
        flows = float(summary.totals[:, FLOWS].sum())
        carried = 0.0 if context.partial else min(1.0, flows / max(self.usual_flows, 1))
        above, ratios = baselines.observe(rows, values, self.tick, self.hour, carried)

        row_keys = baselines.key[above]
        sorts = sorts_of(row_keys, self.home.holds(row_keys, config.detection.own_networks))
        scores = self.noise.rarity(sorts, ratios)
        self.trace_hook(summary, above, ratios, sorts) if hasattr(self, "trace_hook") else None

        reading = Reading("entities", "residual", None)
        if self.tick >= config.detection.warm_up:
            reading.surprise = self.calibrator.surprise(float(scores.max(initial=0)))
            flags = self._flags(above, ratios, scores, rows, context.limits["entities", "residual"])
            reading.findings = list(self._findings(flags, rows, summary, context))
        if context.learn and not context.partial:
            baselines.withhold(rows_not_to_learn(baselines.key, context.silences))
            baselines.learn(self.tick)
            self.home.learn(summary.cells, self.tick)
            self.usual_flows += max(0.05, 1 / (self.tick + 1)) * (flows - self.usual_flows)
            if self.tick >= _SETTLING:
                self.noise.learn(sorts, ratios, baselines.id[above], baselines.tainted[above] > 0)
                self.calibrator.learn(float(scores[baselines.tainted[above] == 0].max(initial=0)))
        self.tick += 1
        return Verdict([reading])

    def forget_seasons(self) -> None:
        self.baselines.daily_peaks[:] = 0

    def _keep_time(self, summary: TrafficSummary, timezone: str) -> None:
        hour = to_datetime(summary.start).astimezone(ZoneInfo(timezone)).hour
        if self.hour not in (hour, -1):
            self.baselines.close_hour(self.hour)
        self.hour = hour
        if self.tick % _FADE_EVERY == 0:
            self.baselines.fade(0.5 ** (_FADE_EVERY * min(summary.length / _CEILING_HALF_LIFE, 1 / 100)))

    def _flags(self, above: Ints, ratios: Floats, scores: Floats, rows: Ints, limit: float) -> list[Flag]:
        baselines, best = self.baselines, scores.max(axis=1, initial=0)
        threshold = self.calibrator.score_at(limit)
        chosen = np.flatnonzero(best > np.where(baselines.flagged_for[above] > 0, _ONGOING * threshold, threshold))
        if not len(chosen):
            return []
        cell_of_row = np.full(len(baselines.id), -1)
        cell_of_row[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        flags = []
        for index in chosen[np.lexsort((baselines.id[above[chosen]], -best[chosen]))[:_MAX_FLAGS]]:
            row, (span, which) = int(above[index]), divmod(int(scores[index].argmax()), len(MEASURES))
            tags = (int(tag) for tag in keys.split_tags(baselines.key[row, 2]))
            strength = float(ratios[index, span, which]), self.calibrator.surprise(float(best[index]))
            flags.append(Flag(row, int(cell_of_row[row]), *tags, which, SPANS[span], *strength))
        return flags

    def _findings(self, flags: list[Flag], rows: Ints, summary: TrafficSummary, context: Context) -> Iterator[Finding]:
        describer = Describer(summary, self.baselines, context.config.detection)
        explained = [(describer.outage(same), same) for same in group_outages(flags, self.baselines.key)]
        if rises := [flag for flag in flags if flag.measure != SHORTFALL]:
            habit = np.where(rows >= 0, weights(self.baselines.mean[rows, :3].astype(np.float64)), 0)
            traffic = IndexedTraffic(
                summary, np.clip(1 - habit / np.maximum(weights(summary.cells.volume), 1e-9), 0, 1)
            )
            explained += [(describer.rise(each, traffic), each.flags) for each in trace(rises, traffic, len(rows))]

        anomalous = np.zeros(len(self.baselines.id), np.bool_)
        for finding, its_flags in explained:
            its_rows = np.array([flag.row for flag in its_flags])
            anomalous[its_rows] = True
            self.baselines.end_trend(its_rows[[flag.basis != SPANS[TREND] for flag in its_flags]])
            if self._withholds(finding, int(self.baselines.flagged_for[its_rows].max()) * summary.length, context):
                self.baselines.withhold(its_rows)
            if describer.is_wanted(finding):
                yield finding
        flagged_for = self.baselines.flagged_for
        flagged_for[:] = (flagged_for + 1) * (anomalous | ((flagged_for > 0) & (self.baselines.tainted > 0)))

    @staticmethod
    def _withholds(finding: Finding, age: int, context: Context) -> bool:
        silences = [s for s in context.silences if s.covers(finding.kind, [finding.subject, *finding.parties])]
        if silences:
            return not all(silence.learn for silence in silences)
        return finding.severity != "info" and age < context.config.detection.accept_after
