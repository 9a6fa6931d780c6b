"""Finds the values in Kafka's record batches. A Python object for each would cost as much as detecting on it."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from aiokafka import codec, errors
from crc32c import crc32c

from streamdet.arrays import U8, Ints
from streamdet.errors import UserError
from streamdet.ingest.scan.buffer import Buffer
from streamdet.jit import jit_bare

# The first offset, the length from byte 12 on, the version, the CRC from byte 21 on, attributes, the count of records.
_HEADER = struct.Struct(">qi4xbIh34xi")
_DECOMPRESSORS = (lambda body: body, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)
_JOINED_BYTES = 8 << 20


@dataclass
class Values:
    buffer: Buffer  # in which a zero byte follows each value
    offsets: Ints
    begins: Ints
    ends: Ints


def split_batch(data: memoryview) -> tuple[memoryview, memoryview]:
    """The first batch, checked, and what follows it."""
    if data[16] != 2:
        raise UserError("a topic holds messages in a format from before Kafka 0.11, which cannot be read")
    offset, length, _, checksum, _, _ = _HEADER.unpack_from(data)
    if crc32c(data[21 : 12 + length]) != checksum:
        raise errors.CorruptRecordException(f"wrong checksum in the batch at offset {offset}")
    return data[: 12 + length], data[12 + length :]


def values_of(batches: Sequence[memoryview], start: int, end: int) -> Iterator[Values]:
    """Those with offsets from `start` up to `end`, a few megabytes at a time. A null value is an empty one."""
    batches = [batch for batch in batches if _HEADER.unpack_from(batch)[0] < end]
    bodies, table, size = [], [], 0
    for number, batch in enumerate(batches, 1):
        offset, _, _, _, attributes, count = _HEADER.unpack_from(batch)
        bodies.append(_DECOMPRESSORS[attributes & 7](batch[_HEADER.size :]))
        table.append((offset, count, size, size := size + len(bodies[-1])))
        if size >= _JOINED_BYTES or number == len(batches):
            yield _locate(Buffer(*bodies), np.array(table), start, end)
            bodies, table, size = [], [], 0


def _locate(buffer: Buffer, table: Ints, start: int, end: int) -> Values:
    found = np.empty((3, table[:, 1].sum()), np.int64)
    if not _scan(buffer.data, table, found):
        raise errors.CorruptRecordException(f"malformed records after offset {table[0, 0]}")
    offsets, begins, ends = (row[slice(*np.searchsorted(found[0], [start, end]))] for row in found)
    if buffer.data[ends].any():  # there stands the number of a record's headers, and most have none
        data = buffer.data[: buffer.size].copy()
        data[ends] = 0
        buffer = Buffer(data.tobytes())
    return Values(buffer, offsets, begins, ends)


@jit_bare
def _scan(data: U8, table: Ints, found: Ints) -> bool:
    row = 0
    for batch in range(len(table)):
        at = table[batch, 2]
        for _ in range(table[batch, 1]):
            length, at = _signed(data, at, table[batch, 3])
            end = at + length
            if length <= 0 or end > table[batch, 3]:
                return False
            _, at = _signed(data, at + 1, end)  # past the attributes, the time
            delta, at = _signed(data, at, end)
            key_length, at = _signed(data, at, end)
            length, at = _signed(data, at + min(max(key_length, 0), end), end)
            if length >= end - at or at >= end:
                return False
            found[0, row], found[1, row], found[2, row] = table[batch, 0] + delta, at, at + max(length, 0)
            row, at = row + 1, end
    return True


@jit_bare
def _signed(data: U8, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint, and the position after it."""
    value, shift = 0, 0
    while at < end and shift < 64:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            break
    return (value >> 1) ^ -(value & 1), at
