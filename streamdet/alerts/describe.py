"""Traffic in an operator's words."""

from typing import Any

from streamdet.alerts.message import Subject
from streamdet.ingest.records import Records
from streamdet.network import ICMP, ICMP6, SCTP, TCP, UDP, flag_names, protocol_name, unpack_address
from streamdet.times import SECOND, rfc3339

FILTER_PROTOCOLS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp6", SCTP: "sctp"}


def rounded(value: float) -> float:
    """Three significant digits."""
    return float(f"{value:.3g}")


def quantity(value: float) -> str:
    """`2,310`, `8.4` or `0.02`."""
    return f"{rounded(value):,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def with_prefix(value: float, unit: str) -> str:
    """`840 Mbit/s`."""
    for prefix, size in ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if abs(rounded(value)) >= size:
            return f"{quantity(value / size)} {prefix}{unit}"
    return f"{quantity(value)} {unit}"


def rates(flows: float, packets: float, size: float, length: int) -> dict[str, float]:
    seconds = length / SECOND
    return {
        "bits_per_second": rounded(8 * size / seconds),
        "packets_per_second": rounded(packets / seconds),
        "flows_per_second": rounded(flows / seconds),
    }


def example_record(records: Records, row: int) -> dict[str, Any]:
    return {
        "time": rfc3339(records.end[row]),
        "duration": rounded((records.end[row] - records.start[row]) / SECOND),
        "proto": protocol_name(records.proto[row]),
        "src_addr": str(unpack_address(*records.src[row])),
        "src_port": int(records.src_port[row]),
        "dst_addr": str(unpack_address(*records.dst[row])),
        "dst_port": int(records.dst_port[row]),
        "tcp_flags": flag_names(records.flags[row]),
        "packets": int(records.packets[row]),
        "bytes": int(records.bytes[row]),
    }


def subject_filter(subject: Subject) -> str:
    """A capture filter for all of a subject's traffic."""
    if subject.type != "port":
        return f"{'host' if subject.type == 'host' else 'net'} {subject.value}"
    protocol, _, port = subject.value.partition("/")
    return f"{protocol} port {port}" if port and protocol in FILTER_PROTOCOLS.values() else ""
