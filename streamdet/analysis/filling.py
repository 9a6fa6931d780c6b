"""Matrix completion of a table's numbers. Every other cell keeps its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamdet.analysis.roles import Choices, Column, assign_roles
from streamdet.analysis.sheet import Sheet
from streamdet.analysis.table import read_table
from streamdet.arrays import Mask
from streamdet.errors import UserError
from streamdet.models.completion import Completion, complete


@dataclass(frozen=True, eq=False)
class FilledSheet:
    sheet: Sheet
    columns: list[Column]
    completion: Completion
    gaps: Mask  # the cells of the completion that were empty and now have a value
    empty_columns: list[str]

    @property
    def count(self) -> int:
        return int(self.gaps.sum())

    def rows(self) -> Iterator[Sequence[str]]:
        """The header, if there is one, and then every row."""
        if self.sheet.header:
            yield self.sheet.header
        places = [place for place, column in enumerate(self.columns) if column.role == "number"]
        done = 0
        for chunk in self.sheet.chunks(_keeps_blank_rows(self.columns)):
            cells = np.array(chunk.columns, object).T
            rows, numbers = np.nonzero(self.gaps[done : done + len(cells)])
            values = self.completion.filled[done + rows, numbers].tolist()
            cells[rows, np.take(places, numbers)] = [self._written(value) for value in values]
            done += len(cells)
            yield from cells.tolist()

    def _written(self, value: float) -> str:
        text = f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.7g}"
        return text.replace(".", self.sheet.decimal_mark or ".")


def fill_sheet(sheet: Sheet, choices: Choices, rank: int | None, seed: int) -> FilledSheet:
    columns = assign_roles(sheet, None, choices)
    table = read_table(sheet, columns, keep_blank_rows=_keeps_blank_rows(columns))
    gaps = np.isnan(table.numbers)
    if gaps.all():
        raise UserError(f"{sheet.name} holds no numbers to fill its cells from")
    if rank and rank > min(gaps.shape):
        raise UserError(f"--rank is {rank}, but this table allows at most {min(gaps.shape)}")
    empty = ~table.columns_with_values
    names = [name for name, is_empty in zip(table.number_names, empty, strict=True) if is_empty]
    return FilledSheet(sheet, columns, complete(table.numbers, rank, seed), gaps & ~empty, names)


def _keeps_blank_rows(columns: list[Column]) -> bool:
    """In a bare matrix a blank row is a row of gaps. Where rows have ids or other text, it is only spacing."""
    return all(column.role == "number" for column in columns)
