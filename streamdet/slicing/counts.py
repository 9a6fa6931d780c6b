"""Builds and merges summaries of count windows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamdet.ingest.records import Windows
from streamdet.slicing.summary import CountSummary


def summarise_windows(stream: str, windows: Windows, length: int) -> list[CountSummary]:
    """With a `length` of 0, each window is its own slice."""
    # Sorted by name, a slice does not depend on how its counters were ordered or divided among messages.
    order = np.array(sorted(range(len(windows.names)), key=windows.names.__getitem__), dtype=np.int64)
    names = tuple(windows.names[column] for column in order)
    starts = windows.time - windows.time % length if length else windows.time
    summaries = []
    for start, values in zip(starts.tolist(), windows.values.take(order, axis=1), strict=True):
        present = ~np.isnan(values)
        if present.all():
            summaries.append(CountSummary(stream, start, length, names, values))
        else:
            kept = tuple(names[column] for column in np.flatnonzero(present))
            summaries.append(CountSummary(stream, start, length, kept, values[present]))
    return summaries


def merge_counts(parts: Sequence[CountSummary]) -> CountSummary:
    """Counters that are reported more than once in a slice add up."""
    if len(parts) == 1:
        return parts[0]
    names = tuple(sorted({name for part in parts for name in part.names}))
    column = {name: index for index, name in enumerate(names)}
    columns = np.array([column[name] for part in parts for name in part.names], dtype=np.int64)
    values = np.concatenate([part.values for part in parts])
    order = np.argsort(values)  # a fixed order of addition, whatever the order of arrival
    totals = np.bincount(columns[order], values[order], len(names)).astype(np.float64, copy=False)
    return replace(parts[0], names=names, values=totals)
