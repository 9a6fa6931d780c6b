"""A table as text: where it starts, whether it has a header, and its cells some rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, zip_longest

from streamdet.errors import UserError
from streamdet.ingest.sources import open_source
from streamdet.ingest.tables import (
    MISSING_CELLS,
    TIME_NAMES,
    column_key,
    find_layout,
    parse_number,
    refuse_other_than_text,
    split_line,
    split_lines,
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

    @cached_property
    def names(self) -> list[str]:
        given = self.header or [""] * self.width
        return [name.strip() or f"column {index + 1}" for index, name in enumerate(given)]

    @cached_property
    def sample(self) -> list[list[str]]:
        """Of each column, cells that are not empty, from all over the table."""
        wanted = max(200, _SAMPLE_CELLS // self.width)
        step = max(1, (len(self.lines) - self.start) // wanted)
        rows = [cells for _, cells in split_rows(self.lines[self.start :: step], self.delimiter)]
        rows = [cells for cells in rows if len(cells) >= self.width and cells != self.header] or rows
        return [_filled(column) for column in _transposed(rows, self.width)]

    def chunks(self, keep_blank_rows: bool = False) -> Iterator[Chunk]:
        """A blank row that is kept has all its delimiters; empty lines never count."""
        rows = self._rows(keep_blank_rows)
        while part := list(islice(rows, max(50, _CHUNK_CELLS // self.width))):
            lines, cells = zip(*part, strict=True)
            yield Chunk(lines, _transposed(cells, self.width))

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


def open_sheet(path: str, has_header: bool | None = None, decimal_mark: str | None = None) -> Sheet:
    name, lines = read_lines(path)
    layout = find_layout(lines, decimal_mark)
    if layout is None:
        raise UserError(f"{name}: holds no rows of data")
    rows = list(islice(split_rows(lines, layout.delimiter), 300))
    top = sum(index < layout.lines_above for index, _ in rows) - (layout.header is not None)
    (start, first), below = rows[top], [cells for _, cells in rows[top + 1 :]]
    widths = [len(cells) for cells in below] or [len(first)]
    width = max(len(first), max(widths, key=widths.count))
    columns = [_filled(column) for column in _transposed(below, width)]
    header = None
    if _is_header(first, columns) if has_header is None else has_header:
        header = _full_header(first, columns)
        start += 1 + "".join(first).count("\n")
    else:
        while start and _is_data(split_line(lines[start - 1], layout.delimiter), columns):
            start -= 1  # a row with many gaps looks like a title
    return Sheet(name, lines, start, header, width, layout.delimiter, layout.decimal_mark)


def read_lines(path: str) -> tuple[str, list[str]]:
    with open_source(path) as source:
        data = b"".join(iter(source.read, b""))
    if source.cut_off:
        raise UserError(f"{source.name}: the compressed data is cut off")
    refuse_other_than_text(data, source.name)
    return source.name, split_lines(data)


def is_number(cell: str) -> bool:
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def holds_numbers(cells: Sequence[str]) -> bool:
    """Mostly, so that a stray word is reported instead of turning the column into categories."""
    some = cells[:: max(1, len(cells) // 100)]
    return 2 * sum(map(is_number, some)) >= len(some)


def _is_header(first: list[str], columns: list[list[str]]) -> bool:
    cells = [cell.strip() for cell in first]
    if not _filled(cells):
        return False
    if cells[0] and column_key(cells[0]) in ID_NAMES and cells[0] not in columns[0]:
        return True
    if _numbers_the_columns(cells, [column[0] for column in columns if column]):
        return True
    pairs = [(cell, column) for cell, column in zip(cells, columns, strict=False) if column and not is_number(cell)]
    if any(holds_numbers(column) for _, column in pairs):
        return True
    return (
        not any(map(is_number, _filled(cells))) and len(pairs) > 1 and not any(cell in column for cell, column in pairs)
    )


def _numbers_the_columns(cells: list[str], below: list[str]) -> bool:
    """As pandas and spreadsheets do, perhaps after a cell above the ids. A matrix may begin 1, 2, 3 too."""
    counted = cells if cells[0].isdecimal() else cells[1:]
    if counted != [str(step + (counted[:1] == ["1"])) for step in range(len(counted))] or len(counted) < 2:
        return False
    if not cells[0]:
        return counted[0] == "0" or len(counted) > 4
    values = [parse_number(cell, ".") or 0.0 for cell in below[-len(counted) :]]
    steps = [round(b - a, 6) for a, b in pairwise(values)]
    evenly_stepped = 2 * max(map(steps.count, steps), default=0) > len(steps)
    return len(counted) > (2 if counted[0] == "0" else 4) and not evenly_stepped


def _full_header(names: list[str], columns: list[list[str]]) -> list[str]:
    """R gives its column of row names no heading; other programs end each row of data with a delimiter."""
    lacking = [""] * (len(columns) - len(names))
    return lacking + names if len(lacking) == 1 and columns[-1] else names + lacking


def _is_data(cells: list[str], columns: list[list[str]]) -> bool:
    if len(cells) != len(columns) or len(cells) == 1:
        return False
    return all(is_number(cell) or not holds_numbers(column) for cell, column in zip(cells, columns, strict=True))


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell.lower() not in MISSING_CELLS]


def _transposed(rows: Sequence[Sequence[str]], width: int) -> list[Sequence[str]]:
    columns: list[Sequence[str]] = list(islice(zip_longest(*rows, fillvalue=""), width))
    return columns + [[""] * len(rows)] * (width - len(columns))
