"""Traffic that the operator does not want to hear of, or does not want learned."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from ipaddress import ip_network
from typing import Any, Literal
from zoneinfo import ZoneInfo

import msgspec

from streamdet.alerts.message import KINDS, Subject
from streamdet.times import to_datetime

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Silence(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Applies where every condition that is given holds."""

    comment: str = ""
    stream: str | None = None
    prefix: str | None = None
    port: str | int | None = None  # `tcp/445`, or 445 for any protocol
    counter: str | None = None
    kind: str | None = None
    starts: Any = None  # a date, or a date and time; without an offset, in the configured time zone
    expires: Any = None
    hours: str | None = None  # `01:00-03:30`, every day
    days: tuple[Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"], ...] = ()
    alert: bool = False
    learn: bool = True

    def __post_init__(self) -> None:
        if self.prefix is not None:
            self.prefix = str(ip_network(self.prefix.strip(), strict=False))
        if self.port is not None:
            self.port = str(self.port).strip().lower()
            if not re.fullmatch(r"((tcp|udp|sctp)/)?[1-9]\d{0,4}", self.port) or self.port_number > 65535:
                raise ValueError(f"`port`: {self.port!r} is not a port such as 445 or tcp/445")
        if self.kind is not None and self.kind not in KINDS:
            raise ValueError(f"`kind`: {self.kind!r} is none of {', '.join(KINDS)}")
        self.starts, self.expires = _moment(self.starts, "starts"), _moment(self.expires, "expires")
        self._daily_window()
        if self.alert and self.learn:
            raise ValueError("with `alert` and `learn` both true, this silence does nothing")
        if self.whole_stream and not (self.stream or self.starts or self.expires or self.hours or self.days):
            raise ValueError("this would silence everything for ever; give a prefix, port, kind, stream or time")

    @property
    def whole_stream(self) -> bool:
        return not (self.prefix or self.port or self.counter or self.kind)

    @property
    def port_number(self) -> int:
        return int(str(self.port).rpartition("/")[2])

    def in_force(self, stream: str, at: int, timezone: str) -> bool:
        zone = ZoneInfo(timezone)
        now = to_datetime(at).astimezone(zone)
        starts, expires = (_localised(moment, zone) for moment in (self.starts, self.expires))
        if self.stream not in (None, stream) or (starts and now < starts) or (expires and now >= expires):
            return False
        begin, end = self._daily_window()
        after_midnight = end <= begin and now.time() < end  # still the window that began the day before
        in_hours = after_midnight or (begin <= now.time() and (now.time() < end or end <= begin))
        return in_hours and (not self.days or _DAYS[now.weekday() - after_midnight] in self.days)

    def covers(self, kind: str, parties: Sequence[Subject]) -> bool:
        return (
            self.kind in (None, kind)
            and (self.prefix is None or any(map(self._in_prefix, parties)))
            and (self.port is None or any(map(self._on_port, parties)))
            and (self.counter is None or Subject("counter", self.counter) in parties)
        )

    def mutes(self, kind: str, parties: Sequence[Subject]) -> bool:
        return not self.alert and self.covers(kind, parties)

    def _in_prefix(self, party: Subject) -> bool:
        if party.type not in ("host", "prefix"):
            return False
        try:
            theirs, ours = ip_network(party.value), ip_network(str(self.prefix))
        except ValueError:  # an exporter may go by a name
            return False
        return theirs.network_address in ours and theirs.prefixlen >= ours.prefixlen

    def _on_port(self, party: Subject) -> bool:
        return party.type == "port" and self.port in (party.value, party.value.rpartition("/")[2])

    def _daily_window(self) -> tuple[time, time]:
        match = re.fullmatch(r"\s*(\d\d?):(\d\d)\s*-\s*(\d\d?):(\d\d)\s*", self.hours or "0:00-0:00")
        hour, minute, last_hour, last_minute = map(int, match.groups()) if match else (99, 0, 0, 0)
        if max(hour, last_hour) > 24 or max(minute, last_minute) > 59:
            raise ValueError(f"`hours`: {self.hours!r} is not a range such as 01:00-03:30")
        return time(hour % 24, minute), time(last_hour % 24, last_minute)


def _moment(value: object, name: str) -> str | None:
    """TOML has dates, local times and times with an offset, and people also quote them. All become ISO text."""
    try:
        text = value.isoformat() if isinstance(value, date) else value
        return None if text is None else datetime.fromisoformat(str(text)).isoformat()
    except ValueError:
        raise ValueError(f"`{name}`: {value!r} is not a time such as 2027-03-01T06:00:00Z") from None


def _localised(text: str | None, zone: ZoneInfo) -> datetime | None:
    if text is None:
        return None
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
