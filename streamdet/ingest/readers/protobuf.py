"""The protobuf messages of goflow2, versions 1 and 2, and of cloudflare/goflow."""

from ipaddress import ip_address

import numpy as np

from streamdet.arrays import Ints
from streamdet.ingest.codes import MISSING, TOO_LARGE
from streamdet.ingest.fields.columns import Columns, read_labels
from streamdet.ingest.fields.formats import GOFLOW2_PROTOBUF
from streamdet.ingest.limits import MAX_TIME
from streamdet.ingest.outcome import Outcome
from streamdet.ingest.readers.context import Context
from streamdet.ingest.records import ROLE_PACKET
from streamdet.ingest.scan import protobuf
from streamdet.ingest.scan.buffer import Buffer
from streamdet.times import SECOND

_ROWS = 16_392  # a pass, small enough to stay in the processor's cache
_SFLOW = 1

# Field numbers. The two versions agree on all but the times.
_NUMBERS = {
    "type": 1,
    "sampling_rate": 3,
    "bytes": 9,
    "packets": 10,
    "interface": 18,
    "proto": 20,
    "src_port": 21,
    "dst_port": 22,
    "tcp_flags": 26,
}
_TIMES = {  # with the unit of each; the first that is set counts
    "time": ((112, 1), (64, 10**6), (5, SECOND)),
    "start": ((111, 1), (63, 10**6), (38, SECOND)),
    "received": ((110, 1), (2, SECOND)),
}
_ADDRESSES = {"src_addr": 6, "dst_addr": 7, "exporter": 11}
_V1_START, _V1_RECEIVED = 38, 2

_FIELDS = [*_NUMBERS.values(), *(number for each in _TIMES.values() for number, _ in each), *_ADDRESSES.values()]
_SLOTS = np.full(8 * max(_FIELDS) + 8, -1)
_SLOTS[[8 * n + (protobuf.BYTES if n in _ADDRESSES.values() else protobuf.VARINT) for n in _FIELDS]] = range(
    len(_FIELDS)
)


class ProtobufReader:
    def __init__(self, context: Context) -> None:
        self._interpreter = context.interpreter

    def feed(self, buffer: Buffer, final: bool, outcome: Outcome) -> int:
        begins, ends = np.empty((2, buffer.size), np.int64)
        count, used = protobuf.find_messages(buffer.data, buffer.size, final, begins, ends)
        self.read(buffer, begins[:count], ends[:count], outcome)
        return used

    def read(self, buffer: Buffer, begins: Ints, ends: Ints, outcome: Outcome) -> None:
        for first in range(0, len(begins), _ROWS):
            positions = begins[first : first + _ROWS]
            found, status = np.zeros((len(_FIELDS), len(positions)), np.int64), np.empty_like(positions)
            protobuf.read_fields(buffer.data, positions, ends[first : first + _ROWS], _SLOTS, found, status)
            if status.any():
                outcome.skip_unscanned(status, positions, "protobuf message")
                found, positions = np.ascontiguousarray(found[:, status == 0]), positions[status == 0]
            columns = _columns(buffer, dict(zip(_FIELDS, found, strict=True)), positions)
            self._interpreter.add(GOFLOW2_PROTOBUF, columns, outcome)


def _columns(buffer: Buffer, fields: dict[int, Ints], positions: Ints) -> Columns:
    columns = Columns(positions, {key: fields[number] for key, number in _NUMBERS.items()})
    columns.numbers["role"] = (columns.numbers.pop("type") == _SFLOW) * ROLE_PACKET
    fields[_V1_START] *= fields[_V1_RECEIVED] != 0  # version 2 gives this number to the IP flags
    for key, choices in _TIMES.items():
        times = np.full(len(positions), MISSING)
        for number, unit in reversed(choices):
            if (stated := fields[number]).any():
                in_range = stated.view(np.uint64) <= MAX_TIME // unit
                times = np.where(stated == 0, times, np.where(in_range, stated * unit, TOO_LARGE))
        columns.numbers[key] = times
    for key in ("src_addr", "dst_addr"):
        columns.addresses[key], columns.numbers[key] = np.empty((len(positions), 2), np.uint64), positions.copy()
        protobuf.read_addresses(buffer.data, fields[_ADDRESSES[key]], columns.addresses[key], columns.numbers[key])
    columns.labels["exporter"] = read_labels(buffer, fields[_ADDRESSES["exporter"]], _address_text)
    return columns


def _address_text(packed: bytes) -> str:
    return str(ip_address(packed)) if len(packed) in (4, 16) else ""
