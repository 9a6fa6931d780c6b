"""Every time and duration in the product is a whole number of nanoseconds; times count from 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "min": MINUTE, "s": SECOND, "ms": SECOND // 1000}
_TERM = r"(\d+(?:\.\d+)?)\s*(ms|min|[dhms])\s*"


class Duration(int):
    """Nanoseconds, written by people as `90s`, `5m` or `1h30m`. A bare number is seconds."""

    @classmethod
    def parse(cls, value: object) -> "Duration":
        text = str(value).strip().lower()
        if re.fullmatch(r"\d+(\.\d+)?", text):
            text += "s"
        if len(text) > 20 or not re.fullmatch(f"({_TERM})+", text):
            raise ValueError(f"{value!r} is not a duration such as 30s, 5m or 1h")
        return cls(sum(round(float(number) * _UNITS[unit]) for number, unit in re.findall(_TERM, text)))

    def __str__(self) -> str:
        for unit in ("d", "h", "m", "s"):
            if self and self % _UNITS[unit] == 0:
                return f"{self // _UNITS[unit]}{unit}"
        return f"{self / SECOND:.9f}".rstrip("0").rstrip(".") + "s"


def to_datetime(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(time) // 1000)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def rfc3339(time: int) -> str:
    return to_datetime(time).isoformat().replace("+00:00", "Z")
