"""What became of one buffer of input, with the place of every row and fault."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Ints
from streamdet.ingest import codes
from streamdet.ingest.records import Batch, Reject, Tally

# Errors. Most are told by the code that a column or a scanner holds.
BAD_VALUE = "bad_value"
SKIP_REASONS = {
    codes.MISSING: "missing_field",
    codes.MALFORMED: BAD_VALUE,
    codes.NEGATIVE: "negative",
    codes.TOO_LARGE: "too_large",
    codes.TRUNCATED: "truncated",
    codes.TOO_DEEP: "too_deep",
}
MALFORMED = "malformed"
UNRECOGNISED = "unrecognised"
TOO_MANY_STREAMS = "too_many_streams"
FAR_TIME = "far_time"
UNREADABLE_FILE = "unreadable_file"

# Not errors.
IGNORE_REASONS = {codes.NOT_IP: "not_ip", codes.NOT_A_FLOW: "not_a_flow", codes.LOST: "lost_at_source"}
EMPTY = "empty"
FILTERED = "filtered"
DUPLICATE = "duplicate"
TEXT_CELL = "text_cell"


@dataclass
class Piece:
    format: str
    batch: Batch
    positions: Ints  # of each row in the buffer; the two sides of a record share one


@dataclass
class Outcome:
    every_reject: bool = False  # or only the first of each kind, which is all that a file needs
    pieces: list[Piece] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    rejects: list[Reject] = field(default_factory=list)

    def accept(self, format_name: str, count: int) -> None:
        _count(self.tally.accepted, format_name, count)

    def ignore(self, reason: str, count: int | np.integer) -> None:
        _count(self.tally.ignored, reason, count)

    def skip(self, reason: str, position: int, detail: str) -> None:
        self.skip_rows(reason, np.array([position]), np.array([0]), detail)

    def skip_rows(self, reason: str, positions: Ints, rows: Ints, detail: str | Callable[[int], str]) -> None:
        _count(self.tally.skipped, reason, len(rows))
        for row in rows[: None if self.every_reject else 1].tolist():
            self.rejects.append(Reject(int(positions[row]), reason, detail if isinstance(detail, str) else detail(row)))

    def skip_unscanned(self, status: Ints, positions: Ints, what: str) -> None:
        """Count the records that a scanner could not take apart."""
        for code in np.unique(status[status < 0]).tolist():
            reason = MALFORMED if code == codes.MALFORMED else SKIP_REASONS[code]
            detail = _SCAN_FAULTS[code].format(what)
            self.skip_rows(reason, positions, np.flatnonzero(status == code), detail)


_SCAN_FAULTS = {
    codes.MALFORMED: "not a valid {}",
    codes.TRUNCATED: "the {} is cut off",
    codes.TOO_DEEP: "the {} is nested too deeply",
    codes.TOO_LARGE: "the {} is too long",
}


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


def _count(counts: dict[str, int], name: str, count: int | np.integer) -> None:
    if count:
        counts[name] = counts.get(name, 0) + int(count)
