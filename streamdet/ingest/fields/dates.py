"""Times as people spell them, and local times."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unicodedata import normalize
from zoneinfo import ZoneInfo

import numpy as np

from streamdet.arrays import Ints
from streamdet.config.inputs import InputConfig
from streamdet.errors import UserError
from streamdet.ingest.codes import MALFORMED, MISSING, NEGATIVE, TOO_LARGE
from streamdet.ingest.limits import MAX_TIME
from streamdet.times import MINUTE, SECOND, from_datetime, to_datetime

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EPOCH = re.compile(r"-?\d{1,20}(?:[.,]\d*)?(?:e[+-]?\d{1,2})?", re.ASCII | re.IGNORECASE)
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?(\d\d)(\d\d)(\d\d)?(Z)?)?", re.ASCII)
_CLOCK = re.compile(
    r"(?:t|\b)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?\s*(?P<half>[ap]m)?"
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?",
    re.ASCII,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_YEAR_LAST = re.compile(r"\s*(\d\d?)([-/.])\s?(\d\d?)\2\s?(?:\d{4}|\d\d)\b", re.ASCII)


class DateReader:
    """Reads the time cells of one table, and remembers whether its dates put the day or the month first."""

    def __init__(self, config: InputConfig) -> None:
        self._zone = config.timezone
        self._order: str | None = config.date_order
        self._other_rows = 0  # how many more rows had their time in another form

    def read(self, cells: Sequence[str], rows: int) -> Ints:
        """Nanoseconds, or a negative code. The cells may be only some of the table's `rows`."""
        dates = [date for date in map(_YEAR_LAST.match, cells) if date]
        self._order = self._order or _find_order(dates)
        unclear = [] if self._order else [date[0].strip() for date in dates if _reads_two_ways(date)]
        self._other_rows += rows - 2 * len(dates)
        if unclear and self._other_rows < 0:  # a few such dates among others are only bad records
            raise UserError(
                f"the date {unclear[0]} can be read two ways; "
                'set `date_order` in [input] to "day-first" or "month-first"'
            )
        readings = {cell: self._read(normalize("NFKC", cell).strip()) for cell in dict.fromkeys(cells)}
        times, local = np.array([readings[cell] for cell in cells], np.int64).reshape(-1, 2).T.copy()
        times[local == 1] = local_to_utc(times[local == 1], self._zone)
        return times

    def _read(self, cell: str) -> tuple[int, bool]:
        if not cell:
            return MISSING, False
        if compact := _COMPACT.fullmatch(cell):
            cell = "{}-{}-{} {}:{}:{}".format(*compact.groups("00")) + (compact[7] or "")
        try:
            time, local = (_epoch(cell), False) if _EPOCH.fullmatch(cell) else self._calendar(cell[:80].lower())
        except (ValueError, OverflowError):
            return MALFORMED, False
        return (time, local) if 0 <= time <= MAX_TIME else (NEGATIVE if time < 0 else TOO_LARGE, False)

    def _calendar(self, cell: str) -> tuple[int, bool]:
        clock = _CLOCK.search(cell)
        if clock is None:
            return from_datetime(self._date(cell)), True
        hour = int(clock["hour"])
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"] == "pm")
        day = self._date(f"{cell[: clock.start()]} {cell[clock.end() :]}")
        moment = day.replace(hour=hour, minute=int(clock["minute"]), second=int(clock["second"] or 0))
        offset = (60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)) * (-1 if clock["sign"] == "-" else 1)
        fraction = int((clock["fraction"] or "").ljust(9, "0")[:9])
        return from_datetime(moment) + fraction - offset * MINUTE, not (clock["utc"] or clock["sign"])

    def _date(self, text: str) -> datetime:
        first, second, third = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _WEEKDAY.sub("", text)))
        if len(first) == 4 and first.isdigit():
            year, month, day = first, second, third
        elif first.isalpha() or (second.isdigit() and self._month_is_first(text)):
            month, day, year = first, second, third
        else:
            day, month, year = first, second, third
        century = 0 if len(year) != 2 else 1900 if int(year) >= 70 else 2000
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        return datetime(century + int(year), number, int(day), tzinfo=UTC)

    def _month_is_first(self, text: str) -> bool:
        date = _YEAR_LAST.match(text)
        if not date or (self._order is None and _reads_two_ways(date)):
            raise ValueError(text)
        return self._order == "month-first"


def _reads_two_ways(date: re.Match[str]) -> bool:
    return int(date[1]) != int(date[3]) and max(int(date[1]), int(date[3])) <= 12


def _find_order(dates: Sequence[re.Match[str]]) -> str | None:
    for date in dates:
        first, second = int(date[1]), int(date[3])
        if date[2] == "." or second <= 12 < first:
            return "day-first"
        if first <= 12 < second:
            return "month-first"
    return None


def _epoch(cell: str) -> int:
    number = Decimal(cell.replace(",", "."))
    unit = SECOND if number < 10**11 else 10**6 if number < 10**14 else 10**3 if number < 10**17 else 1
    return int(number * unit)


def local_to_utc(times: Ints, zone_name: str) -> Ints:
    """The hour that autumn repeats is read as its first pass."""
    if zone_name == "UTC":
        return times
    zone = ZoneInfo(zone_name)
    quarters, which = np.unique(times // (15 * MINUTE), return_inverse=True)
    clocks = (to_datetime(quarter * 15 * MINUTE).replace(tzinfo=None) for quarter in quarters)
    offsets = np.array([(zone.utcoffset(clock) or timedelta()).total_seconds() for clock in clocks], np.int64)
    shifted: Ints = times - offsets[which] * SECOND
    return np.where(shifted < 0, NEGATIVE, shifted)
