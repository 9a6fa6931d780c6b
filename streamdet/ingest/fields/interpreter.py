"""From fields as a source states them to Records: checked, filtered, scaled by sampling, one row a direction."""

from dataclasses import replace

import numpy as np

from streamdet.arrays import U16, U64, Ints, Mask
from streamdet.config.inputs import MAX_SAMPLING_RATE, InputConfig, exporter_name
from streamdet.ingest.codes import MISSING, NOT_A_FLOW, NOT_IP, TOO_LARGE
from streamdet.ingest.fields.columns import Columns, Labels
from streamdet.ingest.fields.formats import Format
from streamdet.ingest.fields.sides import Replies, read_sides, with_replies
from streamdet.ingest.fields.sieve import Sieve
from streamdet.ingest.fields.streams import Streams, group_rows
from streamdet.ingest.limits import (
    MAX_BYTES,
    MAX_DURATION,
    MAX_EXPORTERS,
    MAX_FLOWS,
    MAX_NAME_LENGTH,
    MAX_PACKETS,
    MAX_TIME,
)
from streamdet.ingest.outcome import DUPLICATE, FILTERED, IGNORE_REASONS, Outcome, Piece
from streamdet.ingest.records import ROLE_PACKET, ROLE_UNKNOWN, Batch, Exporter, Records, Tally
from streamdet.network import ICMP, ICMP6, IPV4_MAPPED, SCTP, TCP, UDP
from streamdet.times import DAY


