"""Validates protobuf messages and collects the wanted fields, without a schema."""

import numpy as np

from streamdet.arrays import U8, U64, Ints
from streamdet.ingest.codes import MALFORMED, MISSING, TOO_LARGE, TRUNCATED
from streamdet.jit import jit_bare
from streamdet.network import IPV4_MAPPED

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

_OPENING = 8  # the tag of the first field of every goflow2 message
_LONGEST = 1 << 14
_NEWLINE = 10


@jit_bare
def _varint(data: U8, at: int) -> tuple[int, int]:
    """The value, or a code, and the position after it. The zero byte that follows a message ends it at the latest."""
    value = 0
    for shift in range(0, 63, 7):
        byte = data[np.uint64(at)]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
    return TOO_LARGE, at + 1


@jit_bare
def find_messages(data: U8, end: int, final: bool, begins: Ints, ends: Ints) -> tuple[int, int]:
    """Frames a file of length-prefixed messages, each perhaps followed by a newline. Returns count and position.

    Bytes that open no message become one range, which `read_fields` then refuses.
    """
    at, count = 0, 0
    while at < end and count < len(begins):
        if data[at] == _NEWLINE and data[at + 1] != _OPENING:
            at += 1
            continue
        stop = _message_end(data, at)
        if stop < 0:
            stop = at + 1
            while stop < min(end, at + _LONGEST) and not _resumes(data, stop, end):
                stop += 1
        if not final and (stop > end or (stop == end and _message_end(data, at) < 0)):
            break
        begins[count], ends[count] = at, min(stop, end)
        at, count = min(stop, end), count + 1
    return count, at


@jit_bare
def _message_end(data: U8, at: int) -> int:
    length, body = _varint(data, at)
    return body + length if 0 < length < _LONGEST and data[body] == _OPENING else -1


@jit_bare
def _resumes(data: U8, at: int, end: int) -> bool:
    """A message that ends where the data does, or where another one opens."""
    stop = _message_end(data, at)
    if stop < 0 or stop > end:
        return False
    return stop + (data[stop] == _NEWLINE) >= end or _message_end(data, stop + (data[stop] == _NEWLINE)) > 0


@jit_bare
def read_fields(data: U8, begins: Ints, ends: Ints, slots: Ints, out: Ints, status: Ints) -> None:
    """`slots` gives the line of `out` for each tag, or -1. A number is stored as it is, and bytes as a span."""
    for row in range(len(begins)):
        at, end = begins[row], ends[row]
        length, body = _varint(data, at)
        fault = 0
        if data[body] == _OPENING and (
            length == end - body or (length == end - body - 1 and data[end - 1] == _NEWLINE)
        ):
            at, end = body, body + length
        elif data[at] != _OPENING:
            at, fault = end, TRUNCATED if length > end - body else MALFORMED
        while at < end:
            tag, at = _varint(data, at)
            kind, value = tag & 7, 0
            if tag < 8 or kind not in (VARINT, BYTES, FIXED64, FIXED32):
                at, fault = end, MALFORMED
                break
            if kind in (FIXED64, FIXED32):
                at += 8 if kind == FIXED64 else 4
            elif at <= end:
                value, at = _varint(data, at)
                if kind == BYTES:
                    stop = at + value if 0 <= value <= end - at else end + 1
                    value, at = at << 32 | stop, stop
            if tag < len(slots) and slots[tag] >= 0:
                out[slots[tag], row] = value
        status[row] = TRUNCATED if at > end else fault


@jit_bare
def read_addresses(data: U8, spans: Ints, out: U64, status: Ints) -> None:
    for row in range(len(spans)):
        begin, end = spans[row] >> 32, spans[row] & 0xFFFFFFFF
        high, low, fault = 0, 0, 0
        if end - begin == 4:
            low = IPV4_MAPPED | _big_endian(data, begin, 4)
        elif end - begin == 16:
            high, low = _big_endian(data, begin, 8), _big_endian(data, begin + 8, 8)
        else:
            fault = MISSING if begin == end else MALFORMED
        out[row, 0], out[row, 1], status[row] = high, low, fault


@jit_bare
def _big_endian(data: U8, at: int, size: int) -> int:
    value = 0
    for index in range(size):
        value = value << 8 | data[np.uint64(at + index)]
    return value
