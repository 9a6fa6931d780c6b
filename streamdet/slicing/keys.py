"""The classes of traffic, and the keys of cells.

A class is what a record looks like, in terms that every format supports. Counting each class apart keeps a few
unanswered SYNs from drowning in the same host's downloads.

A cell's key is three words: two of address (for a port: 0, then protocol << 16 | port) and a tag.
"""

import numpy as np

from streamdet.arrays import U64, Ints
from streamdet.ingest.records import ROLE_PACKET, ROLE_REPLY, ROLE_REQUEST, ROLE_UNANSWERED
from streamdet.jit import jit_inline
from streamdet.network import ACK, ICMP, ICMP6, PSH, SYN, TCP, UDP
from streamdet.slicing.hashing import mix

CLASSES = (
    "tcp_probe",  # never became a connection
    "tcp_request",
    "tcp_reply",
    "udp_request",
    "udp_reply",
    "udp_unanswered",
    "udp_reflected",  # from a well-known service, and large or unasked for
    "icmp",
    "other",
    "tcp_login",  # a request to a service that asks for a password
    "tcp_upload",  # a request that carries bulk data
)
TCP_PROBE, TCP_REQUEST, TCP_REPLY, UDP_REQUEST, UDP_REPLY, UDP_UNANSWERED, UDP_REFLECTED, ANY_ICMP, OTHER = range(9)
TCP_LOGIN, TCP_UPLOAD = range(9, 11)
FROM_SERVICE = np.isin(np.arange(len(CLASSES)), [TCP_REPLY, UDP_REPLY, UDP_REFLECTED])

HOST, PREFIX, PORT = range(3)
SENDS, RECEIVES = range(2)

# Services above 1023 that are common, commonly attacked or commonly abused as reflectors.
_HIGH_SERVICES = [
    *(1080, 1194, 1433, 1434, 1521, 1723, 1883, 1900, 2049, 2222, 2323, 2375, 3128, 3283, 3306, 3389, 3478, 3702, 4500),
    *(5060, 5353, 5355, 5432, 5683, 5900, 5985, 6379, 6667, 8000, 8080, 8443, 9092, 9200, 10001, 11211, 27015, 27017),
]
WELL_KNOWN = np.zeros(65536, np.bool_)
WELL_KNOWN[[*range(1, 1024), *_HIGH_SERVICES]] = True

_LOGIN = np.zeros(65536, np.bool_)
_LOGIN[[21, 22, 23, 110, 143, 389, 445, 465, 587, 993, 995, 1433, 1521, 2222, 2323, 3306, 3389, 5432, 5900, 5985]] = (
    True
)

_BULK = 50_000  # bytes a flow
_FULL_PACKET = 1200
_HEADERS_ONLY = 80  # bytes a packet
_LOADED = 400
_QUIC = 443


@jit_inline
def _from_service(src_port: int, dst_port: int, role: int) -> bool:
    if (src_port < 1024) != (dst_port < 1024) and min(src_port, dst_port) > 0:
        return src_port < 1024
    if role in (ROLE_REQUEST, ROLE_REPLY):
        return role == ROLE_REPLY
    if WELL_KNOWN[src_port] != WELL_KNOWN[dst_port]:
        return bool(WELL_KNOWN[src_port])
    return role != ROLE_UNANSWERED and src_port < dst_port


@jit_inline
def classify(
    proto: int, src_port: int, dst_port: int, flags: int, role: int, packets: int, size: int
) -> tuple[int, int]:
    """A record's class and service port."""
    reply = _from_service(src_port, dst_port, role)
    if proto == TCP:
        if (
            flags & (SYN | ACK) == SYN
            and not flags & PSH
            and size <= 2 * _HEADERS_ONLY * packets
            and role != ROLE_REPLY
        ):
            return TCP_PROBE, dst_port
        if reply or (role == ROLE_PACKET and flags & SYN):
            return TCP_REPLY, src_port
        bare = size <= _HEADERS_ONLY * packets and (role == ROLE_UNANSWERED or (flags == 0 and packets <= 3))
        if bare:
            return TCP_PROBE, dst_port
        if size >= _LOADED * packets and size >= (_FULL_PACKET * packets if role == ROLE_PACKET else _BULK):
            return TCP_UPLOAD, dst_port
        return TCP_LOGIN if _LOGIN[dst_port] else TCP_REQUEST, dst_port
    if proto == UDP:
        if not reply:
            return UDP_UNANSWERED if role == ROLE_UNANSWERED else UDP_REQUEST, dst_port
        large = role != ROLE_REPLY and src_port != _QUIC and size >= _LOADED * packets
        return UDP_REFLECTED if WELL_KNOWN[src_port] and (large or role == ROLE_UNANSWERED) else UDP_REPLY, src_port
    return ANY_ICMP if proto in (ICMP, ICMP6) else OTHER, src_port if reply else dst_port


@jit_inline
def tag(entity_type: int, direction: int, traffic_class: int) -> np.uint64:
    return np.uint64(entity_type << 8 | direction << 4 | traffic_class)


def split_tags(tags: U64) -> tuple[Ints, Ints, Ints]:
    """Entity type, direction and class."""
    bits = tags.astype(np.int64)
    return bits >> 8, bits >> 4 & 1, bits & 15


@jit_inline
def answers(cell_tag: np.uint64) -> bool:
    """Whether the cell counts what a service sends to its clients."""
    return bool(cell_tag & np.uint64(31) in (SENDS << 4 | TCP_REPLY, SENDS << 4 | UDP_REPLY))


@jit_inline
def cell_id(high: np.uint64, low: np.uint64, cell_tag: np.uint64) -> np.uint64:
    return mix(mix(high, low), cell_tag)


@jit_inline
def prefix_of(high: np.uint64, low: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The /24 or /48."""
    if high == 0:
        return high, low & ~np.uint64(0xFF)
    return high & ~np.uint64(0xFFFF), np.uint64(0)
