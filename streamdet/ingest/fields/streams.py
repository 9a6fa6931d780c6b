"""Chooses the stream of each record, and holds their number to the limit."""

from collections.abc import Iterator

import numpy as np

from streamdet.arrays import Ints
from streamdet.config.inputs import InputConfig, exporter_name
from streamdet.ingest.fields.columns import Labels
from streamdet.ingest.limits import MAX_NAME_LENGTH, MAX_STREAMS
from streamdet.ingest.outcome import BAD_VALUE, TOO_MANY_STREAMS, Outcome, excerpt

DEFAULT_STREAM = "default"


class Streams:
    def __init__(self, config: InputConfig, topic: str | None) -> None:
        self._by_exporter = config.stream_by == "exporter"
        self._fixed = topic if config.stream_by == "topic" else None
        self._known: set[str] = set()

    def split(
        self, labels: dict[str, Labels], rows: Ints, positions: Ints, outcome: Outcome
    ) -> Iterator[tuple[str, Ints]]:
        """The given rows by stream. Those that can have none are counted as skipped."""
        chosen = self._choose(labels)
        for name, members in group_rows(chosen, rows) if chosen else [("", rows)]:
            stream = self._fixed or name or DEFAULT_STREAM
            if not len(members):
                continue
            if len(stream) > MAX_NAME_LENGTH or not stream.isprintable():
                outcome.skip_rows(BAD_VALUE, positions, members, f"the stream name {excerpt(stream)}")
            elif stream in self._known or len(self._known) < MAX_STREAMS:
                self._known.add(stream)
                yield stream, members
            else:
                outcome.skip_rows(TOO_MANY_STREAMS, positions, members, f"more than {MAX_STREAMS:,} streams")

    def _choose(self, labels: dict[str, Labels]) -> Labels | None:
        stated, exporters = labels.get("stream"), labels.get("exporter")
        if self._fixed:
            return None
        if not (self._by_exporter and exporters):
            return stated
        names = [exporter_name(name) for name in exporters.names]
        if stated is None:
            return Labels(exporters.codes, names)
        unnamed = np.array([not name for name in names])[exporters.codes]
        return Labels(np.where(unnamed, stated.codes + len(names), exporters.codes), names + stated.names)


def group_rows(labels: Labels, rows: Ints) -> list[tuple[str, Ints]]:
    """The given rows under each name, in order of first appearance."""
    if len(labels.names) == 1 or not len(rows):
        return [(labels.names[0], rows)] if len(rows) else []
    merged: dict[str, int] = {}
    codes = np.array([merged.setdefault(name, len(merged)) for name in labels.names])[labels.codes[rows]]
    names = list(merged)
    order = np.argsort(codes.astype(np.uint16) if len(names) < 1 << 16 else codes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return [(names[codes[group[0]]], rows[group]) for group in sorted(groups, key=lambda group: group[0])]
