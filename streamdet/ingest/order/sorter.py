"""Sorts any amount of rows by time in little memory: sorted blocks go to a temporary file and come back merged."""

import pickle
from collections.abc import Iterator
from typing import IO

import numpy as np

from streamdet.ingest.order.batches import merge, take, times_of, weight_of
from streamdet.ingest.records import Batch

# In rows of Records. While merging, at most one block of each run waits in memory.
RUN = 1 << 18
BLOCK = 1 << 13
STEP = 1 << 17


class TimeSorter:
    def __init__(self, spill: IO[bytes]) -> None:
        self._spill = spill
        self._run: list[Batch] = []
        self._run_weight = 0
        self._blocks: list[tuple[int, int]] = []  # the first time of each, and its place in the file

    def add(self, batch: Batch) -> None:
        self._run.append(batch)
        self._run_weight += weight_of(batch)
        if self._run_weight >= RUN:
            self._write_run()

    def _write_run(self) -> None:
        for batch in _by_time(self._run):
            # A stream's blocks are as much smaller as its share of the run, so that all cover about the same time.
            weight = max(BLOCK * weight_of(batch) // self._run_weight, BLOCK // 16)
            size = max(1, weight * len(batch.rows) // weight_of(batch))
            for first in range(0, len(batch.rows), size):
                block = take(batch, slice(first, first + size))
                self._blocks.append((int(times_of(block)[0]), self._spill.tell()))
                pickle.dump(block, self._spill, pickle.HIGHEST_PROTOCOL)  # read back by this process alone
        self._run, self._run_weight = [], 0

    def drain(self) -> Iterator[tuple[list[Batch], float]]:
        """Batches that are later than all those before them, with the share done."""
        self._write_run()
        self._blocks.sort()
        waiting: list[Batch] = []
        room = STEP
        for index, (first_time, place) in enumerate(self._blocks):
            if room <= 0:
                ready, waiting = _split(_by_time(waiting), first_time)
                yield ready, index / len(self._blocks)
                room = max(STEP, sum(map(weight_of, waiting)))
            self._spill.seek(place)
            waiting.append(pickle.load(self._spill))
            room -= weight_of(waiting[-1])
        yield _by_time(waiting), 1.0


def _by_time(batches: list[Batch]) -> list[Batch]:
    return merge((batch, times_of(batch)) for batch in batches)


def _split(batches: list[Batch], time: int) -> tuple[list[Batch], list[Batch]]:
    """The sorted rows up to `time`, and those after it."""
    cuts = [(batch, int(np.searchsorted(times_of(batch), time, side="right"))) for batch in batches]
    early = [take(batch, slice(cut)) for batch, cut in cuts if cut]
    return early, [take(batch, slice(cut, None)) for batch, cut in cuts if cut < len(batch.rows)]
