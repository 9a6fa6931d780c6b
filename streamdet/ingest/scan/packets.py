"""Finds the packets of a capture and reads their headers."""

import numpy as np

from streamdet.arrays import U8, U64, Ints
from streamdet.ingest.codes import MALFORMED, NOT_IP, TOO_LARGE, TRUNCATED
from streamdet.ingest.limits import MAX_MESSAGE_BYTES, MAX_TIME
from streamdet.jit import jit_bare
from streamdet.network import IPV4_MAPPED, SCTP, TCP, UDP
from streamdet.times import SECOND

# The lines of the array that describes the frames, and of the one that holds their headers.
POSITION, BEGIN, CAPTURED, LENGTH, LINK, TIME = range(6)
STATUS, PROTO, SRC_PORT, DST_PORT, FLAGS, BYTES = range(6)

# Why a search for frames stopped.
MORE_NEEDED, FULL, OTHER = range(3)

# For each link type: the length of its header, and where that holds the Ethernet type, or -1.
LINK_HEADERS = {
    1: (14, 12),
    113: (16, 14),
    276: (20, 0),  # Ethernet, Linux cooked v1 and v2
    **dict.fromkeys((0, 108), (4, -1)),  # loopback
    **dict.fromkeys((12, 14, 101, 228, 229), (0, -1)),  # raw IP
}

_IPV4, _IPV6, _PPPOE = 0x0800, 0x86DD, 0x8864
_VLANS, _MPLS = (0x8100, 0x88A8, 0x9100), (0x8847, 0x8848)
_EXTENSIONS, _FRAGMENT, _AUTHENTICATION = (0, 43, 60, 135), 44, 51
PACKET_BLOCK = 6
_TRAILER = 64  # some taps append bytes that the stated length leaves out


@jit_bare
def _big(data: U8, at: int, size: int) -> int:
    value = 0
    for index in range(size):
        value = value << 8 | data[np.uint64(at + index)]
    return value


@jit_bare
def _word(data: U8, at: int, big_endian: bool) -> int:
    value = _big(data, at, 4)
    return value if big_endian else value >> 24 | value >> 8 & 0xFF00 | (value & 0xFF00) << 8 | (value & 0xFF) << 24


@jit_bare
def find_pcap_frames(
    data: U8, at: int, end: int, big_endian: bool, tick: int, link: int, frames: Ints
) -> tuple[int, int, int]:
    """Returns how many frames it found, the position reached, and why it stopped."""
    for row in range(frames.shape[1]):
        if at + 16 > end:
            return row, at, MORE_NEEDED
        ticks, captured = _word(data, at + 4, big_endian), _word(data, at + 8, big_endian)
        length = _word(data, at + 12, big_endian)
        if ticks * tick > SECOND or not 0 < captured <= length + _TRAILER or length > MAX_MESSAGE_BYTES // 4:
            return row, at, OTHER
        if at + 16 + captured > end:
            return row, at, MORE_NEEDED
        frames[POSITION, row], frames[BEGIN, row], frames[CAPTURED, row] = at, at + 16, captured
        frames[LENGTH, row], frames[LINK, row] = length, link
        frames[TIME, row] = _word(data, at, big_endian) * SECOND + ticks * tick
        at += 16 + captured
    return frames.shape[1], at, FULL


@jit_bare
def find_pcapng_frames(
    data: U8, at: int, end: int, big_endian: bool, interfaces: Ints, frames: Ints
) -> tuple[int, int, int]:
    """Likewise. Each line of `interfaces` holds a link type, the ticks in a second and an offset in seconds."""
    for row in range(frames.shape[1]):
        if at + 12 > end:
            return row, at, MORE_NEEDED
        size = _word(data, at + 4, big_endian)
        if _word(data, at, big_endian) != PACKET_BLOCK or not 32 <= size <= MAX_MESSAGE_BYTES:
            return row, at, OTHER
        if at + size > end:
            return row, at, MORE_NEEDED
        interface, captured = _word(data, at + 8, big_endian), _word(data, at + 20, big_endian)
        if interface >= len(interfaces) or captured > size - 32 or _word(data, at + size - 4, big_endian) != size:
            return row, at, OTHER
        frames[POSITION, row], frames[BEGIN, row], frames[CAPTURED, row] = at, at + 28, captured
        frames[LENGTH, row], frames[LINK, row] = _word(data, at + 24, big_endian), interfaces[interface, 0]
        ticks = _word(data, at + 12, big_endian) << 32 | _word(data, at + 16, big_endian)
        rate = interfaces[interface, 1]
        seconds = ticks // rate + interfaces[interface, 2]
        sound = ticks >= 0 and 0 <= seconds < MAX_TIME // SECOND
        frames[TIME, row] = seconds * SECOND + np.int64(ticks % rate * (SECOND / rate)) if sound else TOO_LARGE
        at += size
    return frames.shape[1], at, FULL


