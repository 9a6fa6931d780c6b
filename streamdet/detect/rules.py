"""The operator's rules file: silences and marked regions."""

from pathlib import Path

import msgspec

from streamdet.alerts.message import Subject
from streamdet.alerts.silences import Silence
from streamdet.config.loading import read_toml, validate
from streamdet.detect.regions import Region


class Rules(msgspec.Struct, forbid_unknown_fields=True):
    silences: list[Silence] = msgspec.field(default_factory=list, name="silence")
    regions: list[Region] = msgspec.field(default_factory=list, name="region")

    def silence_feed(self, at: int, timezone: str, stream: str, subject: Subject) -> bool:
        in_force = (silence for silence in self.silences if silence.in_force(stream, at, timezone))
        return any(silence.mutes("feed", [subject]) for silence in in_force)


def load_rules(path: str | Path | None) -> Rules:
    return validate(read_toml(Path(path)), Rules, str(path)) if path else Rules()
