"""A time series of bounded size that keeps its peaks."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamdet.arrays import Floats, Mask

Span = tuple[float, float]  # milliseconds since 1970, as the browser counts


class Series:
    """Values against a reference: traffic against its forecast, or a score against its threshold.

    Old points are thinned, never averaged, so each one drawn is a slice that really occurred. What stays is the newest
    `resolution` points, those in the `landmarks`, and from each of `resolution` equal spans of time the highest, the
    lowest and the one farthest from its reference.
    """

    def __init__(self, resolution: int, landmarks: Sequence[Span] = ()) -> None:
        self._resolution = resolution
        self._landmarks = landmarks  # the owner goes on adding to it
        self._limit = 6 * resolution
        self._points = array("d")
        self.notes: list[Any] = []  # one for each point
        self.thinned = False

    def add(self, time: float, value: float, reference: float | None = None, note: Any = None) -> None:
        self._points.extend((time, value, np.nan if reference is None else reference))
        self.notes.append(note)
        if len(self.notes) > self._limit:
            self._thin()

    def drop_from(self, time: float) -> None:
        kept = int(np.searchsorted(self.table()[:, 0], time))
        del self._points[3 * kept :], self.notes[kept:]

    def table(self) -> Floats:
        """Rows of time, value and reference."""
        return np.array(self._points).reshape(-1, 3)

    def _thin(self) -> None:
        table = self.table()
        kept = np.flatnonzero(self._worth_keeping(*table.T))
        self._points = array("d", table[kept].tobytes())
        self.notes = [self.notes[index] for index in kept]
        self._limit = len(kept) + 2 * self._resolution
        self.thinned = True

    def _worth_keeping(self, time: Floats, value: Floats, reference: Floats) -> Mask:
        keep = np.zeros(len(time), bool)
        keep[0] = keep[-self._resolution :] = True
        for start, end in self._landmarks:
            keep[np.searchsorted(time, start) : np.searchsorted(time, end, "right")] = True
        # Widths that are powers of two nest, so thinning again gives what thinning once would have.
        bucket = time // 2 ** np.ceil(np.log2(max(np.ptp(time) / self._resolution, 1)))
        firsts = np.unique(np.sort(bucket), return_index=True)[1]
        for order in (value, -value, -np.abs(value - reference)):
            keep[np.lexsort((order, bucket))[firsts]] = True
        return keep
