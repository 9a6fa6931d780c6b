"""Packet captures: pcap and pcapng. Captures may be joined end to end, and reading resumes after damage."""

import re
import struct
from abc import ABC, abstractmethod

import numpy as np

from streamdet.arrays import Ints
from streamdet.errors import UserError
from streamdet.ingest.codes import NOT_IP, TRUNCATED
from streamdet.ingest.fields.columns import Columns
from streamdet.ingest.fields.formats import PCAP
from streamdet.ingest.limits import MAX_MESSAGE_BYTES
from streamdet.ingest.outcome import MALFORMED, SKIP_REASONS, Outcome
from streamdet.ingest.readers.context import Context
from streamdet.ingest.readers.recognise import PCAP_MAGICS, PCAPNG_MAGIC
from streamdet.ingest.scan import packets
from streamdet.ingest.scan.buffer import Buffer
from streamdet.times import SECOND

_ROWS = 16_392  # a pass, small enough to stay in the processor's cache
_UNKNOWN_LINK = max(packets.LINK_HEADERS) + 1
_LINKS = np.array([packets.LINK_HEADERS.get(link, (-1, -1)) for link in range(_UNKNOWN_LINK + 1)])
_BYTE_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_MAX_INTERFACES = 4096
_INTERFACE_BLOCK, _UNTIMED_BLOCKS = 1, (2, 3)
_RESOLUTION, _TIME_OFFSET = 9, 14


