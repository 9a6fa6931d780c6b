"""Tables as people save them: any usual delimiter, a decimal comma, a title above the header, blank rows."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from streamdet.errors import UserError
from streamdet.ingest.limits import MAX_MESSAGE_BYTES
from streamdet.ingest.sources import Source, open_source

DELIMITERS = "\t;|, "  # the comma comes late, since it may be a decimal mark; a space stands for any run of spaces
TIME_NAMES = ("time", "timestamp", "datetime", "date_time", "time_stamp", "ts", "epoch", "window_start", "date")
MISSING_CELLS = frozenset(("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"))

_SAMPLE_LINES = 200
_TITLE_ROWS = 50
_LINES_IN_A_CELL = 20
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{2})*(?:[,'\u2019\s]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[.'\u2019\s]\d{3})+(?:,\d*)?"),
}
_ADDRESS = re.compile(r"[12]?\d?\d(\.[12]?\d?\d){3}|[0-9a-f]{0,4}(:[0-9a-f]{0,4}){3,7}")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal_mark: str | None  # None while nothing in the table tells
    header: tuple[str, ...] | None
    lines_above: int  # before the first row of data


@dataclass
class Table:
    layout: Layout
    rows: Iterator[tuple[int, list[str]]]  # the line number and the cells of each row of data; lengths may differ


@contextmanager
def open_table(path: str | Path, decimal_mark: str | None = None) -> Iterator[Table]:
    """A table as text cells, read as they are asked for; `parse_number` reads a cell. `-` is standard input."""
    with open_source(path) as source:
        blocks = blocks_of_lines(source)
        head: list[str] = []
        while len(head) < _SAMPLE_LINES and (block := next(blocks, None)) is not None:
            head += block
        layout = find_layout(head, decimal_mark)
        if layout is None:
            raise UserError(f"{source.name}: holds no rows of data")
        yield Table(layout, _numbered_rows(chain([head[layout.lines_above :]], blocks), layout))


def blocks_of_lines(source: Source) -> Iterator[list[str]]:
    """All the lines of a table, in blocks that end between rows."""
    data = source.read()
    refuse_other_than_text(data, source.name)
    while more := source.read():
        end = whole_rows_end(data, len(data))
        if len(data) - end > MAX_MESSAGE_BYTES:
            raise UserError(f"{source.name}: a line is longer than {MAX_MESSAGE_BYTES >> 20} MB")
        yield split_lines(data[:end])
        data = data[end:] + more
    if source.cut_off:
        raise UserError(f"{source.name}: the compressed data is cut off")
    yield split_lines(data)


def _numbered_rows(blocks: Iterable[list[str]], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    first = layout.lines_above + 1
    for lines in blocks:
        for index, cells in split_rows(lines, layout.delimiter):
            yield first + index, cells
        first += len(lines)


def whole_lines_end(data: bytes, size: int) -> int:
    return data.rfind(b"\n", 0, size) + 1 or data.rfind(b"\r", 0, max(size - 1, 0)) + 1


def whole_rows_end(data: bytes, size: int) -> int:
    """Like `whole_lines_end`, but before a quoted cell that goes on in the next line."""
    end = whole_lines_end(data, size)
    quote = data.rfind(b'"', 0, end)
    if quote >= 0 and data.count(b"\n", quote, end) < _LINES_IN_A_CELL and data.count(b'"', 0, end) % 2:
        return whole_lines_end(data, quote)
    return end


def refuse_other_than_text(head: bytes, name: str) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise UserError(f"{name}: is UTF-16 text; save it as UTF-8")
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{name}: is a workbook or a zip archive; save it as CSV, or unpack it")


def split_lines(data: bytes) -> list[str]:
    return [line.decode("utf-8", "replace").removeprefix("\ufeff") for line in data.splitlines()]


def split_rows(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank or a `#` comment, with the index of its first line."""
    index = 0
    while index < len(lines):
        cells, taken = _split_row(lines, index, delimiter)
        if any(map(str.strip, cells)) and not lines[index].startswith("# "):
            yield index, cells
        index += taken


def split_line(line: str, delimiter: str) -> list[str]:
    return _split_row([line], 0, delimiter)[0]


def _split_row(lines: Sequence[str], index: int, delimiter: str) -> tuple[list[str], int]:
    if '"' in lines[index]:
        ahead = (f"{line.rstrip(' ')}\n" for line in lines[index : index + _LINES_IN_A_CELL])
        reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            pass  # a stray quote is an ordinary character, and must not swallow the next rows
    return lines[index].split(None if delimiter == " " else delimiter), 1


