"""The alert, as published."""

import hashlib
from typing import Any, Literal, get_args

import msgspec

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # the mildest first
Status = Literal["open", "update", "resolved"]
KINDS = (
    *("syn_flood", "flood", "amplification", "carpet_bombing", "host_scan", "port_scan", "worm", "spam"),
    *("brute_force", "exfiltration", "heavy_transfer", "outage", "surge", "structural_change", "rare_traffic"),
    *("unusual", "feed"),
)


class Subject(msgspec.Struct, frozen=True):
    type: Literal["host", "prefix", "port", "counter", "stream"]
    value: str


class Alert(msgspec.Struct, kw_only=True):
    schema: int = 1
    id: str
    sequence: int
    status: Status
    stream: str
    started: str
    time: str
    severity: Severity
    test: str
    kind: str
    subject: Subject
    score: float
    summary: str
    evidence: dict[str, Any]


def incident_id(*parts: object) -> str:
    """The same in every process, so that a replay repeats an incident instead of adding one."""
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).hexdigest()
