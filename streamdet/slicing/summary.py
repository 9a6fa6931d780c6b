"""All that the detector knows of one stream in one time slice."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from streamdet.arrays import U8, U16, U64, Floats, Ints
from streamdet.ingest.records import Records

FLOWS, PACKETS, BYTES = range(3)
HISTOGRAMS = ("src_addr", "dst_addr", "src_port", "dst_port")


@dataclass
class Cells:
    """A row per entity, direction and class of traffic; `streamdet.slicing.keys` has the layout of `key`."""

    id: U64  # (n,): the hash of `key`, ascending
    key: U64  # (n, 3)
    volume: Ints  # (n, 3): flows, packets, bytes
    sketches: U8  # (n, 2, registers): distinct peers, and distinct ports or hosts


@dataclass
class Shapes:
    """Every record that ended in the slice, quantised and counted; `streamdet.slicing.shapes` reads `key`."""

    key: U64  # (n,), ascending
    count: Ints
    senders: U64  # a bit per sender hash: np.bitwise_count tells one busy host from many, up to about 100
    example: Records  # one real record of each shape
    fingerprint: U64  # the example's hash: the lowest one is kept


@dataclass
class Sample:
    """The slice's records: all of them below the cap, and past it a sample that covers every busy entity."""

    records: Records  # as they arrived
    volume: Ints  # (n, 3): the flows, packets and bytes that fall in this slice
    traffic_class: U8  # index into keys.CLASSES
    service_port: U16
    shape: U64
    chance: Floats  # of being kept; dividing by it estimates totals
    fingerprint: U64  # a hash of the record, ascending

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.records.take(rows), *(getattr(self, c.name).take(rows, axis=0) for c in fields(self)[1:]))

    @staticmethod
    def concatenate(samples: Sequence["Sample"]) -> "Sample":
        columns = (np.concatenate([getattr(sample, c.name) for sample in samples]) for c in fields(Sample)[1:])
        return Sample(Records.concatenate([sample.records for sample in samples]), *columns)


@dataclass
class TrafficSummary:
    stream: str
    start: int
    length: int
    totals: Ints  # (len(keys.CLASSES), 3): flows, packets, bytes; always exact
    histograms: Ints  # (4, buckets): records per hashed value of each of HISTOGRAMS
    cells: Cells
    shapes: Shapes
    sample: Sample

    @property
    def records(self) -> int:
        """Those that ended in the slice."""
        return int(self.histograms[0].sum())


@dataclass
class CountSummary:
    stream: str
    start: int
    length: int  # 0 while the windows' own spacing is unknown; the detector always sees it filled in
    names: tuple[str, ...]
    values: Floats  # NaN where missing
