"""Finds the rows of data in a table, among a title, a header, a row of units and a footer."""

from itertools import islice, pairwise

from streamdet.analysis.sheet import ID_NAMES, Sheet, filled, holds_numbers, is_number, transposed
from streamdet.errors import UserError
from streamdet.ingest.sources import open_source
from streamdet.ingest.tables import (
    column_key,
    find_layout,
    parse_number,
    refuse_other_than_text,
    split_line,
    split_lines,
    split_rows,
)

_TOTAL_NAMES = ("total", "totals", "grand_total", "sum")
_FOOTER_LINES = 10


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
    columns = [filled(column) for column in transposed(below, width)]
    header, notes = None, []
    if _is_header(first, columns) if has_header is None else has_header:
        header = _full_header(first, columns)
        start += 1 + "".join(first).count("\n")
        if len(below) > 1 and _is_units(below[0], columns):
            notes.append(f"Line {rows[top + 1][0] + 1} of {name} was left out as a row of units.")
            start = rows[top + 1][0] + 1
    else:
        while start and _is_data(split_line(lines[start - 1], layout.delimiter), columns):
            start -= 1  # a row with many gaps looks like a title
    if (end := _footer_start(lines, start, layout.delimiter, width)) < len(lines):
        notes.append(f"From line {end + 1}, {name} was left out as totals or remarks.")
    return Sheet(name, lines[:end], start, header, width, layout.delimiter, layout.decimal_mark, notes)


def read_lines(path: str) -> tuple[str, list[str]]:
    with open_source(path) as source:
        data = b"".join(iter(source.read, b""))
    if source.cut_off:
        raise UserError(f"{source.name}: the compressed data is cut off")
    refuse_other_than_text(data, source.name)
    return source.name, split_lines(data)


def _is_header(first: list[str], columns: list[list[str]]) -> bool:
    cells = [cell.strip() for cell in first]
    if not filled(cells):
        return False
    if cells[0] and column_key(cells[0]) in ID_NAMES and cells[0] not in columns[0]:
        return True
    if _numbers_the_columns(cells, [column[0] for column in columns if column]):
        return True
    pairs = [(cell, column) for cell, column in zip(cells, columns, strict=False) if column and not is_number(cell)]
    if any(holds_numbers(column) for _, column in pairs):
        return True
    return (
        not any(map(is_number, filled(cells))) and len(pairs) > 1 and not any(cell in column for cell, column in pairs)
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


def _is_units(cells: list[str], columns: list[list[str]]) -> bool:
    """No number, and either words where numbers belong or nothing where an id belongs."""
    words = [(cell, column) for cell, column in zip(cells, columns, strict=False) if filled([cell])]
    if any(is_number(cell) for cell, _ in words):
        return False
    if words:
        return any(column and holds_numbers(column) for _, column in words)
    return not all(map(holds_numbers, columns))


def _footer_start(lines: list[str], start: int, delimiter: str, width: int) -> int:
    """The index of a last row of totals, or of remarks below the table; the end if there are none."""
    end = len(lines)
    for index in reversed(range(max(start + 1, end - _FOOTER_LINES), end)):
        cells = split_line(lines[index], delimiter)
        if words := filled(cells):
            remark = len(cells) == 1 < width - 1 and not is_number(words[0]) and '"' not in lines[index]
            if not remark and column_key(words[0]).rstrip(":") not in _TOTAL_NAMES:
                break
            end = index
    return end
