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
from streamdet.detect.entities.measures import AMONG_PEERS, FLOWS, MEASURES, PEERS, SHORTFALL, SPANS, TREND, measure
from streamdet.detect.entities.noise import JointCalibrator, Noise, rarity_among_peers, sorts_of
from streamdet.detect.entities.outages import group_outages
from streamdet.detect.entities.peers import PeerModel
from streamdet.detect.entities.silenced import rows_not_to_learn
from streamdet.detect.entities.traffic import IndexedTraffic
from streamdet.detect.findings import Context, Finding, Reading, Verdict
from streamdet.slicing import keys
from streamdet.slicing.cells import most_lost, weights
from streamdet.slicing.hashing import locate
from streamdet.slicing.summary import TrafficSummary
from streamdet.times import HOUR, to_datetime

_CEILING_HALF_LIFE = 6 * HOUR
_FADE_EVERY = 16  # slices
_SETTLING = LAG + 5  # slices before ceilings mean anything
_ONGOING = 0.7  # of the limit: what an anomaly must keep up to count as going on
_MAX_FLAGS = 4096
_PEERS_EVERY = 3  # slices; habits change slowly
_NO_ROWS = np.zeros(0, np.int64), np.zeros(0)


@dataclass
class EntitiesView:
    TESTS: ClassVar[dict[str, float]] = {"residual": 1.0}

    baselines: Baselines = field(default_factory=Baselines)
    noise: Noise = field(default_factory=Noise)
    calibrator: JointCalibrator = field(default_factory=JointCalibrator)
    peers: PeerModel = field(default_factory=PeerModel)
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
        unseen = most_lost(summary.cells, config.slicing.max_entities)
        above, ratios = baselines.observe(rows, values, self.tick, self.hour, carried, unseen)

        row_keys = baselines.key[above]
        at_home = self.home.holds(row_keys, config.detection.own_networks)
        sorts = sorts_of(row_keys, at_home)
        scores = self.noise.rarity(sorts, ratios)

        odd_rows, odd_ratios = self.peers.step(baselines, context.learn) if self.tick % _PEERS_EVERY == 0 else _NO_ROWS

        reading = Reading("entities", "residual", None)
        if self.tick >= config.detection.warm_up:
            flags = self._flags(above, ratios, scores, context) + self._peer_flags(odd_rows, odd_ratios, context)
            reading.surprise = max(
                [self.calibrator.surprise(float(scores.max(initial=0))), *(f.surprise for f in flags)]
            )
            reading.findings = list(self._findings(flags, rows, values, summary, context)) if flags else []
            baselines.count_flagged(np.array([flag.row for flag in flags], np.int64))
        if context.learn and not context.partial:
            baselines.withhold(rows_not_to_learn(baselines.key, context.silences))
            baselines.learn(self.tick, self.hour)
            self.home.learn(summary.cells, self.tick)
            self.usual_flows += max(0.05, 1 / (self.tick + 1)) * (flows - self.usual_flows)
            if self.tick >= _SETTLING:
                self.noise.learn(sorts, ratios, baselines.id[above], baselines.tainted[above] > 0)
            if self.tick >= 2 * _SETTLING:
                self.calibrator.learn(float(scores[baselines.flagged_for[above] == 0].max(initial=0)))
        self.tick += 1
        return Verdict([reading])

    def forget_seasons(self) -> None:
        self.baselines.daily_peaks[:] = self.baselines.daily_worth[:] = 0

    def _keep_time(self, summary: TrafficSummary, timezone: str) -> None:
        hour = to_datetime(summary.start).astimezone(ZoneInfo(timezone)).hour
        if self.hour not in (hour, -1):
            self.baselines.close_hour(self.hour)
        self.hour = hour
        if self.tick % _FADE_EVERY == 0:
            self.baselines.fade(0.5 ** (_FADE_EVERY * min(summary.length / _CEILING_HALF_LIFE, 1 / 100)))

    def _thresholds(self, rows: Ints, context: Context) -> Floats:
        threshold = self.calibrator.score_at(context.limits["entities", "residual"])
        return np.where(self.baselines.flagged_for[rows] > 0, _ONGOING * threshold, threshold)

    def _flags(self, above: Ints, ratios: Floats, scores: Floats, context: Context) -> list[Flag]:
        best = scores.max(axis=1, initial=0)
        chosen = np.flatnonzero(best > self._thresholds(above, context))
        flags = []
        for index in chosen[np.lexsort((self.baselines.id[above[chosen]], -best[chosen]))[:_MAX_FLAGS]]:
            span, which = divmod(int(scores[index].argmax()), len(MEASURES))
            flags.append(self._flag(above[index], which, SPANS[span], ratios[index, span, which], best[index]))
        return flags

    def _peer_flags(self, rows: Ints, ratios: Floats, context: Context) -> list[Flag]:
        flags = []
        for row, ratio, threshold in zip(rows, ratios, self._thresholds(rows, context), strict=True):
            traffic_class = int(keys.split_tags(self.baselines.key[row, 2])[2])
            rarity = rarity_among_peers(traffic_class, float(ratio / max(1, self.baselines.excused[row])))
            if rarity > threshold:
                flags.append(self._flag(row, PEERS, AMONG_PEERS, ratio, rarity))
        return flags

    def _flag(self, row: int, which: int, basis: str, ratio: float, rarity: float) -> Flag:
        entity_type, direction, traffic_class = map(int, keys.split_tags(self.baselines.key[row, 2]))
        surprise = self.calibrator.surprise(float(rarity))
        return Flag(int(row), -1, entity_type, direction, traffic_class, which, basis, float(ratio), surprise)

    def _findings(
        self, flags: list[Flag], rows: Ints, values: Floats, summary: TrafficSummary, context: Context
    ) -> Iterator[Finding]:
        baselines = self.baselines
        for flag, cell in zip(flags, locate(summary.cells.id, baselines.id[[f.row for f in flags]]), strict=True):
            flag.cell = int(cell)
        describer = Describer(summary, values, baselines, context.config.detection)
        explained = [(describer.outage(same), same) for same in group_outages(flags, baselines.key)]
        rises = {flag.row: flag for flag in reversed(flags) if flag.measure != SHORTFALL and flag.cell >= 0}
        if rises:
            habit = np.where(rows >= 0, weights(baselines.mean[rows, :3].astype(np.float64)), 0)
            habit[[flag.cell for flag in flags if flag.basis == AMONG_PEERS and flag.cell >= 0]] = 0
            traffic = IndexedTraffic(
                summary, np.clip(1 - habit / np.maximum(weights(summary.cells.volume), 1e-9), 0, 1)
            )
            culprits = trace(list(rises.values())[::-1], traffic, len(rows))
            explained += [(describer.rise(culprit, traffic), culprit.flags) for culprit in culprits]

        for finding, its_flags in explained:
            its_rows = np.array([flag.row for flag in its_flags])
            baselines.end_trend(its_rows[[flag.basis != SPANS[TREND] for flag in its_flags]])
            if self._withholds(finding, int(baselines.flagged_for[its_rows].max()) * summary.length, context):
                baselines.withhold(its_rows)
            else:
                baselines.excuse(its_rows)
            yield finding

    @staticmethod
    def _withholds(finding: Finding, age: int, context: Context) -> bool:
        silences = [s for s in context.silences if s.covers(finding.kind, [finding.subject, *finding.parties])]
        if silences:
            return not all(silence.learn for silence in silences)
        return finding.severity != "info" and age < context.config.detection.accept_after
