"""`streamdet complete`: fills the empty cells of a table and says how well."""

import argparse
import csv
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from streamdet.cli.spreadsheet import spreadsheet_text
from streamdet.cli.table_options import add_table_options, check_outputs, whole_number
from streamdet.cli.terminal import note, printable, progress

if TYPE_CHECKING:
    from streamdet.analysis.filling import FilledSheet


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="F.csv", help="where to write (default: standard output)")
    parser.add_argument(
        "--rank", type=whole_number(1), metavar="N", help="of the fit (default: chosen on hidden cells)"
    )
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    from streamdet.analysis.filling import fill_sheet
    from streamdet.analysis.opening import open_sheet
    from streamdet.analysis.roles import Choices

    check_outputs([args.output], [args.table])
    with progress() as show:
        show("Filling", None)
        sheet = open_sheet(args.table, args.header, args.decimal_mark)
        filled = fill_sheet(sheet, Choices(args.id, args.label, args.categorical, args.ignore), args.rank, args.seed)
    if args.output:
        with args.output.open("w", newline="", encoding="utf-8") as file:
            _write(filled.rows(), sheet.delimiter, file)
    else:
        _write(filled.rows(), sheet.delimiter, sys.stdout)
    for line in _account(filled):
        note(line)


def _write(rows: Iterable[Iterable[str]], delimiter: str, file: TextIO) -> None:
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    rows = (map(spreadsheet_text, cells) for cells in rows)
    writer.writerows((map(printable, cells) for cells in rows) if file.isatty() else rows)


def _account(filled: "FilledSheet") -> list[str]:
    fit, lines = filled.completion, list(filled.sheet.notes)
    if others := [f"{column.name} ({column.role})" for column in filled.columns if column.role != "number"]:
        lines.append(f"left as they are: {', '.join(others)}")
    if filled.empty_columns:
        lines.append(f"left empty, since no cell of theirs is known: {', '.join(filled.empty_columns)}")
    rows, columns = fit.filled.shape
    header = "below a header" if filled.sheet.header else "with no header"
    order = " and neighbouring rows" if fit.uses_row_order else ""
    shape = f"{rows:,} rows of {columns:,} numbers {header}"
    cells = f"{filled.count:,} cell{'s' * (filled.count != 1)}"
    lines.append(f"filled {cells} in {shape}, from a fit of rank {fit.rank}{order}")
    if fit.error is None or fit.column_mean_error is None:
        return [*lines, "the held-out error is unknown: too few cells are known, or all are zero"]
    measured = f"held-out error {fit.error:.1%} on {fit.hidden_cells:,} known cells hidden from the fit"
    return [*lines, f"{measured}; column means give {fit.column_mean_error:.1%}"]
