"""Alert messages, gathered into the incidents that they tell of."""

from bisect import insort
from typing import Any

from streamdet.alerts.message import SEVERITIES, Alert

MAX_INCIDENTS = 5_000
_MAX_MESSAGES = 50
_MESSAGE_FIELDS = ("sequence", "time", "status", "severity", "kind", "score", "summary")


class Incident:
    def __init__(self, alert: Alert) -> None:
        self.latest = alert
        self.telling = alert  # the latest message from while it lasted: a resolution says only that it is over
        self.severity = 0
        self._score = alert.score
        self._messages: list[dict[str, Any]] = []

    def add(self, alert: Alert) -> None:
        """Messages may come twice, and so out of order, after a worker's crash."""
        if any(message["sequence"] == alert.sequence for message in self._messages):
            return
        insort(self._messages, {name: getattr(alert, name) for name in _MESSAGE_FIELDS}, key=lambda m: m["sequence"])
        if len(self._messages) > _MAX_MESSAGES:
            del self._messages[_MAX_MESSAGES // 2]  # how it began and how it stands matter most
        self.latest = max(self.latest, alert, key=lambda a: a.sequence)
        self.telling = max(self.telling, alert, key=lambda a: (a.status != "resolved", a.sequence))
        self.severity = max(self.severity, SEVERITIES.index(alert.severity))
        self._score = max(self._score, alert.score)

    @property
    def is_open(self) -> bool:
        return self.latest.status != "resolved"

    def headline(self) -> dict[str, Any]:
        alert = self.telling
        return {
            "id": alert.id,
            "sequence": self.latest.sequence,
            "stream": alert.stream,
            "open": self.is_open,
            "started": alert.started,
            "time": self.latest.evidence.get("last_seen", self.latest.time),  # it is resolved some time after that
            "severity": SEVERITIES[self.severity],
            "kind": alert.kind,
            "subject": alert.subject,
            "score": float(self._score),
            "summary": alert.summary,
        }

    def details(self) -> dict[str, Any]:
        return {"test": self.telling.test, "evidence": self.telling.evidence, "messages": list(self._messages)}


class IncidentLog:
    def __init__(self) -> None:
        self.by_id: dict[str, Incident] = {}
        self.forgotten = 0

    def add(self, alert: Alert) -> None:
        if alert.id not in self.by_id:
            if len(self.by_id) == MAX_INCIDENTS:
                self._forget()
            self.by_id[alert.id] = Incident(alert)
        self.by_id[alert.id].add(alert)

    def _forget(self) -> None:
        """Drop a tenth: resolved before open, `info` before what is worth a person's time, and old before new."""
        expendable = sorted(self.by_id.values(), key=lambda incident: (incident.is_open, incident.severity > 0))
        for incident in expendable[: MAX_INCIDENTS // 10]:
            del self.by_id[incident.latest.id]
            self.forgotten += 1
