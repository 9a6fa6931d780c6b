"""Tells an empty slice on a sparse stream, which is zero traffic, from missing data."""

from dataclasses import dataclass

from msgspec.structs import replace

from streamdet.alerts.message import Alert, Subject, incident_id
from streamdet.times import DAY, HOUR, Duration, rfc3339

_DENSE = 20  # records in each recent slice; at that rate an empty one is no accident
_STEADY_SLICES = 20
_MISSED_WINDOWS = 2


@dataclass
class Gaps:
    dense_run: int = 0  # recent slices with many records, less a penalty for each thin one and each gap
    longest_pause: float = 0  # in slices, fading

    def tolerated(self, length: int, counts: bool) -> int:
        """How many empty slices in a row the stream's history makes plausible."""
        if counts:
            return max(_MISSED_WINDOWS, int(3 * self.longest_pause))
        if self.dense_run >= _STEADY_SLICES:
            return int(2 * self.longest_pause) if self.dense_run < 3 * _STEADY_SLICES else 0
        return min(max(60, int(4 * self.longest_pause)), max(60, 6 * HOUR // length))

    def learn(self, pause: int, tolerated: int, records: int, length: int) -> None:
        change = (1 if records >= _DENSE else -_STEADY_SLICES // 2) - _STEADY_SLICES * bool(pause)
        self.dense_run = 0 if 0 < pause <= tolerated else max(0, min(self.dense_run + change, 9 * _STEADY_SLICES))
        # A pause that was too long counts only in part, so regular ones become normal and one outage does not.
        self.longest_pause = max(self.longest_pause * 0.5 ** (length / DAY), min(pause, tolerated + 1))


def gap_alerts(stream: str, start: int, end: int, length: int) -> tuple[Alert, Alert]:
    """The opening and the resolution of the incident for data missing from `start` to `end`."""
    opened = Alert(
        id=incident_id(stream, start, "gap"),
        sequence=0,
        status="open",
        stream=stream,
        started=rfc3339(start),
        time=rfc3339(start + length),
        severity="warning",
        test="feed",
        kind="feed",
        subject=Subject("stream", stream),
        score=0.0,
        summary=f"Stream {stream} has no data from {rfc3339(start)} on, which its history makes improbable",
        evidence={"tests": ["feed"], "problem": "gap"},
    )
    summary = f"Stream {stream} has data again after {Duration(end - start)}; nothing was learned from the gap"
    return opened, replace(opened, sequence=1, status="resolved", time=rfc3339(end + length), summary=summary)
