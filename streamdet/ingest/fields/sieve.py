"""Sets rows aside one test at a time, so that each is counted once, under its first fault."""

import numpy as np

from streamdet.arrays import Ints, Mask
from streamdet.ingest.codes import MALFORMED, MISSING, NEGATIVE, TOO_LARGE
from streamdet.ingest.fields.columns import Columns
from streamdet.ingest.outcome import IGNORE_REASONS, SKIP_REASONS, Outcome, excerpt

_FAULTS = {MISSING: "is missing", MALFORMED: "cannot be read", NEGATIVE: "is negative", TOO_LARGE: "is too large"}


class Sieve:
    def __init__(self, columns: Columns, outcome: Outcome) -> None:
        self.kept: Mask = np.ones(len(columns), np.bool_)
        self._columns = columns
        self._outcome = outcome

    def ignore(self, reason: str, rows: Mask) -> None:
        self._outcome.ignore(reason, np.count_nonzero(rows & self.kept))
        self.kept &= ~rows

    def ignore_coded(self, key: str) -> None:
        """Rows whose field says that they are no IP traffic."""
        column = self._columns.numbers.get(key)
        if column is not None and column.min(initial=0) < MISSING:
            for code, reason in IGNORE_REASONS.items():
                self.ignore(reason, column == code)

    def check(self, key: str, values: Ints, limit: int | None = None, where: Mask | None = None) -> None:
        """Skips the rows whose value is a code, or above `limit`."""
        if values.min(initial=0) >= 0 and (limit is None or values.max(initial=0) <= limit):
            return
        faults = values if limit is None else np.where(values > limit, TOO_LARGE, values)
        tested = self.kept if where is None else self.kept & where
        for code in _FAULTS:
            self.skip(key, code, tested & (faults == code))

    def skip(self, key: str, code: int, rows: Mask) -> None:
        def explain(row: int) -> str:
            texts = self._columns.texts
            written = texts(key, row) if texts and key in self._columns.numbers else ""
            return f"`{key}` {_FAULTS[code]}" + (f": {excerpt(written)}" if written else "")

        self._outcome.skip_rows(SKIP_REASONS[code], self._columns.positions, np.flatnonzero(rows & self.kept), explain)
        self.kept &= ~rows
