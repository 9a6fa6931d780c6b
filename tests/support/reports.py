"""Slice reports and alerts made by hand, for tests of what displays them."""

from streamdet.alerts.message import Alert, Subject
from streamdet.detect import report as reports
from streamdet.detect.findings import Fit
from streamdet.times import MINUTE, SECOND, rfc3339

START = 1_742_169_600 * SECOND  # 2025-03-17 00:00 UTC
FIT = Fit([0.6, 0.3, 0.1], 2, drift=[3.0, 5.0], pairing=[0, 1], labels=["web", "names"])


def slice_report(minute, rate=1e6, score=1.0, **changes):
    fields = {
        "stream": "default",
        "start": START + minute * MINUTE,
        "length": MINUTE,
        "score": score,
        "threshold": 3.0,
        "warm_up": 1.0,
        "tests": [reports.TestScore("network", "residual", score, 4.0)],
        "fits": {"network": FIT},
        "observed": {"bits_per_second": rate, "flows_per_second": 50.0},
        "expected": {"bits_per_second": 1e6, "flows_per_second": 50.0},
    }
    return reports.SliceReport(**fields | changes)


def alert(incident="a", sequence=0, status="open", minute=0, subject="192.0.2.7", **changes):
    fields = {
        "id": incident,
        "sequence": sequence,
        "status": status,
        "stream": "default",
        "started": rfc3339(START + minute * MINUTE),
        "time": rfc3339(START + (minute + sequence + 1) * MINUTE),
        "severity": "warning",
        "test": "residual",
        "kind": "flood",
        "subject": Subject("host", subject),
        "score": 9.0,
        "summary": f"message {sequence}",
        "evidence": {"tests": ["residual"], "message": sequence},
    }
    return Alert(**fields | changes)