class Interpreter:
    def __init__(self, config: InputConfig, streams: Streams) -> None:
        self._config = config
        self._streams = streams
        self._exporters: set[str] = set()

    def add(self, form: Format, columns: Columns, outcome: Outcome, repeated: Mask | None = None) -> None:
        """`repeated` marks rows that another kind of record has already counted."""
        if not len(columns):
            return
        sieve = Sieve(columns, outcome)
        _ignore_other_messages(form, columns, sieve)
        if repeated is not None:
            sieve.ignore(DUPLICATE, repeated)
        rates = self._sampling_rates(form, columns, sieve)
        records, replies = _records(form, columns, sieve, rates)
        rows = np.flatnonzero(sieve.kept)
        self._count_exporters(columns, records, rows, outcome.tally)
        for stream, members in self._streams.split(columns.labels, rows, columns.positions, outcome):
            outcome.accept(form.name, len(members))
            sides, origins = with_replies(records, replies, members)
            outcome.pieces.append(Piece(form.name, Batch(stream, sides, form.lateness), columns.positions[origins]))

    def _sampling_rates(self, form: Format, columns: Columns, sieve: Sieve) -> Ints:
        """Also applies the filters, since both go by exporter."""
        stated = columns.first_of("sampling_rate", default=0)
        rates = np.where(stated == 0, self._config.sampling_rate if form.sampled else 1, stated)
        if self._config.exporters and "exporter" in columns.labels:
            self._apply_exporter_settings(columns, columns.labels["exporter"], sieve, rates)
        if "scaled" in columns.numbers:
            rates[columns.numbers["scaled"] == 1] = 1
        sieve.check("sampling_rate", rates, MAX_SAMPLING_RATE)
        return rates

    def _apply_exporter_settings(self, columns: Columns, exporters: Labels, sieve: Sieve, rates: Ints) -> None:
        unwanted = np.zeros(len(columns), np.bool_)
        interfaces = columns.first_of("interface")
        for name, rows in group_rows(exporters, np.arange(len(columns))):
            settings = self._config.exporters.get(exporter_name(name))
            if settings is None:
                unwanted[rows] = bool(name) and self._config.other_exporters == "ignore"
                continue
            unwanted[rows] = settings.ignore
            if settings.interfaces:
                unwanted[rows] |= ~np.isin(interfaces[rows], [*settings.interfaces, MISSING])
            if settings.sampling_rate:
                rates[rows] = settings.sampling_rate
        sieve.ignore(FILTERED, unwanted)

    def _count_exporters(self, columns: Columns, records: Records, rows: Ints, tally: Tally) -> None:
        if "exporter" not in columns.labels:
            return
        received = columns.first_of("received")
        for text, members in group_rows(columns.labels["exporter"], rows):
            name = text if text in self._exporters else exporter_name(text[:MAX_NAME_LENGTH])
            if name and (name in self._exporters or len(self._exporters) < MAX_EXPORTERS):
                self._exporters.add(name)
                latest = members[-63:]
                skews = np.sort((received[latest] - records.end[latest])[received[latest] > 0])
                skew = int(skews[len(skews) // 2]) if len(skews) else None
                tally.add(Tally(exporters={name: Exporter(len(members), skew)}))


def _ignore_other_messages(form: Format, columns: Columns, sieve: Sieve) -> None:
    for key in ("kind", "proto", "src_addr", "dst_addr"):
        sieve.ignore_coded(key)
    if form.flows_have:
        sieve.ignore(IGNORE_REASONS[NOT_A_FLOW], columns.first_of(*form.flows_have) == MISSING)
    if form.without_addresses == "not_ip":
        sieve.ignore(IGNORE_REASONS[NOT_IP], columns.first_of("src_addr", "dst_addr") == MISSING)


def _records(form: Format, columns: Columns, sieve: Sieve, rates: Ints) -> tuple[Records, Replies | None]:
    """A row for each record, the opening side of a two-way one. Rows that the sieve drops hold nonsense."""
    start, end = _times(columns, sieve)
    src, dst = (_address(form, columns, sieve, key) for key in ("src_addr", "dst_addr"))
    proto = columns.first_of("proto", default=0)
    sieve.check("proto", proto, 255)
    if form.one_icmp:
        proto = np.where((proto == ICMP) & ((src[:, 0] | dst[:, 0]) != 0), ICMP6, proto)
    has_ports = (proto == TCP) | (proto == UDP) | (proto == SCTP)
    src_port, dst_port = (_port(columns, sieve, key, has_ports) for key in ("src_port", "dst_port"))
    flows = columns.first_of("flows", default=1)
    sieve.check("flows", flows, MAX_FLOWS)
    packets, size, flags, replies = read_sides(columns, sieve, proto == TCP, form.rows == "two-way")
    role = _roles(form, columns, packets)
    if rates.max() > 1:
        packets, size = _scaled(packets, size, rates, sieve)
        if replies:
            reply_packets, reply_bytes = _scaled(replies.packets, replies.bytes, rates, sieve)
            replies = replace(replies, packets=reply_packets, bytes=reply_bytes)
    narrow = (proto.astype(np.uint8), src_port, dst_port, flags, role.astype(np.uint8))
    return Records(start, end, src, dst, *narrow, flows, packets, size), replies


def _times(columns: Columns, sieve: Sieve) -> tuple[Ints, Ints]:
    end, start = columns.first_of("time"), columns.first_of("start")
    sieve.check("start", start, where=start != MISSING)
    duration = columns.first_of("duration", default=0)
    sieve.check("duration", duration, MAX_DURATION)
    if end.min() < DAY:
        # Exporters write 0, at times as a local date, for a time that they do not know.
        received = columns.first_of("received")
        unset = (end == MISSING) | ((end == 0) & (received > 0)) | ((end >= 0) & (end < DAY) & (start > end + DAY))
        from_start = (start > 0) | ((start == 0) & (received < 0))
        end = np.where(unset, np.where(from_start, start + duration, received), end)
    sieve.check("time", end, MAX_TIME)
    if start.min() <= 0:
        start = np.where((start > 0) | ((start == 0) & (end < DAY)), start, np.maximum(end - duration, 0))
    return np.minimum(start, end), end


def _address(form: Format, columns: Columns, sieve: Sieve, key: str) -> U64:
    status = columns.first_of(key)
    addresses = columns.addresses[key] if key in columns.addresses else np.zeros((len(columns), 2), np.uint64)
    if form.without_addresses == "allowed":
        addresses[status == MISSING] = 0, IPV4_MAPPED
        status = np.where(status == MISSING, 0, status)
    sieve.check(key, status)
    return addresses


def _port(columns: Columns, sieve: Sieve, key: str, has_ports: Mask) -> U16:
    """Other protocols put all sorts into the port fields, such as an ICMP type."""
    ports = columns.first_of(key, default=0) * has_ports
    sieve.check(key, ports, 0xFFFF)
    return ports.astype(np.uint16)


def _roles(form: Format, columns: Columns, packets: Ints) -> Ints:
    if form.rows == "either":
        single = (packets <= 1) & (columns.first_of("start") == MISSING)
        return columns.first_of("role", default=np.where(single, ROLE_PACKET, ROLE_UNKNOWN))
    return columns.first_of("role", default=ROLE_PACKET if form.rows == "packets" else ROLE_UNKNOWN)


def _scaled(packets: Ints, size: Ints, rates: Ints, sieve: Sieve) -> tuple[Ints, Ints]:
    factors = rates.astype(np.float64)
    sieve.skip("packets", TOO_LARGE, packets * factors > MAX_PACKETS)
    sieve.skip("bytes", TOO_LARGE, size * factors > MAX_BYTES)
    return packets * rates, size * rates
