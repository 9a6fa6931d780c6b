"""Every format gives the same flows, with the meaning that its source intends."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from streamdet.config.loading import read_toml
from streamdet.errors import UserError
from streamdet.ingest.records import ROLE_PACKET, ROLE_REPLY, ROLE_REQUEST, ROLE_UNANSWERED, ROLE_UNKNOWN, Exporter
from streamdet.network import ACK, FIN, PSH, RST, SYN
from streamdet.times import SECOND
from tests.support import inputs
from tests.support.inputs import T0, Flow, decode, flows_of, goflow2, native, read_bytes, records_of, some_flows


@pytest.mark.parametrize("writer", inputs.MESSAGE_WRITERS)
def test_messages_of_every_format_give_the_same_flows_even_after_garbage(writer):
    decoded = decode([b"hello", None, *map(writer, some_flows(6))])
    assert flows_of(decoded) == some_flows(6)
    assert (decoded.tally.skipped, decoded.tally.ignored) == ({"unrecognised": 1}, {"empty": 1})


@pytest.mark.parametrize("writer", inputs.FILE_WRITERS)
def test_files_of_every_format_give_the_same_flows(writer, tmp_path):
    decoded = read_bytes(tmp_path, inputs.file_of(writer, some_flows(6)))
    assert (flows_of(decoded), decoded.rejects) == (some_flows(6), [])


def test_a_topic_may_mix_formats_and_keeps_its_order():
    flows = some_flows(len(inputs.MESSAGE_WRITERS))
    assert flows_of(decode([writer(flow) for writer, flow in zip(inputs.MESSAGE_WRITERS, flows, strict=True)])) == flows


def test_a_message_may_hold_several_records_and_a_bad_one_costs_no_other():
    a, b, c, d = map(inputs.pmacct, some_flows(4))
    decoded = decode([a + b"\n{oops\n" + b + b"\n", b'[%b, {"bytes": NaN}, %b]' % (c, d), b"[[]]"])
    assert flows_of(decoded) == some_flows(4)
    assert [reject.position for reject in decoded.rejects] == [0, 1, 2]


def test_rows_of_text_take_their_columns_from_a_header_or_from_the_settings():
    header, rows = inputs.HEADERS[inputs.native_row], list(map(inputs.native_row, some_flows(3)))
    assert flows_of(decode([header, *rows])) == some_flows(3)
    assert flows_of(decode(rows, columns=header.decode().strip().split(","))) == some_flows(3)


def test_a_two_way_record_becomes_two_rows_with_their_own_flags():
    decoded = decode([inputs.argus_row(Flow(), "S_RA", back=(1, 60)), inputs.argus_row(Flow(), "S_")])
    reply = Flow(src=Flow.dst, dst=Flow.src, src_port=443, dst_port=40000, packets=1, bytes=60)
    assert flows_of(decoded) == [Flow(), reply, Flow()]
    assert records_of(decoded).role.tolist() == [ROLE_REQUEST, ROLE_REPLY, ROLE_UNANSWERED]
    assert records_of(decoded).flags.tolist() == [SYN, RST | ACK, SYN]
    assert decoded.tally.accepted == {"argus": 2}


@pytest.mark.parametrize(
    ("said", "flags"),
    [({"history": "ShADfr"}, [SYN | ACK | PSH, SYN | ACK | FIN | RST]), ({"conn_state": "REJ"}, [SYN, RST])],
)
def test_zeek_flags_come_from_the_history_or_else_the_state(said, flags):
    assert records_of(decode([inputs.zeek_json(Flow(), resp_pkts=1, resp_ip_bytes=40, **said)])).flags.tolist() == flags


@pytest.mark.parametrize(("sent", "back", "packets"), [(600, 6000, [5, 5]), (120, 12000, [2, 8]), (600, 0, [10])])
def test_argus_packets_are_shared_out_when_only_the_total_is_known(sent, back, packets):
    row = inputs.argus_row(Flow(packets=10, bytes=sent), back=(0, back)).rpartition(b",")[0]
    assert records_of(decode([row])).packets.tolist() == packets


def test_single_packets_are_told_from_flows():
    bare = json.dumps({"time": T0, "src_addr": "10.0.0.1", "dst_addr": "::ffff:10.0.0.2"}).encode()
    decoded = decode([bare, goflow2(Flow(), type="SFLOW_5"), native(Flow(packets=1)), goflow2(Flow())])
    assert records_of(decoded).role.tolist() == [ROLE_PACKET, ROLE_PACKET, ROLE_UNKNOWN, ROLE_UNKNOWN]
    assert flows_of(decoded)[0] == Flow(T0, T0, "10.0.0.1", "10.0.0.2", 0, 0, 0, 1, 0)


def test_icmp_types_are_never_ports():
    ping = Flow(proto=1, src_port="0x0303", dst_port="3.3")
    decoded = decode([inputs.argus_row(ping), inputs.zeek_json(replace(ping, src="2001:db8::1", src_port=128))])
    assert [(f.proto, f.src_port, f.dst_port) for f in flows_of(decoded)] == [(1, 0, 0), (58, 0, 0)]


@pytest.mark.parametrize("written", [18, "18", "0x0012", "...A..S.", "SYN|ACK", ["SYN", "ACK"]])
def test_flags_in_every_spelling(written):
    assert records_of(decode([native(Flow(), tcp_flags=written)])).flags.tolist() == [SYN | ACK]


@pytest.mark.parametrize(
    "written", [1710000002.5, "1710000002500", 1710000002500000, 1710000002500000000, "1.7100000025e9"]
)
def test_epoch_times_in_every_unit(written):
    assert flows_of(decode([native(Flow(), time=written)]))[0].end == T0 + 2.5


def test_a_wrong_or_unset_time_gives_way_to_the_other_one():
    wrapped, untimed = goflow2(Flow(start=T0 + 49 * 86400)), goflow2(Flow(), time_flow_start_ns=0, time_flow_end_ns=0)
    assert [(f.start, f.end) for f in flows_of(decode([wrapped, untimed]))] == [(T0 + 2, T0 + 2), (T0 + 7, T0 + 7)]


def test_the_time_zone_applies_only_to_stamps_without_an_offset():
    summer = Flow(T0 + 100 * 86400, T0 + 100 * 86400)
    messages = [inputs.nfdump_json(Flow()), inputs.nfdump_json(summer), inputs.suricata(Flow()), native(Flow())]
    starts = [flow.start for flow in flows_of(decode(messages, timezone="Europe/Prague"))]
    assert starts == [T0 - 3600, summer.start - 7200, T0, T0]


def test_sampling_is_applied_exactly_once():
    messages = [
        goflow2(Flow(), sampling_rate=10),
        goflow2(Flow(), sampling_rate=0),
        goflow2(Flow(), sampling_rate=10, sampler_address="::ffff:203.0.113.2"),
        inputs.nfdump_json(Flow(), sampled=1, ip4_router="203.0.113.2"),
        inputs.zeek_json(Flow()),
    ]
    rows = records_of(decode(messages, sampling_rate=100, exporters={"203.0.113.2": {"sampling_rate": 1000}}))
    assert (rows.packets // 3).tolist() == (rows.bytes // 1200).tolist() == [10, 100, 1000, 1, 1]
    assert rows.flows.tolist() == [1] * 5


def test_exporters_and_interfaces_can_be_filtered():
    seen = [("10.0.0.1", 1), ("10.0.0.1", 2), ("10.0.0.2", 1), ("10.0.0.3", 1)]
    messages = [goflow2(Flow(), sampler_address=name, in_if=interface) for name, interface in seen]
    exporters = {"10.0.0.1": {"interfaces": [2]}, "10.0.0.2": {"ignore": True}}
    tally = decode(messages, exporters=exporters).tally
    assert tally.exporters == dict.fromkeys(("10.0.0.1", "10.0.0.3"), Exporter(1, 5 * SECOND))
    assert tally.ignored == {"filtered": 2}
    assert decode(messages, exporters=exporters, other_exporters="ignore").tally.ignored == {"filtered": 3}


@pytest.mark.parametrize(
    ("table", "streams"),
    [
        ({}, ["default", "lab"]),
        ({"stream_by": "topic"}, ["flows"]),
        ({"stream_by": "exporter"}, ["203.0.113.1", "lab"]),
        ({"stream_field": "site.name"}, ["north", "lab"]),
    ],
)
def test_the_choice_of_stream(table, streams):
    decoded = decode([goflow2(Flow(), site={"name": "north"}), native(Flow(), stream="lab")], **table)
    assert [batch.stream for batch in decoded.batches] == streams


def test_other_messages_are_not_errors():
    others = [
        b'{"event_type": "purge_init", "writer_id": "w"}',
        b'{"ts": 1, "uid": "C1", "id.orig_h": "10.0.0.1", "query": "example.org"}',
        inputs.suricata(Flow(), "alert"),
        goflow2(Flow(src="", dst="")),
        b"2 1234 eni-0a - - - - - - - 1710000000 1710000060 - SKIPDATA",
    ]
    tally = decode(others).tally
    assert (tally.accepted, tally.skipped) == ({}, {})
    assert tally.ignored == {"not_a_flow": 3, "not_ip": 1, "lost_at_source": 1}


def test_suricata_traffic_that_is_logged_twice_counts_once():
    flow, netflow = inputs.suricata(Flow()), inputs.suricata(Flow(), "netflow")
    assert (
        flows_of(decode([netflow, inputs.suricata(Flow(), "alert").replace(b'"end"', b'"x"'), netflow])) == [Flow()] * 2
    )
    assert decode([flow, netflow]).tally.ignored == {"duplicate": 1}


@pytest.mark.parametrize(
    ("message", "reason", "named"),
    [
        (native(Flow())[:-9], "truncated", "cut off"),
        (inputs.protobuf_v2(Flow())[:-3], "truncated", "cut off"),
        (native(Flow(), bytes=float("nan")), "malformed", "JSON"),
        (native(Flow(), bytes=-5), "negative", "`bytes`"),
        (native(Flow(), bytes=10**30), "too_large", "`bytes`"),
        (native(Flow(), bytes=10**13, sampling_rate=10**7), "too_large", "`bytes`"),
        (native(Flow(), dst_port=65536), "too_large", "65536"),
        (native(Flow(), packets=1.5), "bad_value", "1.5"),
        (native(Flow(), packets=[1]), "bad_value", "`packets`"),
        (native(Flow(), proto="tpc"), "bad_value", "tpc"),
        (native(Flow(), time="2024-02-30T00:00:00Z"), "bad_value", "`time`"),
        (native(Flow(), dst_addr=None), "missing_field", "`dst_addr`"),
        (native(Flow(), stream="a\x1b[2J"), "bad_value", "stream"),
        (b'{"a":' * 100_000, "too_deep", "nested"),
        (native(Flow(), note="x" * (5 << 20)), "too_large", "4 MB"),
        (b'{"time": 1, "counts": {"a": "many"}}', "bad_value", "`counts`"),
        (b'{"time": 1, "counts": {"a": -1}}', "negative", "'a'"),
        (json.dumps({"time": 1, "counts": dict.fromkeys(range(50_001), 1)}).encode(), "too_large", "50,000"),
        (b'{"weather": "fine"}', "unrecognised", "mapping"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_rejected_with_its_reason(message, reason, named):
    decoded = decode([native(Flow()), message, native(Flow())])
    assert flows_of(decoded) == [Flow(), Flow()]
    assert [(reject.position, reject.reason) for reject in decoded.rejects] == [(1, reason)]
    assert named in decoded.rejects[0].detail


def test_streams_past_the_limit_are_refused():
    decoded = decode([native(Flow(), stream=f"s{index % 1002}") for index in range(1003)])
    assert (len(decoded.batches), decoded.tally.skipped) == (1000, {"too_many_streams": 2})


def test_a_mapping_reads_json_and_tables_alike(tmp_path):
    mapping = {"time": "when", "duration": "ms", "duration_unit": "ms", "src_addr": "a.ip", "dst_addr": ["b", "c"]}
    expected = [Flow(proto=0, src_port=0, dst_port=0, packets=1, bytes=0)]
    message = json.dumps({"when": T0 + 2, "ms": 2000, "a": {"ip": Flow.src}, "c": Flow.dst}).encode()
    assert flows_of(decode([message], mapping=mapping)) == expected
    table = f"When;MS;a.ip;b\n{T0 + 2};2.000,0;{Flow.src};{Flow.dst}\n".encode()
    assert flows_of(read_bytes(tmp_path, table, mapping=mapping)) == expected


def test_the_shipped_mapping_reads_ecs():
    table = read_toml(Path(__file__).parents[2] / "config" / "mapping.toml")["input"]
    decoded = decode(list(map(inputs.ecs, some_flows(4))), **table)
    assert (flows_of(decoded), decoded.tally.accepted) == (some_flows(4), {"mapping": 4})


def test_a_named_format_shuts_out_the_others():
    assert decode([native(Flow()), inputs.pmacct(Flow())], format="native").tally.accepted == {"native": 1}
    with pytest.raises(UserError, match=r"no format 'netflow'.*zeek"):
        decode([], format="netflow")
