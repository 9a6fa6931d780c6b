"""Validates JSON records and locates the wanted fields, without building any object."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from streamdet.arrays import U8, U64, Ints, Mask
from streamdet.errors import UserError
from streamdet.ingest.codes import MALFORMED, TOO_DEEP, TRUNCATED
from streamdet.ingest.limits import MAX_NESTING
from streamdet.ingest.scan.buffer import Buffer, Cells
from streamdet.jit import jit_bare

_MOST_ROWS = 16_384  # in one pass
_TABLE_BITS = 13

_TAB, _LF, _CR, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _DOT, _ZERO, _NINE, _COLON = b'\t\n\r "+,-.09:'
_OPEN_LIST, _BACKSLASH, _CLOSE_LIST, _OPEN, _CLOSE, _E, _U, _N = b"[\\]{}eun"
_ESCAPES = tuple(b'"\\/bfnrt')
_TRUE, _FALSE, _NULL, _BOM = (int.from_bytes(word, "little") for word in (b"true", b"false", b"null", b"\xef\xbb\xbf"))

_ONES = np.uint64(0x0101010101010101)
_HIGH_BITS = np.uint64(0x8080808080808080)
_QUOTES, _BACKSLASHES, _SPACES = (np.uint64(0x0101010101010101 * byte) for byte in b'"\\ ')
_BYTE_NUMBERS = np.uint64(0x0001020304050607)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ROOT = np.uint64(0xC2B2AE3D27D4EB4F)


class JsonScanner:
    """Finds `names` in any letter case, at the top or inside one of `wrappers`. A dot may be a step into an object."""

    def __init__(self, names: Iterable[str], wrappers: Iterable[str]) -> None:
        self._names = sorted(set(names))
        self._hashes = np.zeros(1 << _TABLE_BITS, np.uint64)
        self._slots = np.full(1 << _TABLE_BITS, -1)
        if sum(2 ** name.count(".") for name in self._names) > len(self._hashes) // 6:
            raise UserError("[input.mapping] names too many nested fields")
        for prefix in ([], *([wrapper] for wrapper in wrappers)):
            for slot, name in enumerate(self._names):
                for path in _paths(name):
                    self._register(prefix + path, slot)

    def _register(self, path: list[str], slot: int) -> None:
        key = _ROOT
        for step in path:
            buffer = Buffer(step.encode(), b'"')
            key = np.uint64(_string_end(buffer.data, buffer.words, 0, key)[1])
        place = _place(self._hashes, key)
        if not self._hashes[place]:
            self._hashes[place], self._slots[place] = key, slot

    def scan(self, buffer: Buffer, begins: Ints, ends: Ints, final: bool) -> Iterator[tuple[Cells, Ints, int]]:
        """Passes over the records in the given ranges: their cells, 0 or a fault for each, and the position reached.

        Unless `final`, a record that the last range cuts off is left unread.
        """
        # Odd, so that the columns fall into different cache sets.
        rows = min(len(begins) if len(begins) > 1000 else 16 + buffer.size // 128, _MOST_ROWS) + 9 | 1
        part, position, count = 0, 0, rows
        while count == rows:
            spans = np.empty((len(self._names), rows), np.int64)
            seen = np.zeros(len(self._names), np.bool_)
            positions, status = np.empty((2, rows), np.int64)
            found = (spans, seen, positions, status, np.empty((MAX_NESTING, 3), np.int64))
            count, part, position = _scan(
                buffer.data, buffer.words, begins, ends, part, position, final, self._hashes, self._slots, *found
            )
            columns = {self._names[slot]: spans[slot, :count] for slot in np.flatnonzero(seen)}
            yield Cells(buffer, columns, positions[:count]), status[:count], position


def _paths(name: str) -> Iterator[list[str]]:
    first, *steps = name.split(".")
    for joints in product(".\0", repeat=len(steps)):
        yield (first + "".join(joint + step for joint, step in zip(joints, steps, strict=True))).split("\0")


@jit_bare
def _scan(
    data: U8,
    words: U64,
    begins: Ints,
    ends: Ints,
    part: int,
    at: int,
    final: bool,
    hashes: U64,
    slots: Ints,
    spans: Ints,
    seen: Mask,
    positions: Ints,
    status: Ints,
    stack: Ints,
) -> tuple[int, int, int]:
    row = 0
    while part < len(begins) and row < len(status):
        end = ends[part]
        at = _next_record(data, words, max(at, begins[part]))
        if at >= end:
            part += 1
            continue
        after, fault = at, MALFORMED
        if data[at] == _OPEN:
            after, fault = _record(data, words, at, hashes, slots, spans, seen, row, stack)
        if fault:
            stopped, after = after, _after_fault(data, at, end)
            if not final and max(stopped, after) >= end:
                break
            if fault == MALFORMED and stopped > at and (stopped >= after or data[stopped] in (_LF, _CR)):
                fault = TRUNCATED
        positions[row], status[row] = at, fault
        row += 1
        at = after
    return row, part, at


@jit_bare
def _next_record(data: U8, words: U64, at: int) -> int:
    """Records may stand on lines of their own or in one list."""
    while True:
        at = _skip_space(data, at)
        if data[at] == _COMMA or data[at] == _OPEN_LIST or data[at] == _CLOSE_LIST:
            at += 1
        elif np.int64(words[at]) & 0xFFFFFF == _BOM:
            at += 3
        else:
            return at


@jit_bare
def _after_fault(data: U8, at: int, end: int) -> int:
    """The next object of a list, or the next line; if the bad record is spread over lines, one that opens an object."""
    spread = data[at] == _OPEN and data[at + 1] in (_LF, _CR)
    while at < end:
        byte = data[at]
        at += 1
        if byte == _LF and not spread:
            break
        if byte == _LF or (byte == _CLOSE and data[at] == _COMMA):
            ahead = _skip_space(data, at + (byte == _CLOSE))
            if data[ahead] == _OPEN:
                return ahead
            if spread:
                at = ahead
    return at


@jit_bare
def _record(
    data: U8, words: U64, at: int, hashes: U64, slots: Ints, spans: Ints, seen: Mask, row: int, stack: Ints
) -> tuple[int, int]:
    """Reads the object at `at`. Returns the position reached, and 0 or a fault."""
    depth, closer, parent = 0, _CLOSE, _ROOT
    at += 1
    opened = True
    while True:
        at = _skip_space(data, at)
        if not (opened and data[np.uint64(at)] == closer):
            slot, key = -1, np.uint64(0)
            if closer == _CLOSE:
                if data[np.uint64(at)] != _QUOTE:
                    return at, MALFORMED
                at, key = _string_end(data, words, at + 1, parent)
                if data[np.uint64(at)] != _QUOTE:
                    return at, MALFORMED
                at = _skip_space(data, at + 1)
                if data[np.uint64(at)] != _COLON:
                    return at, MALFORMED
                at = _skip_space(data, at + 1)
                slot = slots[_place(hashes, key)]
                if slot >= 0 and not seen[slot]:
                    seen[slot] = True
                    for other in range(spans.shape[1]):
                        spans[slot, other] = 0
            begin, first = at, data[np.uint64(at)]
            if first in (_OPEN, _OPEN_LIST):
                if depth + 1 == MAX_NESTING:
                    return at, TOO_DEEP
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = begin << 8 | closer, np.int64(parent), slot
                depth, closer, parent = depth + 1, first + 2, key
                at, opened = at + 1, True
                continue
            if first == _QUOTE:
                at = _string_end(data, words, at + 1, _ROOT)[0]
                if data[np.uint64(at)] != _QUOTE:
                    return at, MALFORMED
                span = (begin + 1) << 32 | at if at > begin + 1 else 0
                at += 1
            else:
                at = _literal_end(data, words, at)
                if at < 0:
                    return -at, MALFORMED
                span = 0 if first == _N else begin << 32 | at
            if slot >= 0:
                spans[slot, row] = span
            at = _skip_space(data, at)
        while data[np.uint64(at)] == closer:
            if depth == 0:
                return at + 1, 0
            depth -= 1
            closer, parent = stack[depth, 0] & 0xFF, np.uint64(stack[depth, 1])
            if stack[depth, 2] >= 0:
                spans[stack[depth, 2], row] = stack[depth, 0] >> 8 << 32 | at + 1
            at = _skip_space(data, at + 1)
        if data[np.uint64(at)] != _COMMA:
            return at, MALFORMED
        at, opened = at + 1, False


@jit_bare
def _skip_space(data: U8, at: int) -> int:
    byte = data[np.uint64(at)]  # an unsigned index spares the test for a negative one
    while byte <= _SPACE and (byte in (_SPACE, _LF, _TAB, _CR)):
        at += 1
        byte = data[np.uint64(at)]
    return at


@jit_bare
def _place(hashes: U64, key: np.uint64) -> np.uint64:
    """Where `key` is in the table, or the free place that it would take."""
    place = key >> np.uint64(64 - _TABLE_BITS)
    while hashes[place] != key and hashes[place] != 0:
        place = (place + np.uint64(1)) & np.uint64((1 << _TABLE_BITS) - 1)
    return place


@jit_bare
def _string_end(data: U8, words: U64, at: int, key: np.uint64) -> tuple[int, np.uint64]:
    """The closing quote, or the first byte that a string cannot hold; and `key` mixed with the case-folded text."""
    while True:
        word = words[np.uint64(at)]
        # Eight bytes at a time: the subtractions borrow from a quote, a backslash or a control character.
        stops = ((word ^ _QUOTES) - _ONES | (word ^ _BACKSLASHES) - _ONES | word - _SPACES) & ~word & _HIGH_BITS
        lowest = (stops & (~stops + np.uint64(1))) >> np.uint64(7)
        key = (key ^ key >> np.uint64(29) ^ (word | _SPACES) & lowest - np.uint64(1)) * _MIXER
        if not stops:
            at += 8
            continue
        at += np.int64(lowest * _BYTE_NUMBERS >> np.uint64(56))  # type: ignore[assignment]
        if data[np.uint64(at)] != _BACKSLASH:
            return at, key
        if data[at + 1] == _U:
            for digit in range(at + 2, at + 6):
                if not (_ZERO <= data[digit] <= _NINE or 97 <= data[digit] | 32 <= 102):
                    return at, key
        elif data[at + 1] not in _ESCAPES:
            return at, key
        at += 2


@jit_bare
def _literal_end(data: U8, words: U64, at: int) -> int:
    """The end of a number, `true`, `false` or `null`; or the position of the fault, negated."""
    if data[np.uint64(at)] > _NINE:
        word = np.int64(words[at])
        if word & 0xFFFFFFFF == _TRUE or word & 0xFFFFFFFF == _NULL:
            return at + 4
        return at + 5 if word & 0xFFFFFFFFFF == _FALSE else -at
    if data[np.uint64(at)] == _MINUS:
        at += 1
    at = at + 1 if data[np.uint64(at)] == _ZERO else _digits_end(data, at)
    if at > 0 and data[np.uint64(at)] == _DOT:
        at = _digits_end(data, at + 1)
    if at > 0 and data[np.uint64(at)] | 32 == _E:
        at = _digits_end(data, at + 2 if data[at + 1] == _PLUS or data[at + 1] == _MINUS else at + 1)
    return at


@jit_bare
def _digits_end(data: U8, at: int) -> int:
    begin = at
    while _ZERO <= data[np.uint64(at)] <= _NINE:
        at += 1
    return at if at > begin else -at
