"""Applies the operator's regions to a slice."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamdet.arrays import Floats
from streamdet.detect.coordinates import Coordinates
from streamdet.detect.findings import Finding
from streamdet.detect.records.rare import rare_finding
from streamdet.detect.records.traffic import Traffic
from streamdet.detect.regions import Region, known_bad_surprise
from streamdet.slicing.shapes import unpack_shapes
from streamdet.slicing.summary import TrafficSummary


def known_bad_findings(summary: TrafficSummary, regions: Sequence[Region], test: str, limit: float) -> list[Finding]:
    findings = []
    for region, traffic in _inside(summary, [region for region in regions if region.verdict == "bad"]):
        finding = rare_finding(traffic, test, known_bad_surprise(limit), f"in {region.label()}")
        finding.evidence["known_bad"] = region.comment[:200]
        findings.append(finding)
    return findings


def known_good_shares(summary: TrafficSummary, regions: Sequence[Region]) -> Floats:
    """The share of each shape's records that lies in a known-good region."""
    shapes = summary.shapes
    counts = np.zeros(len(shapes.key))
    for _, traffic in _inside(summary, [region for region in regions if region.verdict == "good"]):
        counts += np.bincount(shapes.key.searchsorted(traffic.shape), traffic.count, len(counts))
    return np.minimum(np.round(counts / shapes.count, 6), 1)


def _inside(summary: TrafficSummary, regions: Sequence[Region]) -> Iterator[tuple[Region, Traffic]]:
    if not regions:
        return
    shapes = Coordinates(unpack_shapes(summary.shapes.key))
    for region in regions:
        if len(candidates := np.flatnonzero(region.holds(shapes))):
            traffic = Traffic.of(summary, candidates)
            if (inside := region.holds(traffic.coordinates())).any():
                yield region, traffic.take(inside)
