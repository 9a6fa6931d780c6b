"""What the detector says of each slice: the source of alerts, score files, metrics and the page."""

from dataclasses import dataclass, field

from streamdet.alerts.message import Alert
from streamdet.detect.findings import Fit


@dataclass
class TestScore:
    view: str
    test: str
    score: float | None
    threshold: float


@dataclass
class SliceReport:
    stream: str
    start: int
    length: int
    score: float | None  # None during warm-up and for missing data
    threshold: float
    warm_up: float  # 0 to 1
    counts: bool = False  # count windows, not traffic
    missing: bool = False
    totals: tuple[int, int, int] = (0, 0, 0)  # flows, packets, bytes; zeros for count windows
    tests: list[TestScore] = field(default_factory=list)
    fits: dict[str, Fit] = field(default_factory=dict)  # by view
    observed: dict[str, float] = field(default_factory=dict)  # keys as in findings.Verdict
    expected: dict[str, float] = field(default_factory=dict)
    alerts: list[Alert] = field(default_factory=list)
    open_incidents: dict[str, int] = field(default_factory=dict)  # by severity