class _CaptureReader(ABC):
    def __init__(self, context: Context) -> None:
        self._interpreter = context.interpreter
        self._order = "<"
        self._damaged = False
        self._last_second = 0

    def feed(self, buffer: Buffer, final: bool, outcome: Outcome) -> int:
        frames = np.empty((6, _ROWS), np.int64)
        at = 0
        while at < buffer.size:
            if self._damaged:
                found = self._landmark().search(buffer.raw, at, buffer.size)
                if not found:
                    return buffer.size if final else max(at, buffer.size - 16)
                at, self._damaged = found.start(), False
            count, at, stop = self._find_frames(buffer, at, frames)
            self._add(buffer, frames, count, outcome)
            size = self._read_other(buffer.raw, at, buffer.size, outcome) if stop == packets.OTHER else 0
            if size is None:
                outcome.skip(MALFORMED, at, "the capture is damaged here")
                at, self._damaged = at + 1, True
            elif stop == packets.FULL or 0 < size <= buffer.size - at:
                at += size
            else:
                break
        if final and at < buffer.size:
            outcome.skip(SKIP_REASONS[TRUNCATED], at, "the last packet is cut off")
        return at

    def _add(self, buffer: Buffer, frames: Ints, count: int, outcome: Outcome) -> None:
        if not count:
            return
        headers = np.empty((6, count), np.int64)
        src, dst = np.empty((2, count, 2), np.uint64)
        packets.read_headers(buffer.data, frames, count, _LINKS, headers, src, dst)
        positions, times = frames[[packets.POSITION, packets.TIME], :count]
        self._last_second = max(int(times[-1]) // SECOND, 0)
        status = headers[packets.STATUS]
        if (broken := (status < 0) & (status != NOT_IP)).any():
            outcome.skip_unscanned(status[broken], positions[broken], "IP header")
            headers = headers[:, ~broken]
            src, dst, positions, times = (column[~broken] for column in (src, dst, positions, times))
        keys = ("src_addr", "proto", "src_port", "dst_port", "tcp_flags", "bytes")
        numbers = dict(zip(keys, headers, strict=True), time=times, dst_addr=headers[packets.STATUS])
        self._interpreter.add(PCAP, Columns(positions, numbers, {"src_addr": src, "dst_addr": dst}), outcome)

    @abstractmethod
    def _find_frames(self, buffer: Buffer, at: int, frames: Ints) -> tuple[int, int, int]: ...

    @abstractmethod
    def _read_other(self, raw: bytes, at: int, end: int, outcome: Outcome) -> int | None:
        """The size of what stands between packets, which is read if it ends by `end`. None if it is damage."""

    @abstractmethod
    def _landmark(self) -> re.Pattern[bytes]:
        """What the start of a packet looks like."""


class PcapReader(_CaptureReader):
    _link = 0
    _tick = 0

    def _find_frames(self, buffer: Buffer, at: int, frames: Ints) -> tuple[int, int, int]:
        if not self._tick:
            return 0, at, packets.OTHER
        big_endian = self._order == ">"
        return packets.find_pcap_frames(buffer.data, at, buffer.size, big_endian, self._tick, self._link, frames)

    def _read_other(self, raw: bytes, at: int, end: int, outcome: Outcome) -> int | None:
        magic = raw[at : at + 4]
        if magic not in PCAP_MAGICS:
            return None
        if at + 24 <= end:
            self._order = ">" if magic.startswith(b"\xa1") else "<"
            self._tick = 1 if b"\x4d" in magic else 1000
            self._link = struct.unpack_from(f"{self._order}I", raw, at + 20)[0] & 0xFFFF
            if self._link not in packets.LINK_HEADERS:
                raise UserError(f"link type {self._link} is not Ethernet, Linux cooked, raw IP or loopback")
        return 24

    def _landmark(self) -> re.Pattern[bytes]:
        """A time within hours of the last packet's, and two lengths below 65,536."""
        eras = (struct.pack(f"{self._order}H", (self._last_second >> 16) + step & 0xFFFF) for step in (0, 1))
        era = b"(?:%b)" % b"|".join(map(re.escape, eras))
        shape = era + rb".{6}\0\0..\0\0.." if self._order == ">" else rb".." + era + rb".{6}\0\0..\0\0"
        return re.compile(shape, re.DOTALL)


class PcapngReader(_CaptureReader):
    _interfaces: Ints = np.empty((0, 3), np.int64)

    def _find_frames(self, buffer: Buffer, at: int, frames: Ints) -> tuple[int, int, int]:
        return packets.find_pcapng_frames(buffer.data, at, buffer.size, self._order == ">", self._interfaces, frames)

    def _read_other(self, raw: bytes, at: int, end: int, outcome: Outcome) -> int | None:
        if raw.startswith(PCAPNG_MAGIC, at) and raw[at + 8 : at + 12] in _BYTE_ORDERS:
            self._order = _BYTE_ORDERS[raw[at + 8 : at + 12]]
            self._interfaces = self._interfaces[:0]
        kind, size = struct.unpack_from(f"{self._order}II", raw, at)
        if not 12 <= size <= MAX_MESSAGE_BYTES or size % 4 or kind == packets.PACKET_BLOCK:
            return None
        if at + size <= end:
            if raw[at + 4 : at + 8] != raw[at + size - 4 : at + size]:
                return None
            if kind == _INTERFACE_BLOCK and size >= 20 and len(self._interfaces) < _MAX_INTERFACES:
                self._interfaces = np.vstack((self._interfaces, self._interface(raw[at + 8 : at + size - 4])))
            elif kind in _UNTIMED_BLOCKS:
                outcome.skip(MALFORMED, at, "a packet block of an obsolete kind, or one without a time")
        return int(size)

    def _interface(self, body: bytes) -> tuple[int, int, int]:
        link, rate, offset = struct.unpack_from(f"{self._order}H", body)[0], 10**6, 0
        at = 8
        while at + 4 <= len(body):
            option, size = struct.unpack_from(f"{self._order}HH", body, at)
            value = body[at + 4 : at + 4 + size]
            if option == _RESOLUTION and value:
                rate = min(2 ** (value[0] & 127) if value[0] & 128 else 10 ** value[0], 10**18)
            elif option == _TIME_OFFSET and len(value) == 8:
                offset = struct.unpack(f"{self._order}q", value)[0]
            at += 4 + size + -size % 4
        return min(link, _UNKNOWN_LINK), rate, offset

    def _landmark(self) -> re.Pattern[bytes]:
        return re.compile(re.escape(struct.pack(f"{self._order}I", packets.PACKET_BLOCK)) + b"|" + PCAPNG_MAGIC)
