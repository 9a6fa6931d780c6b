"""Bytes as the scanners take them.

A span is one integer, `begin << 32 | end`, and 0 where a field is absent.
"""

from dataclasses import dataclass

import numpy as np

from streamdet.arrays import U8, U64, Ints

# No text format allows a zero byte, so it ends every scan without a test of bounds.
_PADDING = bytes(16)
_WIDELY_SPACED = 200  # bytes a record


class Buffer:
    def __init__(self, *parts: bytes) -> None:
        self.raw = b"".join((*parts, _PADDING))
        self.size = len(self.raw) - len(_PADDING)

    @property
    def data(self) -> U8:
        return np.frombuffer(self.raw, np.uint8)

    @property
    def words(self) -> U64:
        """The eight bytes that start at each position."""
        return np.ndarray(len(self.raw) - 7, "<u8", self.raw, strides=(1,))

    def warm(self, spans: Ints) -> None:
        """Bring widely spaced spans into the processor's cache all at once; a parser would wait for each in turn."""
        if self.size > _WIDELY_SPACED * len(spans):
            self.data.take(np.ascontiguousarray(spans).view(np.uint32))

    def bytes_at(self, span: int) -> bytes:
        return self.raw[span >> 32 : span & 0xFFFFFFFF]

    def text_at(self, span: int) -> str:
        return self.bytes_at(span).decode("utf-8", "replace")


@dataclass
class Cells:
    """The fields that a scanner found in some records."""

    buffer: Buffer
    spans: dict[str, Ints]  # by the source's own name for the field
    positions: Ints

    def take(self, rows: Ints) -> "Cells":
        if len(rows) == len(self.positions):
            return self
        return Cells(self.buffer, {name: spans[rows] for name, spans in self.spans.items()}, self.positions[rows])
