"""Gives each counter a lasting place, while counters appear and vanish."""

from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats, Ints
from streamdet.detect.network.columns import Columns
from streamdet.detect.network.rows import Row

MAX_COUNTERS = 50_000
_FORGET_AFTER = 2000  # slices without a report; half as many are enough when others are being forgotten


@dataclass(eq=False)
class Roster:
    names: list[str] = field(default_factory=list)
    columns: Columns = field(default_factory=lambda: Columns.new(0))
    # Most slices name the same counters as the one before.
    last_names: tuple[str, ...] = ()
    last_places: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def place(self, row: Row) -> tuple[Floats, Floats]:
        """The row's values and grain in the order of `names`, with NaN for counters that it lacks."""
        if row.names != self.last_names or self.columns.absent.max(initial=0) > _FORGET_AFTER:
            self._enrol(row.names)
        placed = np.full((2, len(self.names) + 1), np.nan)  # the spare place takes counters past the limit
        placed[:, self.last_places] = row.values, row.grain
        values, grain = placed[:, :-1]
        self.columns.absent = (self.columns.absent + 1) * np.isnan(values)
        return values, grain

    def _enrol(self, names: tuple[str, ...]) -> None:
        places = {name: place for place, name in enumerate(self.names)}
        self.columns.absent[[places[name] for name in names if name in places]] = 0
        absent, new = self.columns.absent, [name for name in names if name not in places]
        kept = np.arange(len(absent))
        if len(absent) + len(new) > MAX_COUNTERS:
            kept = np.flatnonzero(absent == 0)
        elif absent.max(initial=0) > _FORGET_AFTER:
            kept = np.flatnonzero(absent <= _FORGET_AFTER // 2)
        new = new[: MAX_COUNTERS - len(kept)]
        if new or len(kept) < len(absent):
            self.names = [self.names[place] for place in kept] + new
            earlier, self.columns = self.columns, Columns.new(len(self.names))
            self.columns.inherit(earlier, kept)
            places = {name: place for place, name in enumerate(self.names)}
        self.last_names, self.last_places = names, np.array([places.get(name, -1) for name in names], np.int64)
