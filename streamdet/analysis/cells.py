"""Turns a sheet's cells into arrays of numbers and of text."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import ArrayLike

from streamdet.analysis.sheet import Chunk, Sheet
from streamdet.arrays import Floats
from streamdet.errors import UserError
from streamdet.ingest.tables import parse_number

Texts = np.ndarray[tuple[int, ...], StringDType]
_Piece = tuple[Floats, list[ArrayLike]]

_LARGEST_NUMBER = 1e100  # sums of squares must not overflow
_PIECE_CELLS = 500_000


def read_cells(sheet: Sheet, numeric: list[int], textual: list[int], keep_blank_rows: bool) -> tuple[Floats, Texts]:
    """The columns at those places. NaN stands for a number that is empty or infinite."""
    shape = len(sheet.lines), len(numeric), len(textual)
    try:
        return _joined(_plain_pieces(sheet, numeric, textual), *shape)
    except ValueError:
        return _joined(_any_pieces(sheet, numeric, textual, keep_blank_rows), *shape)


def _joined(pieces: Iterable[_Piece], most_rows: int, numeric: int, textual: int) -> tuple[Floats, Texts]:
    numbers, texts = np.empty((most_rows, numeric)), np.empty((most_rows, textual), StringDType())
    count = 0
    for values, columns in pieces:
        rows = slice(count, count + len(values))
        numbers[rows], count = values, rows.stop
        for index, cells in enumerate(columns):
            texts[rows, index] = np.strings.strip(np.asarray(cells, StringDType()))
    return numbers[:count], texts[:count]


def _plain_pieces(sheet: Sheet, numeric: list[int], textual: list[int]) -> Iterator[_Piece]:
    """numpy reads a table with no quotes, gaps or oddities several times faster. Any other raises `ValueError`."""
    kinds = dict.fromkeys(range(sheet.width), "O") | dict.fromkeys(numeric, "f8")
    row_type = np.dtype([(str(place), kind) for place, kind in kinds.items()])
    size = max(50, _PIECE_CELLS // sheet.width)
    for start in range(sheet.start, len(sheet.lines), size):
        lines = [line for line in sheet.lines[start : start + size] if line.strip(" ")]
        if not numeric or sheet.decimal_mark != "." or any('"' in line or line[0] == "#" for line in lines):
            raise ValueError("not plain")
        if lines:
            rows = np.loadtxt(lines, row_type, comments=None, delimiter=sheet.delimiter.strip(" ") or None, ndmin=1)
            values = np.column_stack([rows[str(place)] for place in numeric])
            if (np.abs(values) > _LARGEST_NUMBER).any():
                raise ValueError("not plain")
            yield values, [rows[str(place)] for place in textual]


def _any_pieces(sheet: Sheet, numeric: list[int], textual: list[int], keep_blank_rows: bool) -> Iterator[_Piece]:
    for chunk in sheet.chunks(keep_blank_rows):
        values = np.array([_numbers(sheet, chunk, place) for place in numeric]).reshape(len(numeric), len(chunk.lines))
        yield values.T, [chunk.columns[place] for place in textual]


def _numbers(sheet: Sheet, chunk: Chunk, place: int) -> list[float]:
    cells, values = chunk.columns[place], {}
    for cell in dict.fromkeys(cells):
        try:
            values[cell] = _number(cell, sheet.decimal_mark, place)
        except ValueError as problem:
            where = f"{sheet.name}, line {chunk.lines[cells.index(cell)]}"
            raise UserError(f'{where}: "{cell.strip()[:60]}" in {sheet.names[place][:60]} {problem}') from None
    return [values[cell] for cell in cells]


def _number(cell: str, decimal_mark: str | None, place: int) -> float:
    try:
        value = parse_number(cell, decimal_mark)
    except UserError:
        raise ValueError("may be a fraction or thousands; give --decimal-mark") from None
    if value is None:
        raise ValueError(f"is not a number; mend it, or give --categorical {place + 1} or --ignore {place + 1}")
    if _LARGEST_NUMBER < abs(value) < np.inf:
        raise ValueError(f"is beyond the limit of {_LARGEST_NUMBER:g}")
    return np.nan if abs(value) == np.inf else value
