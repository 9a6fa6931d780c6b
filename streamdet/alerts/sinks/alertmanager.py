"""Incidents as leases in Alertmanager's API v2: renewed while they last, and ended when they resolve.

Alertmanager knows an alert by its labels, so those hold only what never changes. Routing needs the severity, which
can change: an incident therefore has one lease for each severity it has reached, and all of them end together.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from streamdet.alerts.sinks.endpoint import Endpoint
from streamdet.alerts.sinks.sink import Message, Sink
from streamdet.config.sinks import AlertmanagerConfig
from streamdet.labels import stream_label
from streamdet.times import DAY, MINUTE, rfc3339

_PATH = "/api/v2/alerts"
_RESENDS_PER_LEASE = 4
_REPEAT_RESOLUTION = 5 * MINUTE  # for replicas that missed it
_ABANDONED_AFTER = 2 * DAY  # without a message: the detector's state was reset, and no resolution will come


@dataclass
class _Incident:
    labels: dict[str, str]
    started: int
    severities: set[str]
    latest: Message
    fired: int | None = None  # when Alertmanager first had it; None while that is still owed
    ended: int | None = None
    due: int = 0


class AlertmanagerSink(Sink):
    name = "alertmanager"

    def __init__(self, config: AlertmanagerConfig, max_age: int, deployment: str) -> None:
        super().__init__(config, max_age)
        self._config = config
        self._deployment = deployment
        self._replicas = [
            Endpoint(f"Alertmanager at {url}", url.rstrip("/").removesuffix(_PATH) + _PATH, config)
            for url in config.urls
        ]

    def assign(self, committed: Mapping[int, int | None]) -> None:
        super().assign(committed)
        self._incidents: dict[str, _Incident] = {}

    def _track(self, message: Message, is_history: bool) -> None:
        alert = message.alert
        if is_history and alert.status == "resolved":
            self._incidents.pop(alert.id, None)  # if it was still held, its lease runs out
            return
        incident = self._incidents.setdefault(
            alert.id, _Incident(self._labels(message), message.started, set(), message)
        )
        incident.latest, incident.ended, incident.due = message, None, 0
        is_new_lease = alert.severity in self._severities and alert.severity not in incident.severities
        if is_new_lease and (alert.status != "resolved" or not incident.severities):
            incident.severities.add(alert.severity)
            incident.fired = message.published if is_history else None

    def _labels(self, message: Message) -> dict[str, str]:
        return {
            "alertname": "StreamdetFeed" if message.alert.test == "feed" else "StreamdetIncident",
            "deployment": self._deployment,
            "stream": stream_label(message.alert.stream),
            "incident": message.alert.id,
        }

    async def _send(self) -> bool:
        now = self.clock()
        self._end_incidents(now)
        due = [incident for incident in self._incidents.values() if incident.due <= now]
        covered = list(self._queue)
        body = msgspec.json.encode([lease for incident in due for lease in self._leases(incident, now)])
        if not due and not covered:
            return True
        outcomes = await asyncio.gather(*(self._post(replica, body) for replica in self._replicas))
        if set(outcomes) == {"failed"}:  # one replica is enough to notify; resends bring the others up to date
            return False
        for message in covered:
            self._settle(message, "accepted" if "accepted" in outcomes else "rejected")
        for incident in due:
            incident.fired = incident.fired or now
            incident.due = now + self._config.resend
            if incident.ended and now >= incident.ended + _REPEAT_RESOLUTION:
                self._incidents.pop(incident.latest.alert.id, None)
        return True

    def _end_incidents(self, now: int) -> None:
        """An alert that ends before its group is flushed notifies nobody, so each fires for `min_firing`."""
        for incident in self._incidents.values():
            is_over = incident.latest.alert.status == "resolved" or now > incident.latest.published + _ABANDONED_AFTER
            if is_over and not incident.ended and incident.fired and now >= incident.fired + self._config.min_firing:
                incident.ended, incident.due = now, now

    def _leases(self, incident: _Incident, now: int) -> list[dict[str, Any]]:
        alert = incident.latest.alert
        lease = {
            # Event time may run ahead of the wall clock, and Alertmanager refuses an end before the start.
            "startsAt": rfc3339(min(incident.started, incident.ended or now)),
            "endsAt": rfc3339(incident.ended or now + _RESENDS_PER_LEASE * self._config.resend),
            "annotations": {
                "summary": alert.summary,
                "status": alert.status,
                "kind": alert.kind,
                "subject_type": alert.subject.type,
                "subject": alert.subject.value,
                "stream": alert.stream,
                "test": alert.test,
                "score": f"{alert.score:.1f}",
                "time": alert.time,
            },
        }
        return [lease | {"labels": incident.labels | {"severity": each}} for each in sorted(incident.severities)]
