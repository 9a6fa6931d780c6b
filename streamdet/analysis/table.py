"""A table read by the roles of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.dtypes import StringDType

from streamdet.analysis.roles import Column
from streamdet.analysis.sheet import Sheet
from streamdet.arrays import Floats, Mask
from streamdet.errors import UserError

Texts = np.ndarray[tuple[int, ...], StringDType]


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    has_header: bool
    number_names: list[str]
    numbers: Floats  # NaN where a cell is empty
    category_names: list[str]
    categories: Texts
    ids: Texts | None
    labels: Texts | None

    @property
    def rows(self) -> int:
        return len(self.numbers)

    def with_numbers(self, kept: Mask) -> "Table":
        if kept.all():
            return self
        names = [name for name, keep in zip(self.number_names, kept, strict=True) if keep]
        return replace(self, number_names=names, numbers=self.numbers[:, kept])


def read_table(sheet: Sheet, columns: list[Column], training: bool = False, keep_blank_rows: bool = False) -> Table:
    """`training` says which of each column's two places applies to this sheet."""

    def placed(role: str) -> list[tuple[str, int]]:
        places = [(one.name, one.training_place if training else one.place) for one in columns if one.role == role]
        return [(name, place) for name, place in places if place is not None]

    numeric, categorical, ids, labels = placed("number"), placed("category"), placed("id"), placed("label")
    numbers = np.empty((len(sheet.lines), len(numeric)))
    texts = np.empty((len(sheet.lines), len(categorical + ids + labels)), StringDType())
    count = 0
    for chunk in sheet.chunks(keep_blank_rows):
        rows = slice(count, count + len(chunk.lines))
        for index, (_, place) in enumerate(numeric):
            numbers[rows, index] = sheet.numbers(chunk, place)
        for index, (_, place) in enumerate(categorical + ids + labels):
            texts[rows, index] = _stripped(chunk.columns[place])
        count = rows.stop
    if not count:
        raise UserError(f"{sheet.name}: holds no rows of data")
    return Table(
        sheet.name,
        sheet.header is not None,
        [name for name, _ in numeric],
        numbers[:count],
        [name for name, _ in categorical],
        texts[:count, : len(categorical)],
        texts[:count, len(categorical)] if ids else None,
        texts[:count, -1] if labels else None,
    )


def _stripped(cells: Sequence[str]) -> list[str]:
    return list(map(str.strip, cells))
