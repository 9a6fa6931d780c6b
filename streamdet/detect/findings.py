"""What a view is told about a slice, and what it answers."""

from dataclasses import dataclass, field
from typing import Any

from streamdet.alerts.message import Severity, Subject
from streamdet.alerts.silences import Silence
from streamdet.arrays import Mask
from streamdet.config import Config
from streamdet.detect.regions import Region


@dataclass
class Context:
    """A view's `step(summary, context)` scores the slice first, then learns from what it did not flag."""

    config: Config
    limits: dict[tuple[str, str], float]  # by (view, test): the surprise above which there is a finding
    regions: list[Region] = field(default_factory=list)
    silences: list[Silence] = field(default_factory=list)  # those in force
    learn: bool = True  # false under a "do not learn" silence of the whole stream
    partial: bool = False  # the input stopped within this slice: judge no drop, learn nothing


@dataclass
class Finding:
    view: str
    test: str
    surprise: float
    kind: str
    subject: Subject
    summary: str  # one sentence for the operator
    evidence: dict[str, Any]  # plain JSON values, of bounded size
    severity: Severity = "warning"  # `info` pages nobody; incidents raise `warning` to `critical` by size
    rise: bool = True
    traffic: Mask | None = None  # the rows of the slice's sample behind it; findings that share rows are merged
    keys: list[str] = field(default_factory=list)  # an open incident with any of these is the same event
    parties: list[Subject] = field(default_factory=list)  # other hosts and ports that carry most of it
    size: float = 0  # in any one unit; an incident is updated when it doubles


@dataclass
class Reading:
    """One test's verdict on one slice."""

    view: str
    test: str
    surprise: float | None  # -log10 of the chance that a normal slice scores this high; None during warm-up
    findings: list[Finding] = field(default_factory=list)


@dataclass
class Fit:
    """The present state of a view's model, for metrics and the page."""

    spectrum: list[float]  # share of the variance per component, descending
    rank: int
    drift: list[float] = field(default_factory=list)  # degrees between each component and its earlier match
    pairing: list[int] = field(default_factory=list)  # that match's index, or -1 for a new component
    labels: list[str] = field(default_factory=list)  # what each component consists of


@dataclass
class Verdict:
    readings: list[Reading]
    fit: Fit | None = None
    # From the network view: `bits_per_second`, `packets_per_second` and `flows_per_second` for traffic;
    # `total` and the first 100 counters, each as `counter:NAME`, for count windows.
    observed: dict[str, float] = field(default_factory=dict)
    expected: dict[str, float] = field(default_factory=dict)  # the forecast made before the slice, same keys
