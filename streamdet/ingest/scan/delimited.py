"""Splits delimited text into rows and locates the wanted cells."""

from collections.abc import Mapping

import numpy as np

from streamdet.arrays import U8, U64, Ints
from streamdet.ingest.codes import MALFORMED, TRUNCATED
from streamdet.ingest.scan.buffer import Buffer, Cells
from streamdet.jit import jit_bare

WORDS = 1  # the status of a line without numbers, which may be a header, a comment or a title

_ROWS = 32_776  # a pass; not a power of two, so that the columns fall into different cache sets
_QUOTED_BYTES = 1 << 14  # past this, a quote is taken to be a stray one
_LF, _CR, _SPACE, _QUOTE, _HASH, _DASH, _ZERO, _NINE = b'\n\r "#-09'

_ONES = np.uint64(0x0101010101010101)
_HIGH_BITS = np.uint64(0x8080808080808080)
_CONTROLS = np.uint64(0x0101010101010101 * (_CR + 1))
_BYTE_NUMBERS = np.uint64(0x0001020304050607)


def scan_rows(
    buffer: Buffer, begin: int, end: int, final: bool, delimiter: str, width: int, wanted: Mapping[str, int]
) -> tuple[Cells, Ints, int]:
    """One pass over whole lines: their cells, 0, WORDS or a fault for each, and the position reached.

    `wanted` gives the column of each name. Unless `final`, a quoted cell that `end` cuts off is left unread.
    """
    columns = sorted(set(wanted.values()))
    slots = np.full(width, -1, np.int64)
    slots[columns] = np.arange(len(columns))
    spans = np.empty((len(columns), _ROWS), np.int64)
    positions, status = np.empty((2, _ROWS), np.int64)
    count, reached = _scan(
        buffer.data, buffer.words, begin, end, final, ord(delimiter), slots, spans, positions, status
    )
    found = {name: spans[slots[column], :count] for name, column in wanted.items()}
    return Cells(buffer, found, positions[:count]), status[:count], reached


@jit_bare
def _scan(
    data: U8, words: U64, at: int, end: int, final: bool, delimiter: int, slots: Ints, spans: Ints, positions: Ints,
    status: Ints,
) -> tuple[int, int]:  # fmt: skip
    row = 0
    while at < end and row < len(status):
        line, column, filled, numeric = at, 0, 0, False
        while True:
            while data[np.uint64(at)] == _SPACE:
                at += 1
            begin, stop = at, -1
            if data[np.uint64(at)] == _QUOTE:
                stop = _closing_quote(data, at + 1, end, delimiter)
                if stop == end and not final:
                    return row, line
            if 0 <= stop < end:
                begin, at = begin + 1, _cell_end(data, words, stop, delimiter)
            else:
                stop = at = _cell_end(data, words, at, delimiter)
            while stop > begin and data[np.uint64(stop - 1)] == _SPACE:
                stop -= 1
            first = data[np.uint64(begin)]
            numeric |= (first >= _ZERO) & (first <= _NINE)
            if stop > begin:
                filled = column + 1
            if column < len(slots) and slots[column] >= 0:
                unset = stop == begin or (stop == begin + 1 and first == _DASH)
                spans[slots[column], row] = 0 if unset else begin << 32 | stop
            column += 1
            if data[np.uint64(at)] != delimiter:
                break
            at += 1
        at += 1
        if filled:
            fault = MALFORMED if filled > len(slots) else TRUNCATED if column < len(slots) else 0
            positions[row], status[row] = line, WORDS if not numeric or data[line] == _HASH else fault
            row += 1
    return row, min(at, end)


@jit_bare
def _ends_line(byte: int) -> bool:
    return byte in (_LF, _CR) or byte == 0


@jit_bare
def _cell_end(data: U8, words: U64, at: int, delimiter: int) -> int:
    delimiters = _ONES * np.uint64(delimiter)
    while True:
        word = words[np.uint64(at)]
        # Eight bytes at a time: the subtractions borrow from the delimiter or a control character.
        stops = ((word ^ delimiters) - _ONES | word - _CONTROLS) & ~word & _HIGH_BITS
        if not stops:
            at += 8
            continue
        lowest = (stops & (~stops + np.uint64(1))) >> np.uint64(7)
        at += np.int64(lowest * _BYTE_NUMBERS >> np.uint64(56))  # type: ignore[assignment]
        if data[np.uint64(at)] == delimiter or _ends_line(data[np.uint64(at)]):
            return at
        at += 1


@jit_bare
def _closing_quote(data: U8, at: int, end: int, delimiter: int) -> int:
    """Its position; `end` if the text stops first; or -1 if the opening quote was a stray one."""
    limit = at + _QUOTED_BYTES
    while at < end:
        if data[at] == 0 or at > limit:
            return -1
        if data[at] == _QUOTE:
            if data[at + 1] != _QUOTE:
                after = at + 1
                while data[after] == _SPACE and delimiter != _SPACE:
                    after += 1
                return at if data[after] == delimiter or _ends_line(data[after]) else -1
            at += 1
        at += 1
    return end
