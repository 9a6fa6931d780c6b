"""Turns the faults of the feed that are present at each check into alerts."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from streamdet.alerts.message import Alert, Severity, Subject, incident_id
from streamdet.times import HOUR, SECOND, rfc3339

_LASTING = ("no_input", "silent_topic", "silent_exporter", "silent_stream", "lag")
PROBLEMS = (*_LASTING, "unreadable", "late", "clock_skew", "lost_summaries")

_CLEAR_CHECKS = 3  # in a row, for a fault that shows only when records arrive, so that a bursty feed does not flap
_REMIND_AFTER = 12 * HOUR


@dataclass
class Problem:
    kind: str
    subject: Subject
    summary: str
    evidence: dict[str, Any] = field(default_factory=dict)
    severity: Severity = "warning"
    stream: str = "default"


@dataclass
class FeedIncidents:
    open: dict[str, Alert] = field(default_factory=dict)  # the latest message of each
    published: dict[str, int] = field(default_factory=dict)
    clear_checks: dict[str, int] = field(default_factory=dict)

    def update(self, problems: list[Problem], time: int, shard: int | None) -> list[Alert]:
        time -= time % SECOND
        present = {_key(problem.kind, problem.subject): problem for problem in problems}
        alerts = [self._resolve(key, time) for key in list(self.open) if key not in present and self._has_cleared(key)]
        for key, problem in present.items():
            self.clear_checks[key], last = 0, self.open.get(key)
            worse = last and (last.severity, problem.severity) == ("warning", "critical")
            if not last or worse or time - self.published[key] > _REMIND_AFTER:
                self.open[key], self.published[key] = _alert(problem, time, shard, last), time
                alerts.append(self.open[key])
        return alerts

    def _has_cleared(self, key: str) -> bool:
        self.clear_checks[key] += 1
        return self.open[key].evidence["problem"] in _LASTING or self.clear_checks[key] >= _CLEAR_CHECKS

    def _resolve(self, key: str, time: int) -> Alert:
        last = self.open.pop(key)
        del self.published[key], self.clear_checks[key]
        summary = f"Over: {last.summary}"
        return replace(last, sequence=last.sequence + 1, status="resolved", time=rfc3339(time), summary=summary)


def _key(kind: str, subject: Subject) -> str:
    return f"{kind} {subject.type} {subject.value}"


def _alert(problem: Problem, time: int, shard: int | None, last: Alert | None) -> Alert:
    return Alert(
        id=last.id if last else incident_id(_key(problem.kind, problem.subject), time, shard),
        sequence=last.sequence + 1 if last else 0,
        status="update" if last else "open",
        stream=problem.stream,
        started=last.started if last else rfc3339(time),
        time=rfc3339(time),
        severity=problem.severity,
        test="feed",
        kind="feed",
        subject=problem.subject,
        score=0.0,
        summary=problem.summary,
        evidence={"tests": ["feed"], "problem": problem.kind, **problem.evidence},
    )
