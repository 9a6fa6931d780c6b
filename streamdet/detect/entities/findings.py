"""Culprits and silent services, as findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamdet.alerts.describe import rates, rounded, subject_filter
from streamdet.alerts.message import Subject
from streamdet.arrays import Floats
from streamdet.config import DetectionConfig
from streamdet.detect.entities import evidence, kinds, sentences
from streamdet.detect.entities.attribution import Culprit, Flag
from streamdet.detect.entities.baselines import Baselines
from streamdet.detect.entities.measures import AMONG_PEERS, MEASURES
from streamdet.detect.entities.traffic import DESTINATION, SERVICE, SOURCE, IndexedTraffic, subject_of
from streamdet.detect.findings import Finding
from streamdet.slicing import keys
from streamdet.slicing.cells import weights
from streamdet.slicing.hashing import locate
from streamdet.slicing.summary import TrafficSummary

_EVERYDAY_KINDS = ("surge", "heavy_transfer")  # what ordinary use looks like; recorded, but nobody is woken


@dataclass
class Describer:
    summary: TrafficSummary
    values: Floats  # the measures of its cells
    baselines: Baselines
    config: DetectionConfig

    def rise(self, culprit: Culprit, traffic: IndexedTraffic) -> Finding:
        if not len(culprit.core):
            return self._unexplained(culprit.flags)
        pattern = kinds.Pattern.of(culprit, traffic)
        kind, facet = kinds.name(pattern)
        parties = {each: traffic.subject(each, record) for each, record in culprit.fixed.items()}
        record = culprit.fixed[facet]
        direction = evidence.direction(culprit, traffic, facet, self.config.own_networks)
        if kind == "exfiltration" and self.config.own_networks and direction != "outbound":
            kind = "heavy_transfer"

        details = self._details(culprit.flags, *self._telling_cell(culprit, traffic, facet))
        unit = sentences.telling_unit(kind, pattern)
        from_peers = all(flag.basis == AMONG_PEERS for flag in culprit.flags)
        usual = "no other host does so much" if from_peers else sentences.usual_rate(details, unit)
        hosts = [flag for flag in culprit.flags if flag.entity_type == keys.HOST]
        if SOURCE in parties and DESTINATION not in parties:  # a scanner shares its targets with other scanners
            hosts = [flag for flag in hosts if self._subject(flag) == parties[SOURCE]]
        return Finding(
            "entities",
            "residual",
            max(flag.surprise for flag in culprit.flags),
            kind,
            parties[facet],
            sentences.sentence(kind, pattern, parties, sentences.both_rates(details, unit)[0], usual),
            {"direction": direction} | details | evidence.traffic_evidence(culprit, traffic, facet),
            severity="info" if kind in _EVERYDAY_KINDS else "warning",
            traffic=culprit.reach,
            keys=[f"{traffic.cell_ids[facet, record]:x}", *self._keys([culprit.flags[0], *hosts][:32])],
            parties=[party for each, party in parties.items() if each <= SERVICE and each != facet],
            size=float(weights(traffic.volume[culprit.core].sum(axis=0, keepdims=True))[0]),
        )

    def outage(self, flags: Sequence[Flag]) -> Finding:
        """The first flag is the subject; the others fell silent with it."""
        subject, *others = (self._subject(flag) for flag in flags)
        details = self._details(flags, flags[0].row, flags[0].cell)
        observed, expected = sentences.both_rates(details, "flows_per_second")
        ports = [other for other in others if other.type == "port"][:1]
        where = f" on {ports[0].value}" if ports and subject.type != "port" else ""
        return Finding(
            "entities",
            "residual",
            max(flag.surprise for flag in flags),
            "outage",
            subject,
            f"{subject.value} has stopped answering{where}: it sends {observed}; {expected} is usual",
            {"direction": "outbound"} | details | {"capture_filter": subject_filter(subject)},
            rise=False,
            keys=[f"outage {key}" for key in self._keys(flags)],
            parties=ports,
            size=float(self.baselines.mean[flags[0].row, 0]),
        )

    def _telling_cell(self, culprit: Culprit, traffic: IndexedTraffic, facet: int) -> tuple[int, int]:
        """The subject's own row and cell, unless its usual traffic would hide the event."""
        record, flag = culprit.fixed[facet], culprit.flags[0]
        cell = int(traffic.cells[facet, record])
        if cell < 0 or traffic.cell_novelty[cell] < 0.5:
            return flag.row, flag.cell
        return int(locate(self.baselines.id, self.summary.cells.id[cell : cell + 1])[0]), cell

    def _unexplained(self, flags: Sequence[Flag]) -> Finding:
        flag, subject = flags[0], self._subject(flags[0])
        details = self._details(flags, flag.row, flag.cell)
        unit = "bits_per_second" if MEASURES[flag.measure] == "bytes" else "flows_per_second"
        verb = "carries" if subject.type == "port" else "sends" if flag.direction == keys.SENDS else "receives"
        sort, usual = keys.CLASSES[flag.traffic_class].replace("_", " "), sentences.usual_rate(details, unit)
        return Finding(
            "entities",
            "residual",
            flag.surprise,
            "unusual",
            subject,
            f"{subject.value} {verb} {sentences.both_rates(details, unit)[0]} of {sort} traffic; {usual}",
            {"direction": "outbound" if verb == "sends" else "inbound"}
            | details
            | {"capture_filter": subject_filter(subject)},
            severity="info",
            keys=self._keys(flags),
        )

    def _details(self, flags: Sequence[Flag], row: int, cell: int) -> dict[str, Any]:
        length, totals = self.summary.length, self.summary.totals.sum(axis=0)
        volume = self.values[cell, :3] if cell >= 0 else np.zeros(3)
        usual = self.baselines.mean[row, :3].astype(np.float64) if row >= 0 else np.zeros(3)
        strongest = max(flags, key=lambda flag: flag.surprise)
        return {
            "traffic_class": keys.CLASSES[flags[0].traffic_class],
            "observed": rates(volume[0], volume[1], volume[2], length),
            "expected": rates(usual[0], usual[1], usual[2], length),
            "share_of_traffic": rounded(min(1, float((np.abs(volume - usual) / np.maximum(totals, 1e3)).max()))),
            "trigger": {
                "entity": self._subject(strongest).value,
                "measure": MEASURES[strongest.measure],
                "basis": strongest.basis,
                "ratio": rounded(strongest.ratio),
            },
        }

    def _subject(self, flag: Flag) -> Subject:
        return subject_of(flag.entity_type, *self.baselines.key[flag.row, :2])

    def _keys(self, flags: Sequence[Flag]) -> list[str]:
        return [f"{self.baselines.id[flag.row]:x}" for flag in flags]
