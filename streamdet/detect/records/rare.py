"""Finds a few records that lie far from a fit, among shapes that the stream has hardly seen."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from streamdet.alerts.describe import rounded
from streamdet.arrays import U64, Floats, Ints, Mask
from streamdet.detect.findings import Finding, Reading
from streamdet.detect.records.backlog import Backlog
from streamdet.detect.records.present import Slice
from streamdet.detect.records.scale import Scale
from streamdet.detect.records.space import services
from streamdet.detect.records.traffic import Traffic, rare_finding
from streamdet.slicing.shapes import unpack_shapes
from streamdet.slicing.summary import TrafficSummary

_CANDIDATES = 64, 4096  # the fewest and most shapes whose neighbours are looked up
_SUSPECTS = 24, 512
_MOST_FINDINGS = 3
_AS_STRANGE = 0.5  # as a group's first shape, to belong to it
_ENOUGH_RECORDS = 16  # more add no evidence: a long download is no odder than a brief one
_FEWEST_FOR_WARNING = 3


@dataclass(eq=False)
class Suspects:
    """The slice's least familiar shapes. A shape that is far from the fit every day is no news."""

    keys: U64
    novel: Floats  # records in the last few slices, discounted by how many like them were seen before
    held: Mask  # already flagged
    related: Mask  # for each pair

    @classmethod
    def among(cls, now: Slice, backlog: Backlog) -> Self:
        shapes, normal = now.shapes, now.normal
        count = shapes.count * (1 - now.good) * ~backlog.accepted(shapes.key)
        places = _most_novel(_discounted(count, normal.times_seen(shapes.key)), _CANDIDATES)
        keys = shapes.key[places]
        novel = _discounted(count[places] + backlog.recent_count(keys), normal.times_seen_nearby(keys))
        chosen = _most_novel(novel, _SUSPECTS)
        places, keys = places[chosen], keys[chosen]
        return cls(keys, novel[chosen], backlog.held(keys), _related(now.summary, places))


def _discounted(count: Floats, seen: Floats) -> Floats:
    return np.minimum(count, _ENOUGH_RECORDS) * (count / np.maximum(count + seen, 1e-9)) ** 3


def _most_novel(novel: Floats, limits: tuple[int, int]) -> Ints:
    """The places of the shapes that are new, or failing those the least familiar, in ascending order."""
    fewest, most = limits
    top = np.argsort(-novel, kind="stable")[: min(max(int(np.count_nonzero(novel >= 0.5)), fewest), most)]
    return np.sort(top[novel[top] > 0])


@dataclass(eq=False)
class Group:
    members: Mask  # of the suspects
    strangeness: float
    novel: float
    score: float


def strangest_groups(suspects: Suspects, strangeness: Floats) -> list[Group]:
    """Odd records seldom share one shape, so the evidence of related shapes adds up. The strongest group is first."""
    member = suspects.related & (strangeness >= _AS_STRANGE * strangeness[:, None])
    groups: list[Group] = []
    while len(groups) < _MOST_FINDINGS and member.any():
        novel = member @ suspects.novel
        scores = np.sqrt(strangeness) * np.minimum(novel, _ENOUGH_RECORDS)
        first = scores.argmax()
        chosen = member[first].copy()
        groups.append(Group(chosen, float(strangeness[first]), float(novel[first]), float(scores[first])))
        member[chosen] = member[:, chosen] = False
    return groups


@dataclass(eq=False)
class RareTest:
    name: str
    scale: Scale = field(default_factory=lambda: Scale.bounded(max_shape=0.07))

    def step(self, now: Slice, suspects: Suspects, strangeness: Floats, backlog: Backlog) -> Reading:
        """`strangeness` is each suspect's squared distance from the fit, over what is usual there."""
        groups = strangest_groups(suspects, strangeness)
        reading = Reading("records", self.name, self.scale.surprise(groups[0].score) if now.warm else None)
        ordinary = 0.0
        for group in groups:
            keys, ongoing = suspects.keys[group.members], suspects.held[group.members].any()
            if now.warm and self.scale.surprise(group.score) > now.limit(self.name):
                reading.findings.append(self._finding(now.traffic(keys), group, bool(backlog.recurring(keys).any())))
                backlog.hold(keys, now.summary.start)
                if now.learning and not ongoing:
                    self.scale.drop_lead_in()
            elif not ongoing:
                ordinary = max(ordinary, group.score)
        if now.learning:
            self.scale.learn(ordinary)
        return reading

    def _finding(self, traffic: Traffic, group: Group, recurring: bool) -> Finding:
        context = f"unlike the other {int(traffic.summary.shapes.count.sum()) - traffic.total:,}"
        finding = rare_finding(traffic, self.name, self.scale.surprise(group.score), context)
        finding.evidence["times_expected_error"] = rounded(group.strangeness)
        if recurring or group.novel < _FEWEST_FOR_WARNING:
            finding.severity = "info"
        return finding


def _related(summary: TrafficSummary, places: Ints) -> Mask:
    """Which pairs of shapes share their service, their class and flags, or their example's sender."""
    shapes = unpack_shapes(summary.shapes.key[places])
    traits = services(shapes), shapes.traffic_class << 8 | shapes.flags, summary.shapes.example.src[places, 1]
    related: Mask = np.logical_or.reduce([trait == trait[:, None] for trait in traits])
    return related