@jit_bare
def read_headers(data: U8, frames: Ints, count: int, links: Ints, out: Ints, src: U64, dst: U64) -> None:
    """`links` holds LINK_HEADERS by link type. Only the captured bytes of a frame are looked at."""
    for row in range(count):
        begin, link = frames[BEGIN, row], frames[LINK, row]
        end = begin + frames[CAPTURED, row]
        at = _ip_header(data, begin, end, links[link, 0], links[link, 1])
        version = data[at] >> 4 if 0 <= at < end else 0
        status, proto, size, transport = 0, 0, 0, end
        if at < 0 or at + (40 if version == 6 else 20) > end:
            status = at if at < 0 else TRUNCATED
        elif version == 4 and data[at] & 15 >= 5:
            proto, size = data[at + 9], _big(data, at + 2, 2)
            src[row, 0], src[row, 1] = 0, IPV4_MAPPED | _big(data, at + 12, 4)
            dst[row, 0], dst[row, 1] = 0, IPV4_MAPPED | _big(data, at + 16, 4)
            if _big(data, at + 6, 2) & 0x1FFF == 0:  # later fragments carry no ports
                transport = at + 4 * (data[at] & 15)
        elif version == 6:
            src[row, 0], src[row, 1] = _big(data, at + 8, 8), _big(data, at + 16, 8)
            dst[row, 0], dst[row, 1] = _big(data, at + 24, 8), _big(data, at + 32, 8)
            proto, transport = _past_extensions(data, at + 40, end, data[at + 6])
            size = _big(data, at + 4, 2)
            size += 40 if size or proto != TCP else 0
        else:
            status = MALFORMED if links[link, 1] >= 0 else NOT_IP
        has_ports = (proto in (TCP, UDP, SCTP)) and transport + 4 <= end
        out[STATUS, row], out[PROTO, row] = status, proto
        out[SRC_PORT, row] = _big(data, transport, 2) if has_ports else 0
        out[DST_PORT, row] = _big(data, transport + 2, 2) if has_ports else 0
        out[FLAGS, row] = data[transport + 13] if proto == TCP and transport + 14 <= end else 0
        # A network card that cuts up large segments itself leaves the length at 0.
        out[BYTES, row] = size or max(frames[LENGTH, row] - (at - begin), 0)


@jit_bare
def _ip_header(data: U8, begin: int, end: int, header: int, type_at: int) -> int:
    """Where the IP header starts, or a code."""
    if header < 0:
        return NOT_IP  # a link type that is not known here
    at = begin + header
    if at > end:
        return TRUNCATED
    if type_at < 0:
        return at
    kind = _big(data, begin + type_at, 2)
    while kind in _VLANS:
        if at + 4 > end:
            return TRUNCATED
        kind, at = _big(data, at + 2, 2), at + 4
    if kind in _MPLS:
        while at + 4 < end and not data[at + 2] & 1:
            at += 4
        return at + 4 if at + 4 < end and data[at + 4] >> 4 in (4, 6) else NOT_IP
    if kind == _PPPOE:
        return at + 8 if at + 8 <= end and _big(data, at + 6, 2) in (0x21, 0x57) else NOT_IP
    return at if kind in (_IPV4, _IPV6) else NOT_IP


@jit_bare
def _past_extensions(data: U8, at: int, end: int, proto: int) -> tuple[int, int]:
    """The protocol behind the IPv6 extension headers, and where its header starts; `end` if it is not there."""
    while proto in _EXTENSIONS or proto in (_FRAGMENT, _AUTHENTICATION):
        if at + 4 > end:
            return proto, end
        if proto == _FRAGMENT and _big(data, at + 2, 2) >> 3:
            return data[at], end
        size = 8 if proto == _FRAGMENT else 4 * data[at + 1] + 8 if proto == _AUTHENTICATION else 8 * data[at + 1] + 8
        proto, at = data[at], at + size
    return proto, at
