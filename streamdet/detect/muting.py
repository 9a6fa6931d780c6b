"""Decides which events the operator's silences cover."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from streamdet.alerts.silences import Silence
from streamdet.detect.findings import Finding
from streamdet.times import HOUR

_REMEMBERED = 200


@dataclass
class Muting:
    """A silenced scan becomes normal to the entities view first, and must not then return as another view's oddity."""

    recent: dict[str, tuple[str, int]] = field(default_factory=dict)  # by subject: its kind, and when it was last seen

    def covers(self, lead: Finding, silences: Sequence[Silence], now: int) -> bool:
        parties, kinds = [lead.subject, *lead.parties], [lead.kind]
        kind, seen = self.recent.get(lead.subject.value, ("", 0))
        if lead.view != "entities" and abs(now - seen) <= HOUR:
            kinds.append(kind)
        covered = [kind for kind in kinds if any(s.mutes(kind, parties) for s in silences)]
        if covered:
            self.recent.pop(lead.subject.value, None)
            self.recent = dict([*self.recent.items(), (lead.subject.value, (covered[0], now))][-_REMEMBERED:])
        return bool(covered)
