"""A table as text, and its cells some rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest

from streamdet.errors import UserError
from streamdet.ingest.tables import (
    MISSING_CELLS,
    TIME_NAMES,
    parse_number,
    split_line,
    split_rows,
)

ID_NAMES = (*TIME_NAMES, "", "id", "index", "unnamed:_0", "row", "user", "host", "name")

_SAMPLE_CELLS = 100_000
_CHUNK_CELLS = 50_000


@dataclass(frozen=True)
class Chunk:
    lines: Sequence[int]  # where each row starts in the file, from 1
    columns: list[Sequence[str]]


@dataclass(frozen=True)
class Sheet:
    name: str
    lines: list[str]
    start: int  # the index of the first line of data
    header: list[str] | None
    width: int
    delimiter: str
    decimal_mark: str | None
    notes: list[str]  # on how it was read

    @cached_property
    def names(self) -> list[str]:
        given = self.header or [""] * self.width
        return [name.strip() or f"column {index + 1}" for index, name in enumerate(given)]

    @cached_property
    def sample(self) -> list[Sequence[str]]:
        """Of each column, cells from all over the table."""
        wanted = max(200, _SAMPLE_CELLS // self.width)
        step = max(1, (len(self.lines) - self.start) // wanted)
        rows = [cells for _, cells in split_rows(self.lines[self.start :: step], self.delimiter)]
        rows = [cells for cells in rows if len(cells) >= self.width and cells != self.header] or rows
        return transposed(rows, self.width)

    def chunks(self, keep_blank_rows: bool = False) -> Iterator[Chunk]:
        """A blank row that is kept has all its delimiters; empty lines never count."""
        rows = self._rows(keep_blank_rows)
        while part := list(islice(rows, max(50, _CHUNK_CELLS // self.width))):
            lines, cells = zip(*part, strict=True)
            yield Chunk(lines, transposed(cells, self.width))

    def _rows(self, keep_blank_rows: bool) -> Iterator[tuple[int, list[str]]]:
        body, done = self.lines[self.start :], 0
        for index, cells in split_rows(body, self.delimiter):
            if keep_blank_rows:
                yield from self._blank_rows(done, index)
            done, line = index + 1, self.start + index + 1
            if len(cells) != self.width and not self._only_lacks_empty_cells(cells):
                raise UserError(
                    f"{self.name}, line {line}: has {len(cells)} cells, but the table has {self.width} columns"
                )
            if cells != self.header:  # as it recurs in files that were joined
                yield line, cells
        if keep_blank_rows:
            yield from self._blank_rows(done, len(body))

    def _blank_rows(self, first: int, end: int) -> Iterator[tuple[int, list[str]]]:
        for index in range(self.start + first, self.start + end):
            cells = split_line(self.lines[index], self.delimiter)
            if len(cells) == self.width and not any(map(str.strip, cells)):
                yield index + 1, cells

    def _only_lacks_empty_cells(self, cells: list[str]) -> bool:
        """Some programs drop, and others add, delimiters at the end of a row. Between spaces a gap has no place."""
        return self.delimiter != " " and not any(map(str.strip, cells[self.width :]))


def is_number(cell: str) -> bool:
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def holds_numbers(cells: Sequence[str]) -> bool:
    """Mostly, so that a stray word or sign is reported instead of turning the column into categories."""
    some = cells[:: max(1, len(cells) // 100)]
    return 2 * sum(is_number(cell.strip("()$€£- ")) for cell in some) >= len(some)


def filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell.lower() not in MISSING_CELLS]


def transposed(rows: Sequence[Sequence[str]], width: int) -> list[Sequence[str]]:
    columns: list[Sequence[str]] = list(islice(zip_longest(*rows, fillvalue=""), width))
    return columns + [[""] * len(rows)] * (width - len(columns))
