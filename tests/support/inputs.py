"""Small inputs in every format, written from one description of a flow, and ways to read them back."""

import json
import struct
from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import ip_address

from streamdet.config.inputs import InputConfig
from streamdet.config.loading import validate
from streamdet.ingest.files import read_in_order
from streamdet.ingest.messages import MessageDecoder
from streamdet.ingest.records import Decoded, Records
from streamdet.network import unpack_address

T0 = 1_710_000_000  # 2024-03-09T16:00:00Z


@dataclass(frozen=True)
class Flow:
    start: int = T0
    end: int = T0 + 2
    src: str = "192.0.2.1"
    dst: str = "198.51.100.7"
    proto: int = 6
    src_port: int = 40000
    dst_port: int = 443
    packets: int = 3
    bytes: int = 1200


def some_flows(count):
    ends = (("192.0.2.{}", "198.51.100.7"), ("2001:db8::{}", "2001:db8:1::53"))
    return [
        Flow(
            T0 + i, T0 + i + 2, ends[i % 2][0].format(1 + i % 99), ends[i % 2][1], 6 if i % 3 else 17, 40000 + i % 9999
        )
        for i in range(count)
    ]


def stamp(seconds, shape="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(seconds, UTC).strftime(shape)


def _name(flow):
    return {1: "icmp", 6: "tcp", 17: "udp"}[flow.proto]


def _json(record, changes):
    return json.dumps(record | changes).encode()


def native(f, **changes):
    record = {"time": stamp(f.end), "start": f.start, "src_addr": f.src, "dst_addr": f.dst, "proto": _name(f)}
    return _json(
        record | {"src_port": f.src_port, "dst_port": f.dst_port, "packets": f.packets, "bytes": f.bytes}, changes
    )


def goflow2(f, **changes):
    record = {
        "type": "IPFIX",
        "time_received_ns": (f.end + 5) * 10**9,
        "sampler_address": "203.0.113.1",
        "sampling_rate": 0,
    }
    record |= {"time_flow_start_ns": f.start * 10**9, "time_flow_end_ns": f.end * 10**9, "bytes": f.bytes, "in_if": 1}
    record |= {"packets": f.packets, "src_addr": f.src, "dst_addr": f.dst, "proto": _name(f).upper(), "as_path": [1, 2]}
    return _json(record | {"src_port": f.src_port, "dst_port": f.dst_port}, changes)


def goflow1(f):
    record = {
        "TimeReceived": f.end + 5,
        "TimeFlowStart": f.start,
        "TimeFlowEnd": f.end,
        "SrcAddr": f.src,
        "DstAddr": f.dst,
    }
    return _json(
        record, {"Proto": f.proto, "SrcPort": f.src_port, "DstPort": f.dst_port, "Packets": f.packets, "Bytes": f.bytes}
    )


def pmacct(f):
    record = {"event_type": "purge", "ip_src": f.src, "ip_dst": f.dst, "port_src": f.src_port, "port_dst": f.dst_port}
    record |= {"timestamp_start": stamp(f.start, "%Y-%m-%d %H:%M:%S.000000"), "timestamp_end": f"{f.end}.000000"}
    return _json(record, {"ip_proto": _name(f), "packets": f.packets, "bytes": f.bytes})


def zeek_json(f, **changes):
    record = {"ts": f.start, "id.orig_h": f.src, "id.orig_p": f.src_port, "id.resp_h": f.dst, "id.resp_p": f.dst_port}
    record |= {"proto": _name(f), "duration": f.end - f.start, "orig_pkts": f.packets, "orig_ip_bytes": f.bytes}
    return _json({"conn": record | {"resp_pkts": 0, "resp_ip_bytes": 0} | changes}, {})


def suricata(f, kind="flow"):
    times = {key: stamp(time + 7200, "%Y-%m-%dT%H:%M:%S.0+0200") for key, time in (("start", f.start), ("end", f.end))}
    counters = {"pkts_toserver": f.packets, "bytes_toserver": f.bytes, "pkts_toclient": 0, "bytes_toclient": 0}
    body = (
        {"netflow": times | {"pkts": f.packets, "bytes": f.bytes}} if kind == "netflow" else {"flow": times | counters}
    )
    record = {"timestamp": stamp(0), "event_type": kind, "src_ip": f.src, "dest_ip": f.dst, "proto": _name(f).upper()}
    return _json(record | {"src_port": f.src_port, "dest_port": f.dst_port}, body)


def nfdump_json(f, **changes):
    version = 6 if ":" in f.src else 4
    record = {"first": stamp(f.start)[:-1], "last": stamp(f.end)[:-1], f"src{version}_addr": f.src}
    record |= {f"dst{version}_addr": f.dst, "proto": f.proto, "src_port": f.src_port, "dst_port": f.dst_port}
    return _json(record | {"in_packets": f.packets, "in_bytes": f.bytes}, changes)


def ecs(f):
    record = {"event": {"start": stamp(f.start), "end": stamp(f.end)}, "source": {"ip": f.src, "port": f.src_port}}
    network = {"iana_number": str(f.proto), "packets": f.packets, "bytes": f.bytes}
    return _json(record, {"destination": {"ip": f.dst, "port": f.dst_port}, "network": network})


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def _protobuf(f, times):
    fields = {1: 4, 6: ip_address(f.src).packed, 7: ip_address(f.dst).packed, 9: f.bytes, 10: f.packets, 20: f.proto}
    fields |= {11: bytes([203, 0, 113, 1]), 21: f.src_port, 22: f.dst_port, 900: b"unknown\n"} | times
    return b"".join(
        varint(8 * number) + varint(value)
        if isinstance(value, int)
        else varint(8 * number + 2) + varint(len(value)) + value
        for number, value in fields.items()
    )


def protobuf_v1(f):
    return _protobuf(f, {2: f.end + 5, 38: f.start, 5: f.end})


def protobuf_v2(f):
    message = _protobuf(f, {38: 2, 110: (f.end + 5) * 10**9, 111: f.start * 10**9, 112: f.end * 10**9})
    return varint(len(message)) + message


def _row(delimiter, *cells):
    return delimiter.join(map(str, cells)).encode()


def argus_row(f, state="S_", back=(0, 0)):
    ends = (f.src, f.src_port, "   ->", f.dst, f.dst_port, state, 0, "")
    counters = (f.packets + back[0], f.bytes + back[1], f.bytes, f.packets)
    return _row(",", stamp(f.start, "%Y/%m/%d %H:%M:%S.000000"), f"{f.end - f.start}.0", _name(f), *ends, *counters)


def zeek_row(f):
    ends = (f"{f.start}.000000", "Cab1", f.src, f.src_port, f.dst, f.dst_port, _name(f), "-", f"{f.end - f.start}.0")
    return _row("\t", *ends, 0, 0, "S0", "-", "-", 0, "S", f.packets, f.bytes, 0, 0, "(empty)")


def aws_row(f):
    ends = (f.src, f.dst, f.src_port, f.dst_port, f.proto)
    return _row(" ", 2, 1234, "eni-0a", *ends, f.packets, f.bytes, f.start, f.end, "ACCEPT", "OK")


def native_row(f):
    return _row(",", stamp(f.end), f.start, f.src, f.dst, _name(f), f.src_port, f.dst_port, f.packets, f.bytes)


def nfdump_row(f):
    ends = (f.proto, f.src, f.src_port, f.dst, f.dst_port)
    return _row(",", stamp(f.start, "%Y-%m-%d %H:%M:%S.000"), f"  {f.end - f.start}.000", *ends, f.packets, f.bytes, 1)


JSON_WRITERS = (native, goflow2, goflow1, pmacct, zeek_json, suricata, nfdump_json, ecs)
MESSAGE_WRITERS = (*JSON_WRITERS, protobuf_v1, protobuf_v2, argus_row, zeek_row, aws_row)
HEADERS = {
    native_row: b"time,start,src_addr,dst_addr,proto,src_port,dst_port,packets,bytes\n",
    nfdump_row: b"firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n",
    argus_row: b"StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,sTos,dTos,"
    b"TotPkts,TotBytes,SrcBytes,SrcPkts\n",
}
FILE_WRITERS = (*JSON_WRITERS, protobuf_v2, argus_row, zeek_row, aws_row, native_row, nfdump_row)


def file_of(writer, flows):
    return HEADERS.get(writer, b"") + b"".join(writer(flow) + b"\n" for flow in flows)


def ip_packet(f, extensions=b"", first_header=None, fragment=0):
    """A packet of `f.bytes` bytes, of which only the headers are given."""
    transport = struct.pack(">HH8xBB6x", f.src_port, f.dst_port, 0x50, 0x12)
    addresses = ip_address(f.src).packed + ip_address(f.dst).packed
    if ":" in f.src:
        header = struct.pack(">IHBB", 6 << 28, f.bytes - 40, f.proto if first_header is None else first_header, 64)
        return header + addresses + extensions + transport
    return struct.pack(">BxH2xHBB2x", 0x45, f.bytes, fragment, 64, f.proto) + addresses + transport


def ether_type(packet):
    return b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"


def ethernet(packet, tags=b""):
    return bytes(12) + tags + ether_type(packet) + packet


def pcap(frames, link=1, order="<", nano=False):
    """`frames` holds (nanoseconds, bytes)."""
    parts = [struct.pack(f"{order}IHH8xII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 65535, link)]
    for time, frame in frames:
        fraction = time % 10**9 // (1 if nano else 1000)
        parts.append(struct.pack(f"{order}IIII", time // 10**9, fraction, len(frame), 1514) + frame)
    return b"".join(parts)


def pcapng(frames, link=1, order="<", nano=False):
    def block(kind, body):
        size = struct.pack(f"{order}I", len(body) + -len(body) % 4 + 12)
        return struct.pack(f"{order}I", kind) + size + body + bytes(-len(body) % 4) + size

    options = struct.pack(f"{order}HHB3x4x", 9, 1, 9) if nano else b""
    parts = [block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))]
    parts += [block(1, struct.pack(f"{order}H2xI", each, 65535) + options) for each in (147, link)]
    parts.append(block(4, bytes(4)))  # name records, of no interest
    for time, frame in frames:
        ticks = divmod(time // (1 if nano else 1000), 1 << 32)
        parts.append(block(6, struct.pack(f"{order}IIIII", 1, *ticks, len(frame), 1514) + frame))
    return b"".join(parts)


def frames_of(flows):
    return [(flow.end * 10**9, ethernet(ip_packet(flow))) for flow in flows]


def settings(**table):
    return validate(table, InputConfig, "settings")


def decode(messages, **table):
    return MessageDecoder(settings(**table), "flows").decode(messages)


def read_paths(paths, **table):
    whole = Decoded()
    for decoded in read_in_order(paths, settings(**table)):
        whole.batches += decoded.batches
        whole.rejects += decoded.rejects
        whole.tally.add(decoded.tally)
    return whole


def read_bytes(folder, data, **table):
    path = folder / "input"
    path.write_bytes(data)
    return read_paths([path], **table)


def records_of(decoded):
    return Records.concatenate([Records.zeros(0), *(batch.rows for batch in decoded.batches)])


def flows_of(decoded):
    r = records_of(decoded)
    src, dst = ([str(unpack_address(*words)) for words in column] for column in (r.src, r.dst))
    numbers = (column.tolist() for column in (r.proto, r.src_port, r.dst_port, r.packets, r.bytes))
    seconds = ((column // 1000 / 10**6).tolist() for column in (r.start, r.end))
    return [Flow(*row) for row in zip(*seconds, src, dst, *numbers, strict=True)]
