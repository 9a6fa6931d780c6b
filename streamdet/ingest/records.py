"""What every format is decoded into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from streamdet.arrays import U8, U16, U64, Floats, Ints, Mask
from streamdet.times import SECOND

PROMPT_LATENESS = 10 * SECOND  # of packets and count windows, which nothing holds back

# What the source says about a record's part in its conversation.
ROLE_UNKNOWN = 0  # a one-way flow record
ROLE_REQUEST = 1  # the opening side of a two-way record that got an answer
ROLE_UNANSWERED = 2  # the opening side of a two-way record with no packets back
ROLE_REPLY = 3  # the answering side of a two-way record
ROLE_PACKET = 4  # one packet header, not a flow


@dataclass
class Records:
    """One-way flows or packets, as contiguous columns of equal length."""

    start: Ints
    end: Ints  # never before `start`
    src: U64  # (n, 2), see streamdet.network
    dst: U64
    proto: U8  # 0 where unknown
    src_port: U16  # 0 unless TCP, UDP or SCTP
    dst_port: U16
    flags: U8  # TCP flags; 0 where unknown
    role: U8
    flows: Ints  # 1, unless the row is an aggregate; never scaled by sampling
    packets: Ints  # with sampling applied
    bytes: Ints

    def __len__(self) -> int:
        return len(self.end)

    def take(self, rows: Ints | Mask | slice) -> Self:
        if isinstance(rows, slice):
            return type(self)(*(getattr(self, name)[rows] for name in self.__annotations__))
        index = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return type(self)(*(getattr(self, name).take(index, axis=0) for name in self.__annotations__))

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        return cls(*(np.concatenate([getattr(batch, name) for batch in batches]) for name in cls.__annotations__))

    @classmethod
    def zeros(cls, n: int) -> Self:
        return cls(
            start=np.zeros(n, np.int64),
            end=np.zeros(n, np.int64),
            src=np.zeros((n, 2), np.uint64),
            dst=np.zeros((n, 2), np.uint64),
            proto=np.zeros(n, np.uint8),
            src_port=np.zeros(n, np.uint16),
            dst_port=np.zeros(n, np.uint16),
            flags=np.zeros(n, np.uint8),
            role=np.zeros(n, np.uint8),
            flows=np.zeros(n, np.int64),
            packets=np.zeros(n, np.int64),
            bytes=np.zeros(n, np.int64),
        )


@dataclass
class Windows:
    """Count windows: a row per window, a column per counter."""

    time: Ints  # the start of each window
    names: tuple[str, ...]
    values: Floats  # NaN where a counter is missing

    def __len__(self) -> int:
        return len(self.time)


@dataclass
class Batch:
    """Rows of one stream, in the order in which they arrived."""

    stream: str
    rows: Records | Windows
    lateness: int  # how far out of order this format's rows normally arrive


@dataclass
class Exporter:
    records: int
    skew: int | None  # typical receive time less end time, where the format has both


@dataclass
class Tally:
    """What became of the input, counted as the source wrote it: a two-way record is one."""

    accepted: dict[str, int] = field(default_factory=dict)  # by format
    skipped: dict[str, int] = field(default_factory=dict)  # errors, by a reason from a small fixed vocabulary
    ignored: dict[str, int] = field(default_factory=dict)  # not errors: markers, ARP, filtered exporters
    exporters: dict[str, Exporter] = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        for ours, theirs in (
            (self.accepted, other.accepted),
            (self.skipped, other.skipped),
            (self.ignored, other.ignored),
        ):
            for name, count in theirs.items():
                ours[name] = ours.get(name, 0) + count
        for name, exporter in other.exporters.items():
            earlier = self.exporters[name].records if name in self.exporters else 0
            self.exporters[name] = Exporter(earlier + exporter.records, exporter.skew)


@dataclass
class Reject:
    position: int  # index among the messages given, or a file's line or byte offset
    reason: str
    detail: str


@dataclass
class Decoded:
    batches: list[Batch] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    rejects: list[Reject] = field(default_factory=list)
