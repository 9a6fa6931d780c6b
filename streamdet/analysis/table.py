"""A table read by the roles of its columns."""

from dataclasses import dataclass, replace

import numpy as np

from streamdet.analysis.cells import Texts, read_cells
from streamdet.analysis.roles import Column
from streamdet.analysis.sheet import Sheet
from streamdet.arrays import Floats, Mask
from streamdet.errors import UserError


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    notes: list[str]  # on how it was read
    number_names: list[str]
    numbers: Floats  # NaN where a cell is empty
    category_names: list[str]
    categories: Texts
    ids: Texts | None
    labels: Texts | None

    @property
    def rows(self) -> int:
        return len(self.numbers)

    @property
    def columns_with_values(self) -> Mask:
        return np.asarray(~np.isnan(self.numbers).all(axis=0))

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
    places = [place for _, place in numeric], [place for _, place in categorical + ids + labels]
    numbers, texts = read_cells(sheet, *places, keep_blank_rows)
    if not len(numbers):
        raise UserError(f"{sheet.name}: holds no rows of data")
    return Table(
        sheet.name,
        [f"{sheet.name} was read {'with' if sheet.header else 'without'} a header.", *sheet.notes],
        [name for name, _ in numeric],
        numbers,
        [name for name, _ in categorical],
        texts[:, : len(categorical)],
        texts[:, len(categorical)] if ids else None,
        texts[:, -1] if labels else None,
    )
