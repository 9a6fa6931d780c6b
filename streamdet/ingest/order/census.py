"""Counts the rows of some files hour by hour, to find the few whose time is far from all others."""

from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Ints
from streamdet.ingest.order.batches import times_of
from streamdet.ingest.outcome import FAR_TIME, Piece
from streamdet.ingest.readers.chunks import Chunk
from streamdet.ingest.records import Decoded, Records, Reject
from streamdet.times import HOUR, rfc3339

# Rows are strays if they are at most this share of their stream, and a gap of more hours than this parts them from it.
# A larger share needs a gap longer than any weekend.
_STRAYS = ((0.05, 7 * 24), (0.0002, 12))
_USUAL_GAPS = 4  # the gap must also be this many times the longest one among the other rows
_FEWEST_ROWS = 5


@dataclass
class Totals:
    records: int
    packets: int
    bytes: int
    first: int
    last: int

    def add(self, other: "Totals") -> None:
        self.records += other.records
        self.packets += other.packets
        self.bytes += other.bytes
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)


@dataclass
class _Hour:
    example: Reject  # its first row, in case it turns out to be a stray
    formats: dict[str, Totals] = field(default_factory=dict)


class Census:
    def __init__(self) -> None:
        self._streams: dict[str, dict[int, _Hour]] = {}

    def add(self, chunk: Chunk) -> None:
        for piece in chunk.outcome.pieces:
            hours = self._streams.setdefault(piece.batch.stream, {})
            for row, totals in _by_hour(piece):
                if (number := totals.last // HOUR) not in hours:
                    detail = f"{rfc3339(totals.last)} is far from the other times"
                    hours[number] = _Hour(chunk.reject(int(piece.positions[row]), FAR_TIME, detail))
                if (known := hours[number].formats.setdefault(piece.format, totals)) is not totals:
                    known.add(totals)

    def drop_strays(self, report: Decoded) -> dict[str, tuple[int, int]]:
        """Moves the strays in `report` from accepted to skipped. Returns the times that each stream keeps."""
        spans = {}
        for stream, hours in self._streams.items():
            numbers = np.array(sorted(hours))
            counts = np.array([sum(each.records for each in hours[number].formats.values()) for number in numbers])
            first, last = _main_body(numbers, counts)
            spans[stream] = (first * HOUR, (last + 1) * HOUR)
            for number in [number for number in hours if not first <= number <= last]:
                _count_as_skipped(hours.pop(number), report)
        return spans

    def totals(self) -> dict[str, list[Totals]]:
        return {
            stream: [totals for hour in hours.values() for totals in hour.formats.values()]
            for stream, hours in self._streams.items()
        }


def _by_hour(piece: Piece) -> list[tuple[int, Totals]]:
    """The first row and the totals of each hour."""
    rows, times = piece.batch.rows, times_of(piece.batch)
    order: Ints | slice = slice(None)
    cuts = firsts = np.array([0])
    if times.min() // HOUR < times.max() // HOUR:
        hours = times // HOUR
        order = np.argsort(hours, kind="stable")
        cuts = np.flatnonzero(np.diff(hours[order], prepend=-1))
        firsts = order[cuts]
    is_record = np.concatenate(([True], piece.positions[1:] != piece.positions[:-1]))
    zeros = np.zeros_like(times)
    packets, size, start = (
        (rows.packets, rows.bytes, rows.start) if isinstance(rows, Records) else (zeros, zeros, times)
    )
    columns = [
        np.add.reduceat(is_record[order], cuts, dtype=np.int64),
        np.add.reduceat(packets[order], cuts),
        np.add.reduceat(size[order], cuts),
        np.minimum.reduceat(start[order], cuts),
        np.maximum.reduceat(times[order], cuts),
    ]
    return [(row, Totals(*values)) for row, values in zip(firsts.tolist(), np.array(columns).T.tolist(), strict=True)]


def _main_body(hours: Ints, counts: Ints) -> tuple[int, int]:
    """The first and the last of the sorted `hours` that hold no strays."""
    low, high = 0, len(hours) - 1
    total, before, gaps = int(counts.sum()), np.cumsum(counts)[:-1], np.diff(hours)
    for index, (share, shortest) in enumerate(_STRAYS if total >= _FEWEST_ROWS else ()):
        few = max(share * total, 1 if index == 0 or total >= 1000 else 0)
        early, late = before <= few, total - before <= few
        wide = gaps > max(shortest, _USUAL_GAPS * gaps[~early & ~late].max(initial=0))
        low = max(low, np.flatnonzero(wide & early).max(initial=-1) + 1)
        high = min(high, np.flatnonzero(wide & late).min(initial=high))
    return int(hours[low]), int(hours[high])


def _count_as_skipped(hour: _Hour, report: Decoded) -> None:
    tally = report.tally
    if FAR_TIME not in tally.skipped:
        report.rejects.append(hour.example)
    for name, totals in hour.formats.items():
        tally.skipped[FAR_TIME] = tally.skipped.get(FAR_TIME, 0) + totals.records
        tally.accepted[name] -= totals.records
        if not tally.accepted[name]:
            del tally.accepted[name]
