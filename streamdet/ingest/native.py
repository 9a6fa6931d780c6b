"""Writes rows as native JSON messages."""

import msgspec
import numpy as np

from streamdet.arrays import U64, Ints
from streamdet.ingest.fields.words import ROLES
from streamdet.ingest.records import Batch, Records, Windows
from streamdet.network import IPV4_MAPPED, unpack_address
from streamdet.times import SECOND

# The counts are already scaled, so each message states a rate of 1: a configured default must not apply again.
_RECORD = (
    b'{"time":%d.%09d,"start":%d.%09d,"src_addr":"%b","dst_addr":"%b","proto":%d,"src_port":%d,"dst_port":%d,'
    b'"tcp_flags":%d,"packets":%d,"bytes":%d,"flows":%d,"role":"%b","sampling_rate":1,"stream":%b}'
)
_ROLE_NAMES = {role: name.encode() for name, role in ROLES.items()}


def encode(batch: Batch) -> list[bytes]:
    """One message a row. They decode to exactly the same rows."""
    stream = msgspec.json.encode(batch.stream)
    return _records(batch.rows, stream) if isinstance(batch.rows, Records) else _windows(batch.rows, stream)


def _records(rows: Records, stream: bytes) -> list[bytes]:
    numbers = (rows.proto, rows.src_port, rows.dst_port, rows.flags, rows.packets, rows.bytes, rows.flows)
    columns = (
        *_seconds(rows.end),
        *_seconds(rows.start),
        _addresses(rows.src),
        _addresses(rows.dst),
        *(column.tolist() for column in numbers),
        [_ROLE_NAMES[role] for role in rows.role.tolist()],
        [stream] * len(rows),
    )
    return [_RECORD % row for row in zip(*columns, strict=True)]


def _windows(windows: Windows, stream: bytes) -> list[bytes]:
    messages = []
    for seconds, nanoseconds, values in zip(*_seconds(windows.time), windows.values, strict=True):
        counts = msgspec.json.encode(dict(zip(windows.names, values.tolist(), strict=True)))  # NaN becomes null
        messages.append(b'{"time":%d.%09d,"stream":%b,"counts":%b}' % (seconds, nanoseconds, stream, counts))
    return messages


def _seconds(times: Ints) -> tuple[list[int], list[int]]:
    return (times // SECOND).tolist(), (times % SECOND).tolist()


def _addresses(addresses: U64) -> list[bytes]:
    octets = (addresses[:, 1].astype(np.uint32) >> shift & 255 for shift in (24, 16, 8, 0))
    texts = [b"%d.%d.%d.%d" % quad for quad in zip(*(octet.tolist() for octet in octets), strict=True)]
    for row in np.flatnonzero((addresses[:, 0] != 0) | (addresses[:, 1] >> 32 != IPV4_MAPPED >> 32)).tolist():
        texts[row] = str(unpack_address(*addresses[row].tolist())).encode()
    return texts
