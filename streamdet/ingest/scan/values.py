"""Turns a column of spans into numbers, times, addresses or labels. A cell without a value gets a negative code."""

import numpy as np

from streamdet.arrays import U8, U64, Ints, Mask
from streamdet.ingest.codes import MALFORMED, MISSING, NEGATIVE, NOT_IP, TOO_LARGE
from streamdet.ingest.limits import MAX_TIME
from streamdet.jit import jit, jit_bare
from streamdet.network import IPV4_MAPPED
from streamdet.times import SECOND

_SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _DOT, _SLASH, _ZERO, _COLON, _OPEN_LIST, _CLOSE_LIST = b' "+,-./0:[]'
_A, _E, _F, _T, _X, _Z = b"aeftxz"
_LOW = 0xFFFFFFFF
_WHOLE = 10**18  # a fraction is counted in these parts
_TENS = 10 ** np.arange(19)
_DAYS_BEFORE = (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@jit_bare
def read_numbers(data: U8, spans: Ints, unit: int, mark: int, out: Ints) -> None:
    """Each number times `unit`. With a unit of 1 it must be whole. `mark` is the decimal mark."""
    limit, parts = 9 * _WHOLE // unit, _WHOLE // unit
    for row in range(len(spans)):
        begin, end = spans[row] >> 32, spans[row] & _LOW
        whole, at = _digits(data, begin, end)
        fraction = 0
        if at < end or begin == end:
            whole, fraction = _decimal(data, begin, end, mark)
        if whole < 0:
            out[row] = whole
        elif whole > limit:
            out[row] = TOO_LARGE
        elif fraction:
            out[row] = MALFORMED if unit == 1 else whole * unit + fraction // parts
        else:
            out[row] = whole * unit


@jit_bare
def _digits(data: U8, at: int, end: int) -> tuple[int, int]:
    """The value of the digits at `at`, as many as fit, and where they stop."""
    value = 0
    while at < end and value < 9 * _WHOLE // 10:
        digit = data[np.uint64(at)] - _ZERO
        if not 0 <= digit <= 9:
            break
        value = value * 10 + digit
        at += 1
    return value, at


@jit_bare
def _hex_digits(data: U8, at: int, end: int) -> tuple[int, int]:
    value = 0
    while at < end and value < 1 << 56:
        byte = data[np.uint64(at)]
        if _ZERO <= byte <= _ZERO + 9:
            value = value * 16 + byte - _ZERO
        elif _A <= byte | 32 <= _F:
            value = value * 16 + (byte | 32) - _A + 10
        else:
            break
        at += 1
    return value, at


@jit_bare
def _decimal(data: U8, begin: int, end: int, mark: int) -> tuple[int, int]:
    """The whole part or a code, and the fraction. Floats would lose the nanoseconds of a time."""
    if begin == end:
        return MISSING, 0
    if end - begin > 2 and data[begin] == _ZERO and data[begin + 1] | 32 == _X:
        whole, at = _hex_digits(data, begin + 2, end)
        return whole if at == end else MALFORMED, 0
    negative = data[begin] == _MINUS
    if negative or data[begin] == _PLUS:
        begin += 1
    whole, at = _digits(data, begin, end)
    if at < end and 0 <= data[at] - _ZERO <= 9:
        return TOO_LARGE, 0
    fraction, digits = 0, at - begin
    if at < end and data[at] == mark:
        fraction, after = _fraction(data, at + 1, end)
        digits, at = digits + after - at - 1, after
    if at + 1 < end and data[at] | 32 == _E:
        down = data[at + 1] == _MINUS
        exponent, at = _digits(data, at + 2 if down or data[at + 1] == _PLUS else at + 1, end)
        for _ in range(min(exponent, 40)):
            if down:
                whole, fraction = whole // 10, whole % 10 * (_WHOLE // 10) + fraction // 10
            elif whole >= 9 * _WHOLE // 10:
                return TOO_LARGE, 0
            else:
                whole, fraction = whole * 10 + fraction // (_WHOLE // 10), fraction % (_WHOLE // 10) * 10
    if at != end or not digits:
        return MALFORMED, 0
    return (NEGATIVE, 0) if negative and (whole or fraction) else (whole, fraction)


@jit_bare
def _fraction(data: U8, at: int, end: int) -> tuple[int, int]:
    value, stop = _digits(data, at, min(end, at + 18))
    value *= _TENS[18 - (stop - at)]
    while stop < end and 0 <= data[stop] - _ZERO <= 9:
        stop += 1
    return value, stop


@jit_bare
def read_times(data: U8, spans: Ints, unit: int, mark: int, out: Ints, local: Mask) -> None:
    """Year-first dates, or numbers since 1970 in `unit` (0: told from their size). `local` marks no stated offset."""
    for row in range(len(spans)):
        begin, end = spans[row] >> 32, spans[row] & _LOW
        if end - begin >= 16 and (data[begin + 4] == _MINUS or data[begin + 4] == _SLASH):
            time, local[row] = _calendar(data, begin, end)
        else:
            time, fraction = _decimal(data, begin, end, mark)
            local[row] = False
            if time >= 0:
                scale = unit or (SECOND if time < 10**11 else 10**6 if time < 10**14 else 10**3 if time < 10**17 else 1)
                if time * float(scale) > MAX_TIME:
                    time = TOO_LARGE
                else:
                    time = time * scale + (fraction // SECOND * scale // SECOND if fraction else 0)
        out[row] = time


@jit_bare
def _pair(data: U8, at: int) -> int:
    """Two digits, or a number that no part of a date allows."""
    tens, ones = data[np.uint64(at)] - _ZERO, data[np.uint64(at + 1)] - _ZERO
    return tens * 10 + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else 10_000


@jit_bare
def _calendar(data: U8, at: int, end: int) -> tuple[int, bool]:
    year, month, day = _pair(data, at) * 100 + _pair(data, at + 2), _pair(data, at + 5), _pair(data, at + 8)
    hour, minute = _pair(data, at + 11), _pair(data, at + 14)
    if year == 0:
        return MISSING, False  # how pmacct writes an unset time
    joined = data[at + 7] == data[at + 4] and (data[at + 10] == _SPACE or data[at + 10] | 32 == _T)
    if not (joined and data[at + 13] == _COLON and year <= 9999 and 1 <= month <= 12 and hour < 24 and minute < 60):
        return MALFORMED, False
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 1 <= day <= _DAYS_BEFORE[month] - _DAYS_BEFORE[month - 1] + (leap and month == 2):
        return MALFORMED, False
    leap_days = (year - 1969) // 4 - (year - 1901) // 100 + (year - 1601) // 400 + (leap and month > 2)
    days = (year - 1970) * 365 + leap_days + _DAYS_BEFORE[month - 1] + day - 1
    at += 16
    second, fraction = 0, 0
    if at + 3 <= end and data[at] == _COLON:
        second, at = _pair(data, at + 1), at + 3
        if at < end and (data[at] == _DOT or data[at] == _COMMA):
            fraction, at = _fraction(data, at + 1, end)
    offset = _offset_minutes(data, at, end)
    if second > 60 or abs(offset) >= 24 * 60:
        return MALFORMED, False
    seconds = ((days * 24 + hour) * 60 + minute - offset) * 60 + second
    if not 0 <= seconds < MAX_TIME // SECOND:
        return NEGATIVE if seconds < 0 else TOO_LARGE, False
    return seconds * SECOND + fraction // SECOND, at == end


@jit_bare
def _offset_minutes(data: U8, at: int, end: int) -> int:
    """Of nothing, `Z`, `+02`, `+0200` or `+02:00`; more than a day for anything else."""
    length = end - at
    if length == 0 or (length == 1 and data[at] | 32 == _Z):
        return 0
    shaped = length == 3 or length == 5 or (length == 6 and data[at + 3] == _COLON)
    if not shaped or (data[at] != _PLUS and data[at] != _MINUS):
        return 10_000
    minutes = _pair(data, at + 1) * 60 + (_pair(data, end - 2) if length > 3 else 0)
    return -minutes if data[at] == _MINUS else minutes


@jit_bare
def read_addresses(data: U8, spans: Ints, out: U64, status: Ints, groups: Ints) -> None:
    """`groups` is room for the eight groups of one address."""
    for row in range(len(spans)):
        begin, end = spans[row] >> 32, spans[row] & _LOW
        quad = _dotted_quad(data, begin, end)
        high, low, fault = 0, IPV4_MAPPED | quad, 0
        if quad < 0:
            high, low, fault = _ipv6(data, begin, end, groups) if begin < end else (0, 0, MISSING)
        out[row, 0], out[row, 1], status[row] = high, low, fault


@jit_bare
def _dotted_quad(data: U8, at: int, end: int) -> int:
    address = 0
    for octet in range(4):
        value, stop = _digits(data, at, min(end, at + 3))
        if stop == at or value > 255 or (stop != end if octet == 3 else data[np.uint64(stop)] != _DOT):
            return -1
        address, at = address << 8 | value, stop + 1
    return address


@jit_bare
def _ipv6(data: U8, begin: int, end: int, groups: Ints) -> tuple[int, int, int]:
    at, count, gap = begin, 0, -1
    if end - at >= 2 and data[at] == _COLON and data[at + 1] == _COLON:
        at, gap = at + 2, 0
    while at < end:
        value, stop = _hex_digits(data, at, min(end, at + 4))
        quad = _dotted_quad(data, at, end) if data[stop] == _DOT else -1
        if quad >= 0 and count <= 6:
            groups[count], groups[count + 1] = quad >> 16, quad & 0xFFFF
            count += 2
            break
        if stop == at or count == 8 or (stop < end and (data[stop] != _COLON or stop + 1 == end)):
            return 0, 0, MALFORMED
        groups[count] = value
        at, count = stop + 1, count + 1
        if at < end and data[at] == _COLON and gap < 0:
            at, gap = at + 1, count
    if (count == 8) == (gap >= 0):
        return 0, 0, NOT_IP if count == 6 and end - begin == 17 else MALFORMED  # six pairs are a MAC address
    high, low = 0, 0
    for index in range(count):
        place = index if gap < 0 or index < gap else index + 8 - count
        if place < 4:
            high |= groups[index] << 16 * (3 - place)
        else:
            low |= groups[index] << 16 * (7 - place)
    return high, low, 0


@jit
def number_labels(words: U64, spans: Ints, out: Ints, examples: Ints) -> int:
    """Numbers the distinct texts in order of appearance, keeps a span of each in `examples`, and counts them."""
    bits = 4
    while 1 << bits < 2 * len(spans):
        bits += 1
    table = np.zeros(1 << bits, np.int32)
    keys = np.empty(len(spans), np.uint64)
    count = 0
    for row in range(len(spans)):
        at, end = spans[row] >> 32, spans[row] & _LOW
        key = np.uint64(end - at) * _MIXER
        while at < end:
            word = words[np.uint64(at)] << np.uint64(8 * max(0, at + 8 - end))
            key = (key ^ key >> np.uint64(29) ^ word) * _MIXER
            key = (key ^ key >> np.uint64(32)) * _MIXER
            at += 8
        place = np.int64(key >> np.uint64(64 - bits))
        while table[place] and keys[table[place] - 1] != key:
            place = (place + 1) & (len(table) - 1)
        if not table[place]:
            keys[count], examples[count] = key, spans[row]
            count += 1
            table[place] = count
        out[row] = table[place] - 1
    return count


@jit_bare
def first_items(data: U8, spans: Ints, out: Ints) -> None:
    """Narrows `a,b` and `["a","b"]` to `a`."""
    for row in range(len(spans)):
        begin, end = spans[row] >> 32, spans[row] & _LOW
        while begin < end and (data[begin] == _OPEN_LIST or data[begin] == _QUOTE or data[begin] <= _SPACE):
            begin += 1
        at = begin
        while at < end and data[at] != _COMMA and data[at] != _QUOTE and data[at] != _CLOSE_LIST:
            at += 1
        out[row] = begin << 32 | at if at > begin else 0
