"""One incident per event: it opens, updates on a material change, and resolves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from streamdet.alerts.message import SEVERITIES, Alert, Severity, Status, incident_id
from streamdet.detect.findings import Finding
from streamdet.detect.grouping import VIEW_ORDER, Event, counters_of
from streamdet.times import HOUR, MINUTE, Duration, rfc3339

MAX_OPEN = 200  # per stream
_QUIET_SLICES = 3
_QUIET_TIME = 5 * MINUTE
_REMINDER = HOUR  # an incident that goes on says so
_MAX_KEYS = 128
_CRITICAL_SHARE = 0.25  # of all the stream's traffic


@dataclass
class Incident:
    alert: Alert  # as it would be published now
    started: int
    last_seen: int
    patience: int  # quiet time before it resolves
    view: str  # the view whose description it carries
    keys: list[str] = field(default_factory=list)
    votes: dict[str, float] = field(default_factory=dict)  # for each kind and subject it has been given
    reported_size: float = 0
    published: int = 0
    rise: bool = True


@dataclass
class Incidents:
    open: list[Incident] = field(default_factory=list)
    recent: list[tuple[int, list[str]]] = field(default_factory=list)  # resolved: when last seen, and keys

    def step(self, stream: str, start: int, length: int, events: Sequence[Event], accept_after: int) -> list[Alert]:
        """Take one slice's events, and return the messages that they cause."""
        end, messages = start + length, []
        for event in events:
            keys = _keys(event)
            same = self._matching(event, keys)
            if not same:
                if event.significant and self._has_room(event):
                    messages.append(self._open(stream, start, length, event, keys))
                continue
            incident, *duplicates = same
            incident.patience = max(incident.patience, min(2 * (start - incident.last_seen), _longest_quiet(length)))
            if event.lead.view == "entities":
                for duplicate in duplicates:
                    keys += duplicate.keys
                    messages.append(self._resolve(duplicate, end, f"Now part of incident {incident.alert.id}"))
            if _absorb(incident, event, keys, end) or end - incident.published >= max(_REMINDER, 6 * length):
                messages.append(_publish(incident, "update", end))
        for incident in [incident for incident in self.open if end - incident.last_seen >= incident.patience]:
            lasted = Duration(incident.last_seen - incident.started)
            outcome = "Over, or now taken as normal," if lasted >= accept_after else "Over"
            messages.append(self._resolve(incident, end, f"{outcome} after {lasted}"))
        return messages

    def silence(self, time: int, event: Event) -> list[Alert]:
        """Close the incidents of an event that the operator no longer wants to hear of."""
        same = [incident for incident in self._matching(event, _keys(event)) if incident.view == event.lead.view]
        return [self._resolve(incident, time, "Silenced") for incident in same]

    def swamped(self, now: int, accept_after: int) -> bool:
        """Whether a critical incident with a named culprit went on until `now`."""
        ongoing = (i for i in self.open if i.view == "entities" and i.last_seen == now < i.started + accept_after)
        return any(incident.alert.severity == "critical" for incident in ongoing)

    def resolve_all(self, time: int, reason: str) -> list[Alert]:
        return [self._resolve(incident, time, reason) for incident in list(self.open)]

    def _matching(self, event: Event, keys: list[str]) -> list[Incident]:
        """The open incidents of this event, the one to keep first."""
        wanted = set(keys)
        same = [incident for incident in self.open if not wanted.isdisjoint(incident.keys)]
        if not same and event.lead.view == "network":  # a shift of the whole, while its culprit is still open
            culprit = "entities", "critical", event.lead.rise
            same = [i for i in self.open if (i.view, i.alert.severity, i.rise) == culprit]
        return sorted(same, key=lambda incident: (incident.alert.severity == "info", incident.started))

    def _has_room(self, event: Event) -> bool:
        return len(self.open) < (MAX_OPEN // 2 if _severity(event) == "info" else MAX_OPEN)

    def _open(self, stream: str, start: int, length: int, event: Event, keys: list[str]) -> Alert:
        lead, end, longest = event.lead, start + length, _longest_quiet(length)
        self.recent = [(seen, old) for seen, old in self.recent[-MAX_OPEN:] if 0 <= end - seen <= longest]
        pause = min((end - seen for seen, old in self.recent if not set(keys).isdisjoint(old)), default=0)
        usual = max(_QUIET_SLICES * length, min(_QUIET_TIME * (2 if lead.view == "network" else 1), longest // 2))
        alert = Alert(
            id=incident_id(stream, start, lead.kind, lead.subject.value, *keys[:1]),
            sequence=-1,
            status="open",
            stream=stream,
            started=rfc3339(start),
            time=rfc3339(end),
            severity="info",
            test=lead.test,
            kind=lead.kind,
            subject=lead.subject,
            score=0.0,
            summary=lead.summary,
            evidence={"tests": []},
        )
        incident = Incident(alert, start, end, max(usual, min(2 * pause, longest)), lead.view, rise=lead.rise)
        self.open.append(incident)
        _absorb(incident, event, keys, end)
        return _publish(incident, "open", end)

    def _resolve(self, incident: Incident, time: int, reason: str) -> Alert:
        self.open.remove(incident)
        self.recent.append((incident.last_seen, incident.keys))
        alert = incident.alert
        evidence = alert.evidence | {"last_seen": rfc3339(incident.last_seen)}
        incident.alert = replace(alert, summary=f"{reason}: {alert.summary}", evidence=evidence)
        return _publish(incident, "resolved", time)


def _longest_quiet(length: int) -> int:
    """An event that comes back within this gets more time before it resolves again."""
    return max(6 * length, min(120 * length, 2 * HOUR))


def _keys(event: Event) -> list[str]:
    lead = event.lead
    if lead.view == "entities":
        # A general finding that came first, before the culprit stood out, is the same incident.
        hosts = [party for party in lead.parties if party.type == "host"]
        earlier = [f"~records {party.value}" for party in (lead.subject, *hosts)]
        return [*lead.keys, *earlier, *(key for finding in event.findings[1:] for key in _general_keys(finding))]
    return [key for finding in event.findings for key in _general_keys(finding)]


def _general_keys(finding: Finding) -> list[str]:
    names = finding.keys or [finding.subject.value, *counters_of(finding)]
    return [f"~{finding.view} {name}" for name in names]


def _severity(event: Event) -> Severity:
    if all(finding.severity == "info" for finding in event.significant):
        return "info"
    large = event.lead.evidence.get("share_of_traffic", 0) >= _CRITICAL_SHARE
    return "critical" if large or any(f.severity == "critical" for f in event.significant) else "warning"


def _absorb(incident: Incident, event: Event, keys: list[str], end: int) -> bool:
    """Fold a slice's event into its incident. True if the operator should be told."""
    before, lead = incident.alert, event.lead
    incident.last_seen = end
    if lead.view == "entities":  # from here on its traffic identifies it, so a second attack cannot slip in
        keys = [key for key in (*keys, *incident.keys) if not key.startswith("~")]
        incident.keys = list(dict.fromkeys(keys))[:_MAX_KEYS]
    elif incident.view != "entities":
        incident.keys = list(dict.fromkeys([*keys, *incident.keys]))[:_MAX_KEYS]

    alert = replace(before, severity=max(before.severity, _severity(event), key=SEVERITIES.index))
    grown = False
    if _wins_vote(incident, lead):
        grown = lead.size >= 2 * incident.reported_size > 0
        if lead.size >= incident.reported_size / 2 or (lead.kind, lead.subject) != (before.kind, before.subject):
            alert = replace(alert, kind=lead.kind, subject=lead.subject, summary=lead.summary)
            alert.evidence = _with_peak(before.evidence, lead.evidence)
        if grown or not incident.reported_size:
            incident.reported_size = lead.size
    for finding in event.significant:
        if finding.surprise > alert.score:
            alert.score, alert.test = round(finding.surprise, 2), finding.test
        if finding is not lead:
            alert.evidence = alert.evidence | {f"{finding.view}_{finding.test}": _details(finding)}
    tests = list(dict.fromkeys([*before.evidence["tests"], *(finding.test for finding in event.significant)]))
    alert.evidence = alert.evidence | {"tests": tests}
    incident.alert = alert
    changed = (alert.severity, alert.kind, alert.subject) != (before.severity, before.kind, before.subject)
    return changed or grown or tests != before.evidence["tests"]


def _wins_vote(incident: Incident, lead: Finding) -> bool:
    """The description follows the bulk of the evidence, so one odd slice does not rename an incident."""
    if VIEW_ORDER[lead.view] > VIEW_ORDER[incident.view]:
        return False
    if lead.view != incident.view:
        incident.view, incident.votes, incident.reported_size = lead.view, {}, 0
    name = f"{lead.kind} {lead.subject.value}"
    votes = {other: 0.8 * count for other, count in incident.votes.items()}
    votes[name] = votes.get(name, 0) + (lead.size or lead.surprise)
    incident.votes = dict(sorted(votes.items(), key=lambda vote: -vote[1])[:8])
    current = f"{incident.alert.kind} {incident.alert.subject.value}"
    return name == current or votes[name] >= 1.25 * incident.votes.get(current, 0)


def _with_peak(earlier: dict[str, Any], evidence: dict[str, Any]) -> dict[str, Any]:
    confirmations = {name: value for name, value in earlier.items() if name.partition("_")[0] in VIEW_ORDER}
    merged = {"tests": earlier["tests"]} | evidence | confirmations
    if isinstance(observed := evidence.get("observed"), dict):
        merged["peak"] = {name: max(rate, earlier.get("peak", {}).get(name, 0)) for name, rate in observed.items()}
    return merged


def _details(finding: Finding) -> dict[str, Any]:
    return {"summary": finding.summary} | finding.evidence


def _publish(incident: Incident, status: Status, time: int) -> Alert:
    incident.published = time
    incident.alert = replace(incident.alert, sequence=incident.alert.sequence + 1, status=status, time=rfc3339(time))
    return incident.alert
