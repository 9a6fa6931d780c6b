"""All that the page shows of a run, in bounded memory."""

from collections.abc import Callable
from threading import Lock
from typing import Any

from streamdet.alerts.message import Alert
from streamdet.detect.report import SliceReport
from streamdet.page.incidents import IncidentLog
from streamdet.page.timeline import Timeline, key_of

MAX_STREAMS = 256  # with charts; incidents are listed for any number


class History:
    """One thread may add while another reads. `title` says where the traffic is from, `notice` what to bear in mind."""

    def __init__(self, title: str = "", notice: str = "") -> None:
        self._heading = {"title": title, "notice": notice}
        self.trouble: Callable[[], str] = lambda: ""  # why nothing new can arrive
        self._timelines: dict[str, Timeline] = {}
        self._incidents = IncidentLog()
        self._lock = Lock()

    def add(self, report: SliceReport) -> None:
        """Remember a slice and its alerts."""
        with self._lock:
            key = key_of(report)
            if key not in self._timelines and len(self._timelines) < MAX_STREAMS:
                self._timelines[key] = Timeline(report)
            if key in self._timelines:
                self._timelines[key].add(report)
        for alert in report.alerts:
            self.add_alert(alert)

    def add_alert(self, alert: Alert) -> None:
        """Remember an alert, which may have come apart from its slice."""
        with self._lock:
            self._incidents.add(alert)
            for timeline in self._timelines.values():
                timeline.note(alert)

    def overview(self) -> dict[str, Any]:
        with self._lock:
            return self._heading | {
                "streams": [timeline.overview() for timeline in self._timelines.values()],
                "incidents": [incident.headline() for incident in self._incidents.by_id.values()],
                "trouble": self.trouble(),
                "forgotten": self._incidents.forgotten,
            }

    def stream(self, key: str) -> dict[str, Any] | None:
        with self._lock:
            return self._timelines[key].charts() if key in self._timelines else None

    def incident(self, incident_id: str) -> dict[str, Any] | None:
        with self._lock:
            incident = self._incidents.by_id.get(incident_id)
            return incident.details() if incident else None
