"""Every flow format, as a table from our fields to the names that the source uses for them.

Besides the fields of a user's mapping (see streamdet.config.inputs.FieldMapping), a table may name:
`received`, the collector's time; `total_packets` and `total_bytes`, of both sides together; `both_flags` and
`fallback_flags`, of both sides in one word; `scaled`, 1 if sampling is already applied; `role`; and `kind`,
whose reader says whether the message is a flow at all.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from streamdet.config.inputs import FieldMapping
from streamdet.ingest.fields import words
from streamdet.ingest.fields.words import WordReader
from streamdet.ingest.records import PROMPT_LATENESS
from streamdet.times import MINUTE, SECOND

_ADDRESS_FIELDS = ("src_addr", "dst_addr", "exporter")
_UNITS = {None: 0, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of several names, the first present counts
    marks: tuple[tuple[str, ...], ...] = ()  # a record is of this format if it has all the names of one of these
    lateness: int = MINUTE
    words: Mapping[str, WordReader] = field(default_factory=dict)  # where a field is spelled in its own way
    time_unit: int = 0  # of numeric times; 0 tells it from their size
    duration_unit: int = SECOND
    added: Mapping[str, int] = field(default_factory=dict)  # to the number under a name
    lists: tuple[str, ...] = ()  # fields that may hold several values, of which the first counts
    rows: Literal["one-way", "two-way", "packets", "either"] = "one-way"  # "either": one-way flows or packets
    without_addresses: Literal["error", "not_ip", "allowed"] = "error"
    flows_have: tuple[str, ...] = ()  # other messages lack all of these fields
    one_icmp: bool = False  # ICMPv6 is called ICMP too
    sampled: bool = False  # the configured default rate applies
    repeats: str | None = None  # once a record has had this name, this format only logs the same traffic again


def _fields(**names: str) -> dict[str, tuple[str, ...]]:
    return {key: tuple(text.lower().split()) for key, text in names.items()}


def _marks(*alternatives: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(names.lower().split()) for names in alternatives)


NATIVE = Format(
    "native",
    _fields(
        time="time timestamp", start="start", src_addr="src_addr", dst_addr="dst_addr", proto="proto protocol",
        src_port="src_port", dst_port="dst_port", packets="packets", bytes="bytes", tcp_flags="tcp_flags",
        sampling_rate="sampling_rate", flows="flows", role="role", stream="stream",
    ),
    _marks("src_addr", "dst_addr"),
    words={"proto": words.protocol},
    rows="either",
    sampled=True,
)  # fmt: skip

GOFLOW2 = Format(
    "goflow2",
    _fields(
        time="time_flow_end_ns", start="time_flow_start_ns", received="time_received_ns", src_addr="src_addr",
        dst_addr="dst_addr", proto="proto", src_port="src_port", dst_port="dst_port", packets="packets",
        bytes="bytes", tcp_flags="tcp_flags", sampling_rate="sampling_rate", exporter="sampler_address",
        interface="in_if", role="type",
    ),
    _marks("time_flow_end_ns", "time_received_ns", "time_flow_start_ns"),
    words={"role": words.goflow_role},
    time_unit=1,
    without_addresses="not_ip",
    sampled=True,
)  # fmt: skip

GOFLOW1 = replace(
    GOFLOW2,
    name="goflow2-v1",
    fields=_fields(
        time="TimeFlowEndMs TimeFlowEnd", start="TimeFlowStartMs TimeFlowStart", received="TimeReceived",
        src_addr="SrcAddr", dst_addr="DstAddr", proto="Proto", src_port="SrcPort", dst_port="DstPort",
        packets="Packets", bytes="Bytes", tcp_flags="TcpFlags", sampling_rate="SamplingRate",
        exporter="SamplerAddress", interface="InIf", role="Type",
    ),
    marks=_marks("TimeFlowEnd", "TimeReceived"),
    time_unit=0,
)  # fmt: skip

PMACCT = Format(
    "pmacct",
    _fields(
        time="timestamp_end", start="timestamp_start stamp_inserted", received="timestamp_arrival",
        src_addr="ip_src net_src", dst_addr="ip_dst net_dst", proto="ip_proto", src_port="port_src",
        dst_port="port_dst", packets="packets", bytes="bytes", flows="flows", tcp_flags="tcp_flags",
        sampling_rate="sampling_rate", exporter="peer_ip_src", interface="iface_in", kind="event_type",
    ),
    _marks("ip_src bytes", "ip_dst bytes", "stamp_inserted", "event_type writer_id", "event_type bytes packets"),
    lateness=3 * MINUTE,  # a bin is stamped with its start, and sent a minute after its end
    words={"kind": words.only("purge")},
    without_addresses="allowed",
    sampled=True,
)  # fmt: skip

NFDUMP = Format(
    "nfdump",
    _fields(
        time="last lastSeen te t_last", start="first firstSeen ts t_first", duration="duration",
        received="received tr", src_addr="src4_addr src6_addr srcAddr sa", dst_addr="dst4_addr dst6_addr dstAddr da",
        proto="proto pr", src_port="src_port srcPort sp", dst_port="dst_port dstPort dp",
        packets="in_packets packets ipkt", bytes="in_bytes bytes ibyt", reply_packets="out_packets opkt",
        reply_bytes="out_bytes obyt", flows="flows", tcp_flags="tcp_flags flags flg",
        exporter="ip4_router ip6_router ra", interface="input_snmp input in", scaled="sampled",
    ),
    _marks("src4_addr", "src6_addr", "firstSeen srcAddr", "ts sa da"),
    sampled=True,
)  # fmt: skip

ZEEK = Format(
    "zeek",
    _fields(
        start="ts", duration="duration", src_addr="id.orig_h id_orig_h", dst_addr="id.resp_h id_resp_h",
        proto="ip_proto proto", src_port="id.orig_p id_orig_p", dst_port="id.resp_p id_resp_p", packets="orig_pkts",
        bytes="orig_ip_bytes", reply_packets="resp_pkts", reply_bytes="resp_ip_bytes", both_flags="history",
        fallback_flags="conn_state",
    ),
    _marks("id.orig_h", "id_orig_h", "ts uid", "ts fuid"),
    lateness=6 * MINUTE,  # an idle TCP connection is logged after five
    words={"both_flags": words.zeek_history, "fallback_flags": words.zeek_state},
    rows="two-way",
    flows_have=("packets", "bytes"),
    one_icmp=True,
)  # fmt: skip

_SURICATA_ENDS = _fields(
    src_addr="src_ip", dst_addr="dest_ip", proto="proto", src_port="src_port", dst_port="dest_port", kind="event_type"
)
SURICATA = Format(
    "suricata",
    _SURICATA_ENDS | _fields(
        time="flow.end", start="flow.start", packets="flow.pkts_toserver", bytes="flow.bytes_toserver",
        reply_packets="flow.pkts_toclient", reply_bytes="flow.bytes_toclient", tcp_flags="tcp.tcp_flags_ts",
        reply_flags="tcp.tcp_flags_tc",
    ),
    _marks("event_type timestamp", "event_type flow_id", "flow.pkts_toserver"),
    lateness=11 * MINUTE,  # an idle TCP flow is logged after ten
    words={"kind": words.only("flow"), "tcp_flags": words.hex_flags, "reply_flags": words.hex_flags},
    rows="two-way",
)  # fmt: skip

SURICATA_NETFLOW = replace(
    SURICATA,
    name="suricata-netflow",
    fields=_SURICATA_ENDS | _fields(
        time="netflow.end", start="netflow.start", packets="netflow.pkts", bytes="netflow.bytes",
        tcp_flags="tcp.tcp_flags",
    ),
    marks=_marks("netflow.pkts"),
    words={"kind": words.only("netflow"), "tcp_flags": words.hex_flags},
    rows="one-way",
    repeats="flow.end",
)  # fmt: skip

ARGUS = Format(
    "argus",
    _fields(
        time="LastTime", start="StartTime", duration="Dur", src_addr="SrcAddr", dst_addr="DstAddr", proto="Proto",
        src_port="Sport", dst_port="Dport", packets="SrcPkts", bytes="SrcBytes", reply_packets="DstPkts",
        reply_bytes="DstBytes", total_packets="TotPkts", total_bytes="TotBytes", both_flags="State",
    ),
    _marks("StartTime SrcAddr", "LastTime SrcAddr"),
    words={"both_flags": words.argus_state},
    rows="two-way",
)  # fmt: skip

# Its `tcp-flags` leave out a plain ACK, so every answered connection would look like a lone SYN.
AWS_VPC = Format(
    "aws-vpc",
    _fields(
        time="end", start="start", src_addr="pkt_srcaddr pkt-srcaddr srcaddr",
        dst_addr="pkt_dstaddr pkt-dstaddr dstaddr", proto="protocol", src_port="srcport", dst_port="dstport",
        packets="packets", bytes="bytes", exporter="interface_id interface-id", kind="log_status log-status",
    ),
    _marks("srcaddr dstaddr end", "log_status", "log-status"),
    lateness=15 * MINUTE,
    words={"kind": words.aws_status},
)  # fmt: skip


def _tshark(**names: str) -> dict[str, tuple[str, ...]]:
    """Each field as `-T fields`, `-T ek -e` and plain `-T ek` spell it."""
    return {key: tuple(s for name in text.split() for s in _spellings(name)) for key, text in names.items()}


def _spellings(name: str) -> tuple[str, str, str]:
    layer, flat = name.split(".")[0], name.replace(".", "_")
    return name, f"layers.{flat}", f"layers.{layer}.{layer}_{flat}"


_TSHARK_FIELDS = _tshark(
    time="frame.time_epoch", src_addr="ip.src ipv6.src", dst_addr="ip.dst ipv6.dst", proto="ip.proto ipv6.nxt",
    src_port="tcp.srcport udp.srcport sctp.srcport", dst_port="tcp.dstport udp.dstport sctp.dstport",
    bytes="ip.len ipv6.plen frame.len", tcp_flags="tcp.flags",
)  # fmt: skip
TSHARK = Format(
    "tshark",
    _TSHARK_FIELDS | {"time": (*_TSHARK_FIELDS["time"], "timestamp")},
    _marks("frame.time_epoch", "layers timestamp", "index._index"),
    lateness=PROMPT_LATENESS,
    added=dict.fromkeys(_spellings("ipv6.plen"), 40),
    lists=tuple(_TSHARK_FIELDS),
    rows="packets",
    without_addresses="not_ip",
    flows_have=("time",),
)

ECS = Format(
    "ecs",
    _fields(
        time="event.end", start="event.start", duration="event.duration", received="@timestamp",
        src_addr="source.ip", dst_addr="destination.ip", proto="network.iana_number network.transport",
        src_port="source.port", dst_port="destination.port", packets="source.packets network.packets",
        bytes="source.bytes network.bytes", reply_packets="destination.packets", reply_bytes="destination.bytes",
        tcp_flags="netflow.tcp_control_bits", exporter="observer.ip", interface="netflow.ingress_interface",
    ),
    _marks("source.ip", "network.iana_number", "network.transport"),
    duration_unit=1,
    lists=_ADDRESS_FIELDS,
    rows="two-way",
    without_addresses="not_ip",
    sampled=True,
)  # fmt: skip

# In the order in which their marks are tried.
TEXT_FORMATS = (GOFLOW2, GOFLOW1, NATIVE, ZEEK, SURICATA_NETFLOW, SURICATA, TSHARK, PMACCT, NFDUMP, ARGUS, AWS_VPC, ECS)

GOFLOW2_PROTOBUF = replace(GOFLOW2, name="goflow2-protobuf", fields={})
PCAP = Format("pcap", lateness=PROMPT_LATENESS, rows="packets")
COUNTS = Format("counts", _fields(time="time timestamp", stream="stream", counts="counts"), _marks("counts"), 0)

# Objects that shippers put around a record.
WRAPPERS = ("conn", "event")


def mapped_format(mapping: FieldMapping) -> Format:
    fields = {key: tuple(name.lower() for name in names) for key, names in mapping.names().items()}
    return Format(
        "mapping",
        fields,
        tuple((name,) for name in fields["src_addr"]),
        time_unit=_UNITS[mapping.time_unit],
        duration_unit=_UNITS[mapping.duration_unit],
        lists=_ADDRESS_FIELDS,
        rows="two-way",
        sampled=True,
    )
