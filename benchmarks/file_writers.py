"""Writes simulated records as collectors and sniffers do. Each writer appends one batch to an open binary file."""

import struct

import numpy as np
import pandas as pd

from benchmarks.goflow2 import _is_ipv4 as is_ipv4
from benchmarks.goflow2 import _texts as texts
from streamdet.ingest.records import ROLE_REPLY
from streamdet.network import ACK, PSH, SYN, protocol_name
from streamdet.times import SECOND

_ZEEK_FIELDS = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes conn_state local_orig "
    "local_resp missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes tunnel_parents"
)
_PROTOCOLS = np.array([protocol_name(proto) for proto in range(256)])
_PACKETS_PER_FLOW = 30
_SNAP = 74  # Ethernet, IPv6 and TCP headers


def _table(file, columns, separator=",", header=True):
    frame = pd.DataFrame(columns)
    frame.to_csv(file, sep=separator, index=False, header=header and not file.tell(), float_format="%.6f")


def _stamps(times, unit):
    return np.datetime_as_string(times.astype("datetime64[ns]"), unit)


def _conversations(records):
    """The opening sides, and the packets and bytes that came back to each."""
    asked, answers = records.take(records.role != ROLE_REPLY), records.take(records.role == ROLE_REPLY)
    back = pd.DataFrame({"packets": answers.packets, "bytes": answers.bytes}, index=answers.end * 7 + answers.dst_port)
    back = back[~back.index.duplicated()].reindex(asked.end * 7 + asked.src_port, fill_value=0)
    return asked, back["packets"].to_numpy(), back["bytes"].to_numpy()


def native_csv(file, r):
    columns = {"time": r.end / SECOND, "start": r.start / SECOND, "src_addr": texts(r.src), "dst_addr": texts(r.dst)}
    columns |= {"proto": r.proto, "src_port": r.src_port, "dst_port": r.dst_port}
    _table(file, columns | {"packets": r.packets, "bytes": r.bytes, "tcp_flags": r.flags})


def nfdump(file, r):
    columns = {"firstSeen": np.char.replace(_stamps(r.start, "ms"), "T", " "), "duration": (r.end - r.start) / SECOND}
    columns |= {"proto": r.proto, "srcAddr": texts(r.src), "srcPort": r.src_port, "dstAddr": texts(r.dst)}
    _table(file, columns | {"dstPort": r.dst_port, "packets": r.packets, "bytes": r.bytes, "flows": 1})


def argus(file, records):
    r, packets, size = _conversations(records)
    state = np.where(r.proto == 6, np.where(r.flags == SYN, "S_", "FSPA_FSPA"), np.where(packets, "CON", "INT"))
    columns = {"StartTime": np.char.replace(np.char.replace(_stamps(r.start, "us"), "T", " "), "-", "/")}
    columns |= {"Dur": (r.end - r.start) / SECOND, "Proto": _PROTOCOLS[r.proto], "SrcAddr": texts(r.src)}
    columns |= {"Sport": r.src_port, "Dir": "   ->", "DstAddr": texts(r.dst), "Dport": r.dst_port, "State": state}
    _table(
        file,
        columns
        | {"sTos": 0, "dTos": 0, "TotPkts": r.packets + packets, "TotBytes": r.bytes + size, "SrcBytes": r.bytes},
    )


def zeek(file, records):
    r, packets, size = _conversations(records)
    if not file.tell():
        file.write(("#separator \\x09\n#path\tconn\n#fields\t" + _ZEEK_FIELDS.replace(" ", "\t") + "\n").encode())
    history = np.where(r.proto == 6, np.where(r.flags == SYN, "S", "ShADadFf"), np.where(packets, "Dd", "D"))
    columns = [r.start / SECOND, np.char.add("C", (r.end % 10**17).astype(str)), texts(r.src), r.src_port, texts(r.dst)]
    columns += [r.dst_port, _PROTOCOLS[r.proto], "-", (r.end - r.start) / SECOND, r.bytes, size]
    columns += [np.where(packets, "SF", "S0"), "-", "-", 0, history, r.packets, r.bytes, packets, size, "-"]
    _table(file, dict(enumerate(columns)), "\t", header=False)


def as_packets(flows):
    """The last few packets of each flow, in order of time. A TCP flow's first is its SYN."""
    counts = np.minimum(flows.packets, _PACKETS_PER_FLOW)
    r = flows.take(np.repeat(np.arange(len(flows)), counts))
    later = np.repeat(counts.cumsum(), counts) - 1 - np.arange(len(r))
    first = later == np.repeat(counts, counts) - 1
    r.end = r.end - later * 200_000
    r.flags = np.where(r.flags & PSH, np.where(first, SYN | ACK * (r.src_port < 1024), ACK | PSH), r.flags)
    return r.take(np.argsort(r.end, kind="stable"))


def pcap(file, r):
    if not file.tell():
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _SNAP, 1))
    size = np.clip(r.bytes // np.maximum(r.packets, 1), 60, 1500)

    def octets(values, dtype):
        return np.ascontiguousarray(values, dtype).view(np.uint8).reshape(len(r), -1)

    transport = np.zeros((len(r), 20), np.uint8)
    transport[:, :4], transport[:, 12], transport[:, 13] = octets(np.c_[r.src_port, r.dst_port], ">u2"), 0x50, r.flags
    src, dst, four, six = octets(r.src, ">u8"), octets(r.dst, ">u8"), *np.zeros((2, len(r), _SNAP), np.uint8)
    four[:, 12], four[:, 14], four[:, 16:18], four[:, 23] = 0x08, 0x45, octets(size, ">u2"), r.proto
    four[:, 26:54] = np.hstack([src[:, 12:], dst[:, 12:], transport])
    six[:, 12:15], six[:, 18:20], six[:, 20] = (0x86, 0xDD, 0x60), octets(size - 40, ">u2"), r.proto
    six[:, 22:] = np.hstack([src, dst, transport])
    headers = octets(np.c_[r.end // SECOND, r.end % SECOND // 1000, np.full(len(r), _SNAP), size + 14], "<u4")
    file.write(np.hstack([headers, np.where(is_ipv4(r.src)[:, None], four, six)]).tobytes())
