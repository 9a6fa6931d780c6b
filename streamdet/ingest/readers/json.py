"""JSON records of any format, one to a line, in a list, or in messages."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import msgspec
import numpy as np

from streamdet.arrays import Ints, Mask
from streamdet.ingest.fields.columns import CellReader, Columns
from streamdet.ingest.fields.formats import COUNTS, WRAPPERS, Format
from streamdet.ingest.outcome import MALFORMED, UNRECOGNISED, Outcome
from streamdet.ingest.readers.context import Context
from streamdet.ingest.readers.counts import add_json_windows
from streamdet.ingest.scan.buffer import Buffer, Cells
from streamdet.ingest.scan.json import JsonScanner

_NO_RECORD = re.compile(rb"[\[\],\s\xef\xbb\xbf]*")
_scanner = lru_cache(maxsize=4)(JsonScanner)


class JsonReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._cells = CellReader(context.config)
        self._first_rows: dict[str, int] = {}  # where a name first came in this pass; -1 if in an earlier one
        formats = context.recogniser.formats
        self._names = frozenset(name for f in formats for names in (*f.fields.values(), *f.marks) for name in names)

    def feed(self, buffer: Buffer, final: bool, outcome: Outcome) -> int:
        return self._read(buffer, np.array([0]), np.array([buffer.size]), final, outcome)

    def read_messages(self, buffer: Buffer, begins: Ints, ends: Ints, outcome: Outcome) -> None:
        self._read(buffer, begins, ends, True, outcome)
        lists = np.flatnonzero(buffer.data[begins] != ord("{")).tolist()
        hollow = [row for row in lists if _NO_RECORD.fullmatch(buffer.raw, begins[row], ends[row])]
        outcome.skip_rows(MALFORMED, begins, np.array(hollow, np.int64), "a JSON list that holds no record")

    def _read(self, buffer: Buffer, begins: Ints, ends: Ints, final: bool, outcome: Outcome) -> int:
        used = 0
        for cells, status, reached in _scanner(self._names, WRAPPERS).scan(buffer, begins, ends, final):
            self._read_pass(cells, status, outcome)
            used = reached
        return used

    def _read_pass(self, cells: Cells, status: Ints, outcome: Outcome) -> None:
        for row in np.flatnonzero(status < 0).tolist():
            if cells.buffer.raw.startswith(b"No matching flows", cells.positions[row]):  # nfdump, inside its list
                status[row] = 1  # neither a record nor a fault
        outcome.skip_unscanned(status, cells.positions, "JSON record")
        self._note_repeated_names(cells, status)
        for form, rows in self._context.recogniser.json_formats(cells, status == 0):
            if form is None:
                outcome.skip_rows(UNRECOGNISED, cells.positions, rows, "JSON of no known format; see [input.mapping]")
            elif form.name == COUNTS.name:
                self._read_counts(form, cells.take(rows), outcome)
            else:
                repeated = self._repeated(form, cells, rows)
                self._context.interpreter.add(form, self._columns(form, cells.take(rows)), outcome, repeated)

    def _note_repeated_names(self, cells: Cells, status: Ints) -> None:
        self._first_rows = dict.fromkeys(self._first_rows, -1)
        for name in cells.spans.keys() & {form.repeats for form in self._context.recogniser.formats}:
            if len(rows := np.flatnonzero((cells.spans[name] != 0) & (status == 0))):
                self._first_rows.setdefault(name, int(rows[0]))

    def _read_counts(self, form: Format, cells: Cells, outcome: Outcome) -> None:
        spans = dict(cells.spans)
        counts = spans.pop("counts", np.zeros_like(cells.positions))
        texts = [cells.buffer.bytes_at(span) for span in counts.tolist()]
        add_json_windows(self._columns(form, replace(cells, spans=spans)), texts, self._context.streams, outcome)

    def _repeated(self, form: Format, cells: Cells, rows: Ints) -> Mask | None:
        """The rows that come after the first record of the kind that this format repeats."""
        return None if form.repeats is None else rows > self._first_rows.get(form.repeats, len(cells.positions))

    def _columns(self, form: Format, cells: Cells) -> Columns:
        columns = self._cells.read(form, cells)
        for labels in columns.labels.values():
            labels.names = [_unescaped(name) for name in labels.names]
        return columns


def _unescaped(text: str) -> str:
    if "\\" in text:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(f'"{text}"', type=str)
    return text
