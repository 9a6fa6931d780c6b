"""Count windows, from a table with a column for each counter or from JSON. A table needs no compiled code."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, groupby

import msgspec
import numpy as np

from streamdet.arrays import Floats, Ints, Mask
from streamdet.errors import UserError
from streamdet.ingest import tables
from streamdet.ingest.codes import MALFORMED, NEGATIVE, TOO_LARGE, TRUNCATED
from streamdet.ingest.fields.columns import Columns, Labels
from streamdet.ingest.fields.dates import DateReader
from streamdet.ingest.fields.formats import COUNTS
from streamdet.ingest.fields.sieve import Sieve
from streamdet.ingest.fields.streams import Streams
from streamdet.ingest.limits import MAX_COUNT, MAX_COUNTERS, MAX_NAME_LENGTH
from streamdet.ingest.outcome import BAD_VALUE, EMPTY, SKIP_REASONS, TEXT_CELL, Outcome, Piece, excerpt
from streamdet.ingest.readers.context import Context
from streamdet.ingest.readers.recognise import time_columns
from streamdet.ingest.records import Batch, Windows
from streamdet.ingest.scan.buffer import Buffer

_SPREADSHEET_DAY = re.compile(r"4\d{4}([.,]\d+)?")  # the years 2009 to 2036
_JSON_COUNTS = msgspec.json.Decoder(dict[str, float | None], strict=False)
_KEPT = "; the window's other counters are kept"


class CountTableReader:
    def __init__(self, context: Context, layout: tables.Layout) -> None:
        self._streams = context.streams
        self._layout = layout
        self._dates = DateReader(context.config)
        self._header = header = layout.header or ()
        self._lines_above = layout.lines_above
        self._time = time_columns(header)
        keys = [tables.column_key(name) for name in header]
        stream_key = tables.column_key(context.config.stream_field)
        self._stream = keys.index(stream_key) if stream_key in keys else None
        others = (index for index in range(len(header)) if index not in self._time and index != self._stream)
        self._counters = [index for index in others if header[index] and not header[index].startswith("Unnamed: ")]
        self._names = [header[index] for index in self._counters]
        self._width = max(self._counters + self._time) + 1
        self._numbers_over_texts = np.zeros(len(self._names), np.int64)
        if problem := _names_problem(self._names):
            raise UserError(problem)

    def feed(self, buffer: Buffer, final: bool, outcome: Outcome) -> int:
        end = buffer.size if final else tables.whole_rows_end(buffer.raw, buffer.size)
        data = buffer.raw[:end]
        offsets = [0, *accumulate(map(len, data.splitlines(keepends=True)))]
        above = min(self._lines_above, len(offsets) - 1)
        self._lines_above -= above
        rows, positions, status = [], [], []
        for index, cells in tables.split_rows(tables.split_lines(data)[above:], self._layout.delimiter):
            if len(cells) < self._width or any(map(str.strip, cells[len(self._header) :])):
                status.append(TRUNCATED if len(cells) < self._width else MALFORMED)
            elif cells[self._time[0]].strip() == self._header[self._time[0]]:
                self._check_repeated_header(cells)
                continue
            else:
                status.append(0)
                rows.append(cells + [""] * (len(self._header) - len(cells)))
            positions.append(offsets[above + index])
        outcome.skip_unscanned(np.array(status, np.int64), np.array(positions), f"row of {len(self._header)} cells")
        if rows:
            self._add(rows, np.array(positions)[np.array(status) == 0], outcome)
        return end

    def _check_repeated_header(self, cells: list[str]) -> None:
        if [cell.strip() for cell in cells[: self._width]] != list(self._header[: self._width]):
            raise UserError("a second header names other columns; give the two tables as two files")

    def _add(self, rows: list[list[str]], positions: Ints, outcome: Outcome) -> None:
        stamps = [" ".join(row[index].strip() for index in self._time) for row in rows]
        columns = Columns(positions, {"time": self._dates.read(stamps, len(stamps))}, texts=lambda _, row: stamps[row])
        if not self._numbers_over_texts.any() and all(map(_SPREADSHEET_DAY.fullmatch, stamps)):
            raise UserError(f"the time {stamps[0]} looks like a spreadsheet's day number; format the column as dates")
        if self._stream is not None:
            columns.labels["stream"] = Labels(np.arange(len(rows)), [row[self._stream].strip() for row in rows])
        sieve = Sieve(columns, outcome)
        sieve.check("time", columns.numbers["time"])
        values, texts = self._values(rows)

        # A column that holds more text than numbers is a note, not a counter.
        self._numbers_over_texts += (~np.isnan(values))[sieve.kept].sum(axis=0) - texts[sieve.kept].sum(axis=0)
        counters = np.flatnonzero(self._numbers_over_texts > 0)
        names = tuple(self._names[index] for index in counters)
        outcome.ignore(TEXT_CELL, texts[sieve.kept][:, self._numbers_over_texts <= 0].sum())
        values, texts = values[:, counters], texts[:, counters]

        def explain(row: int) -> str:
            column = self._counters[counters[texts[row].argmax()]]
            return f"{excerpt(self._header[column])} is not a number: {excerpt(rows[row][column])}{_KEPT}"

        unreadable = sieve.kept & texts.any(axis=1)
        outcome.skip_rows(BAD_VALUE, positions, np.flatnonzero(unreadable), explain)
        kept = np.flatnonzero(sieve.kept & ~(unreadable & np.isnan(values).all(axis=1)))
        _add_windows(columns, kept, names, values[kept], self._streams, outcome)

    def _values(self, rows: list[list[str]]) -> tuple[Floats, Mask]:
        """The counters, and which of their cells hold text."""
        mark = self._layout.decimal_mark
        by_column = list(zip(*rows, strict=False))
        values = np.empty((len(self._counters), len(rows)))
        texts = np.zeros(values.shape, np.bool_)
        for index, column in enumerate(self._counters):
            cells = by_column[column]
            if mark == "." and (plain := _plain_numbers(cells)) is not None:
                values[index] = plain
            else:
                numbers = [tables.parse_number(cell, mark) for cell in cells]
                values[index] = np.array(numbers, np.float64)
                texts[index] = [number is None for number in numbers]
        return values.T, texts.T


def _plain_numbers(cells: Sequence[str]) -> list[float] | None:
    try:
        return [float(cell) if cell else math.nan for cell in cells]
    except ValueError:
        return None


def add_json_windows(columns: Columns, texts: list[bytes], streams: Streams, outcome: Outcome) -> None:
    """`texts` holds the `counts` object of each row."""
    sieve = Sieve(columns, outcome)
    sieve.check("time", columns.first_of("time"))
    counts: dict[int, dict[str, float | None]] = {}
    for row in np.flatnonzero(sieve.kept).tolist():
        try:
            counts[row] = _JSON_COUNTS.decode(texts[row])
        except (msgspec.DecodeError, UnicodeDecodeError):
            outcome.skip(BAD_VALUE, columns.positions[row], "`counts` must hold a number or null under each name")
            if numbers := _numbers_among(texts[row]):
                counts[row] = numbers
    for names, run in groupby(counts, key=lambda row: tuple(counts[row])):
        rows = np.array(list(run))
        if problem := _names_problem(names):
            outcome.skip_rows(SKIP_REASONS[TOO_LARGE], columns.positions, rows, problem)
        else:
            values = np.array([list(counts[row].values()) for row in rows.tolist()], np.float64)
            _add_windows(columns, rows, names, values, streams, outcome)


def _numbers_among(text: bytes) -> dict[str, float | None]:
    numbers: dict[str, float | None] = {}
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        for name, value in msgspec.json.decode(text, type=dict[str, msgspec.Raw]).items():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                numbers[name] = msgspec.json.decode(value, type=float, strict=False)
    return numbers


def _names_problem(names: Sequence[str]) -> str | None:
    if len(names) > MAX_COUNTERS:
        return f"{len(names):,} counters; the limit is {MAX_COUNTERS:,}"
    if len(longest := max(names, key=len, default="")) > MAX_NAME_LENGTH:
        return f"the counter name {excerpt(longest)} is longer than {MAX_NAME_LENGTH} characters"
    if len(set(names)) < len(names):
        return f"two columns are named {excerpt(Counter(names).most_common(1)[0][0])}; rename one"
    return None


def _add_windows(
    columns: Columns, rows: Ints, names: tuple[str, ...], values: Floats, streams: Streams, outcome: Outcome
) -> None:
    """`values` has a line for each of `rows`."""
    outcome.ignore(EMPTY, np.count_nonzero(np.isnan(values).all(axis=1)))
    wrong = (values < 0) | (values > MAX_COUNT)
    for index in np.flatnonzero(wrong.any(axis=1)).tolist():
        column = wrong[index].argmax()
        reason = SKIP_REASONS[NEGATIVE if values[index, column] < 0 else TOO_LARGE]
        detail = f"{excerpt(names[column])} is {values[index, column]:g}{_KEPT}"
        outcome.skip(reason, columns.positions[rows[index]], detail)
    values[wrong] = np.nan
    kept = ~np.isnan(values).all(axis=1)
    for stream, members in streams.split(columns.labels, rows[kept], columns.positions, outcome):
        windows = Windows(columns.numbers["time"][members], names, values[np.searchsorted(rows, members)])
        outcome.accept(COUNTS.name, len(members))
        outcome.pieces.append(Piece(COUNTS.name, Batch(stream, windows, COUNTS.lateness), columns.positions[members]))
