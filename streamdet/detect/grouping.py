"""Gathers the findings of one slice that have the same cause."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats
from streamdet.detect.findings import Finding

# The entities view can name a culprit, the records view a kind of traffic, the network view only the whole.
VIEW_ORDER = {"entities": 0, "records": 1, "network": 2}


@dataclass
class Event:
    """The first finding describes it; the others confirm it."""

    findings: list[Finding]
    significant: list[Finding] = field(default_factory=list)  # those above their limit; the rest only keep it open

    @property
    def lead(self) -> Finding:
        return self.findings[0]


def group_findings(findings: Sequence[Finding], row_weights: Floats) -> list[Event]:
    """`row_weights` tells how many records each row of the slice's sample stands for."""
    events: list[Event] = []
    for finding in sorted(findings, key=lambda f: (VIEW_ORDER[f.view], f.severity == "info", -f.size, -f.surprise)):
        affinities = [_affinity(finding, event.lead, row_weights) for event in events]
        if any(affinities):
            events[int(np.argmax(affinities))].findings.append(finding)
        else:
            events.append(Event([finding]))
    return events


def counters_of(finding: Finding) -> list[str]:
    return [column["name"] for column in finding.evidence.get("columns", [])]


def _affinity(finding: Finding, lead: Finding, row_weights: Floats) -> float:
    if finding.view == "entities":
        return 0  # that view has told its findings apart itself
    if finding.view == "network":
        if lead.view != "network":
            return (1 + lead.size) * (finding.rise == lead.rise)
        ours, theirs = set(counters_of(finding)), set(counters_of(lead))
        return float(bool(ours & theirs) or "stream" in (finding.subject.type, lead.subject.type))
    if finding.traffic is None or lead.traffic is None:
        return float(finding.subject == lead.subject)
    shared = row_weights[finding.traffic & lead.traffic].sum()
    smaller = min(row_weights[finding.traffic].sum(), row_weights[lead.traffic].sum())
    return float(shared) if shared > 0.4 * smaller else 0
