"""Sorting, joining and cutting batches, of records and of windows alike."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from streamdet.arrays import Ints
from streamdet.ingest.records import Batch, Records, Windows


def times_of(batch: Batch) -> Ints:
    return batch.rows.end if isinstance(batch.rows, Records) else batch.rows.time


def weight_of(batch: Batch) -> int:
    """Its memory, in rows of Records."""
    rows = batch.rows
    return len(rows) if isinstance(rows, Records) else len(rows) * (1 + len(rows.names) // 8)


def take(batch: Batch, index: Ints | slice) -> Batch:
    rows = batch.rows
    if isinstance(rows, Records):
        return replace(batch, rows=rows.take(index))
    return replace(batch, rows=Windows(rows.time[index], rows.names, rows.values[index]))


def merge(keyed: Iterable[tuple[Batch, Ints]]) -> list[Batch]:
    """The rows of each stream in the order of their keys: one batch, or one for each run of the same counters."""
    streams: dict[tuple[str, type], list[tuple[Batch, Ints]]] = {}
    for batch, keys in keyed:
        streams.setdefault((batch.stream, type(batch.rows)), []).append((batch, keys))
    return [batch for parts in streams.values() for batch in _merge_stream(parts)]


def _merge_stream(parts: Sequence[tuple[Batch, Ints]]) -> list[Batch]:
    shapes: dict[tuple[str, ...], list[tuple[Batch, Ints]]] = {}
    for batch, keys in parts:
        shapes.setdefault(batch.rows.names if isinstance(batch.rows, Windows) else (), []).append((batch, keys))
    joined = [_join([batch for batch, _ in same]) for same in shapes.values()]
    keys = np.concatenate([keys for same in shapes.values() for _, keys in same])
    if (keys[:-1] <= keys[1:]).all():
        return joined
    order = np.argsort(keys, kind="stable")
    if len(joined) == 1:
        return [take(joined[0], order)]
    firsts = np.cumsum([0] + [len(batch.rows) for batch in joined])
    owners = np.searchsorted(firsts, order, side="right") - 1
    cuts = np.flatnonzero(np.diff(owners)) + 1
    runs = zip(owners[np.r_[0, cuts]], np.split(order, cuts), strict=True)
    return [take(joined[owner], rows - firsts[owner]) for owner, rows in runs]


def _join(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    rows: Records | Windows
    if windows := [batch.rows for batch in batches if isinstance(batch.rows, Windows)]:
        times, values = np.concatenate([each.time for each in windows]), np.vstack([each.values for each in windows])
        rows = Windows(times, windows[0].names, values)
    else:
        rows = Records.concatenate([batch.rows for batch in batches if isinstance(batch.rows, Records)])
    return Batch(batches[0].stream, rows, max(batch.lateness for batch in batches))
