"""Applies the operator's regions and silences to a slice."""

from collections.abc import Iterator, Sequence
from ipaddress import ip_network

import numpy as np

from streamdet.alerts.silences import Silence
from streamdet.arrays import Floats, Mask
from streamdet.detect.coordinates import Coordinates
from streamdet.detect.findings import Finding
from streamdet.detect.records.traffic import Traffic, rare_finding
from streamdet.detect.regions import Region, known_bad_surprise
from streamdet.network import within
from streamdet.slicing.shapes import unpack_shapes
from streamdet.slicing.summary import TrafficSummary


def known_bad_findings(summary: TrafficSummary, regions: Sequence[Region], test: str, limit: float) -> list[Finding]:
    findings = []
    for region, traffic in _inside(summary, regions):
        finding = rare_finding(traffic, test, known_bad_surprise(limit), f"in {region.label()}")
        finding.evidence["known_bad"] = region.comment[:200]
        findings.append(finding)
    return findings


def region_shares(summary: TrafficSummary, regions: Sequence[Region]) -> Floats:
    """The share of each shape's records that lies in one of the regions."""
    return _shares(summary, [traffic for _, traffic in _inside(summary, regions)])


def unlearned_shares(summary: TrafficSummary, silences: Sequence[Silence]) -> Floats:
    """The share of each shape's records that a "do not learn" silence of a prefix or port covers."""
    silences = [s for s in silences if not (s.learn or s.kind) and (s.prefix or s.port)]
    if not silences:
        return np.zeros(len(summary.shapes.key))
    traffic = Traffic.of(summary, np.arange(len(summary.shapes.key)))
    return _shares(summary, [traffic.take(_covered(traffic, silence)) for silence in silences])


def _covered(traffic: Traffic, silence: Silence) -> Mask:
    covered = traffic.port == silence.port_number if silence.port else np.ones(len(traffic.port), np.bool_)
    if silence.prefix:
        network = ip_network(silence.prefix)
        covered &= within(traffic.records.src, network) | within(traffic.records.dst, network)
    return covered


def _shares(summary: TrafficSummary, parts: Sequence[Traffic]) -> Floats:
    shapes = summary.shapes
    counts = np.zeros(len(shapes.key))
    for traffic in parts:
        counts += np.bincount(shapes.key.searchsorted(traffic.shape), traffic.count, len(counts))
    return np.minimum(np.round(counts / shapes.count, 6), 1) if parts else counts


def _inside(summary: TrafficSummary, regions: Sequence[Region]) -> Iterator[tuple[Region, Traffic]]:
    if not regions:
        return
    shapes = Coordinates(unpack_shapes(summary.shapes.key))
    for region in regions:
        if len(candidates := np.flatnonzero(region.holds(shapes))):
            traffic = Traffic.of(summary, candidates)
            if (inside := region.holds(traffic.coordinates())).any():
                yield region, traffic.take(inside)