def column_key(name: str) -> str:
    """A column's name without its letter case, its unit in brackets, or its way of joining words."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"[(\[][^(\[]*[)\]]\s*$", "", name).lower()).strip("_@#\ufeff")


def find_layout(lines: Sequence[str], decimal_mark: str | None = None) -> Layout | None:
    """How the table that starts with `lines` is written, or None if they hold no row of data."""
    lines = lines[:_SAMPLE_LINES]
    delimiter, width = _find_delimiter(lines)
    rows = list(split_rows(lines, delimiter))
    start = _find_start([cells for _, cells in rows], width)
    if start is None:
        return None
    cells, below = rows[start][1], rows[start + 1][1] if start + 1 < len(rows) else []
    over_numbers = any(_is_word(a) and _starts_with_digit(b) for a, b in zip(cells, below, strict=False))
    named = over_numbers or not any(map(_is_number, cells))
    if not (data := rows[start + named :]):
        return None
    mark = decimal_mark or find_decimal_mark([row for _, row in data], delimiter)
    return Layout(delimiter, mark, tuple(cell.strip() for cell in cells) if named else None, data[0][0])


def _find_start(rows: list[list[str]], width: int) -> int | None:
    """The header, or else the first row of data. A spreadsheet pads a title with empty cells."""
    fullest = max((sum(bool(cell.strip()) for cell in cells[:width]) for cells in rows[:_TITLE_ROWS]), default=0)
    full = []
    for index, cells in enumerate(rows[:_TITLE_ROWS]):
        filled = [cell for cell in cells if cell.strip()]
        sparse = _is_word(filled[0]) and 2 * len(filled) <= fullest + (len(filled) == 1 < fullest)
        if len(cells) >= width - 1 and not sparse:
            full.append(index)
    return next((index for index in full if _is_header_with_time(rows[index])), full[0] if full else None)


def _is_header_with_time(cells: list[str]) -> bool:
    """Unlike a line of a title such as `Date, 2024-03-14`."""
    words = all(_is_word(cell) or cell.strip().isdigit() or not cell.strip() for cell in cells)
    return words and any(column_key(cell) in TIME_NAMES for cell in cells)


def _find_delimiter(lines: Sequence[str]) -> tuple[str, int]:
    """The delimiter that gives most of the last lines one width, and that width."""
    best = (0.0, ",", 1)
    for delimiter in DELIMITERS:
        widths = Counter(len(cells) for _, cells in list(split_rows(lines, delimiter))[-50:])
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        if width > 1 and count > 1.5 * best[0] and (delimiter != " " or not best[0]):
            best = (count, delimiter, width)
    return best[1:]


def is_address(cell: str) -> bool:
    return bool(_ADDRESS.fullmatch(cell.strip()))


def _starts_with_digit(cell: str) -> bool:
    return cell.strip().lstrip("+-.")[:1].isdigit()


def _is_number(cell: str) -> bool:
    return _read(cell, ".") is not None or _read(cell, ",") is not None


def _is_word(cell: str) -> bool:
    return not _starts_with_digit(cell) and cell.strip().lower() not in MISSING_CELLS


def find_decimal_mark(rows: Sequence[Sequence[str]], delimiter: str) -> str | None:
    cells = [cell for row in rows for cell in row[:200] if ("," in cell or "." in cell) and not is_address(cell)]
    if delimiter != ";" and not any("," in cell for cell in cells):
        return "."
    readings = [(_read(cell, ".") is not None, _read(cell, ",") is not None) for cell in cells]
    points, commas = readings.count((True, False)), readings.count((False, True))
    if points != commas:
        return "." if points > commas else ","
    return "." if delimiter == "," else None


def parse_number(cell: str, decimal_mark: str | None) -> float | None:
    """The cell's value: NaN if it is empty or says so, None if it is text."""
    cell = cell.strip()
    if cell.lower() in MISSING_CELLS:
        return math.nan
    if decimal_mark:
        return _read(cell, decimal_mark)
    if _AMBIGUOUS.fullmatch(cell):
        raise UserError(f'{cell} may be a fraction or thousands; set `decimal_mark` in [input] to "." or ","')
    value = _read(cell, ".")
    return _read(cell, ",") if value is None else value


def _read(cell: str, mark: str) -> float | None:
    cell = cell.strip().removesuffix("%").replace("\u2212", "-")
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^\d{mark}-]", "", cell)
    elif mark == "," and "." in cell:
        return None
    try:
        return float(cell.replace(mark, "."))
    except ValueError:
        return None
