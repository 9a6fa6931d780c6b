from dataclasses import replace

import pytest

from streamdet.errors import UserError
from streamdet.ingest.records import ROLE_PACKET
from tests.support.inputs import (
    T0,
    Flow,
    ether_type,
    ethernet,
    flows_of,
    frames_of,
    ip_packet,
    pcap,
    pcapng,
    read_bytes,
    records_of,
    some_flows,
)

V4 = Flow(T0, T0, packets=1)
V6 = replace(V4, src="2001:db8::1", dst="2001:db8::2")
NOW = T0 * 10**9
LINKS = {
    "ethernet": (1, ethernet),
    "vlan": (1, lambda packet: ethernet(packet, b"\x81\x00\x00\x05")),
    "qinq": (1, lambda packet: ethernet(packet, b"\x88\xa8\x00\x05\x81\x00\x00\x06")),
    "mpls": (1, lambda packet: bytes(12) + b"\x88\x47" + bytes(4) + b"\0\0\x01\x40" + packet),
    "pppoe": (1, lambda packet: bytes(12) + b"\x88\x64" + bytes(6) + b"\0\x21" + packet),
    "cooked": (113, lambda packet: bytes(14) + ether_type(packet) + packet),
    "cooked2": (276, lambda packet: ether_type(packet) + bytes(18) + packet),
    "raw": (101, lambda packet: packet),
    "loopback": (0, lambda packet: b"\x02\0\0\0" + packet),
}
each_container = pytest.mark.parametrize("container", [pcap, pcapng])


@each_container
@pytest.mark.parametrize("name", LINKS)
def test_link_layers(container, name, tmp_path):
    link, wrap = LINKS[name]
    decoded = read_bytes(tmp_path, container([(NOW, wrap(ip_packet(flow))) for flow in (V4, V6)], link))
    assert flows_of(decoded) == [V4, V6]
    assert (records_of(decoded).flags.tolist(), records_of(decoded).role.tolist()) == ([0x12] * 2, [ROLE_PACKET] * 2)


@each_container
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("nano", "fraction"), [(False, 123_456_000), (True, 123_456_789)])
def test_byte_orders_and_resolutions(container, order, nano, fraction, tmp_path):
    data = container([(NOW + 123_456_789, ethernet(ip_packet(V4)))], order=order, nano=nano)
    assert records_of(read_bytes(tmp_path, data)).end.tolist() == [NOW + fraction]


def test_extension_headers_fragments_and_short_snaps(tmp_path):
    hop, first, later = b"\x2c\x01" + bytes(14), b"\x06\0\0\x01" + bytes(4), b"\x06\0\x05\xc8" + bytes(4)
    packets = [
        ip_packet(V6, hop + first, 0),
        ip_packet(V6, later, 44),
        ip_packet(V4, fragment=0x2000),
        ip_packet(V4, fragment=185),
        ip_packet(V4)[:24],
        ip_packet(V4)[:22],
        ip_packet(V4)[:10],
    ]
    decoded = read_bytes(tmp_path, pcap([(NOW, ethernet(packet)) for packet in packets]))
    portless = [replace(flow, src_port=0, dst_port=0) for flow in (V4, V6)]
    assert flows_of(decoded) == [V6, portless[1], V4, portless[0], V4, portless[0]]
    assert decoded.tally.skipped == {"truncated": 1}


def test_an_offloaded_segment_counts_its_length_on_the_wire_and_arp_is_no_error(tmp_path):
    frames = [(NOW, ethernet(ip_packet(replace(V4, bytes=0)))), (NOW, bytes(12) + b"\x08\x06" + bytes(28))]
    decoded = read_bytes(tmp_path, pcap(frames))
    assert (records_of(decoded).bytes.tolist(), decoded.tally.ignored) == ([1500], {"not_ip": 1})


@each_container
def test_a_cut_off_last_packet(container, tmp_path):
    frames = frames_of(some_flows(4))
    decoded = read_bytes(tmp_path, container(frames)[:-9])
    assert len(records_of(decoded)) == 3
    assert [(reject.reason, reject.position) for reject in decoded.rejects] == [
        ("truncated", len(container(frames[:3])))
    ]


@each_container
def test_reading_resumes_after_damage_and_across_joined_captures(container, tmp_path):
    frames = frames_of(some_flows(9))
    data, at = container(frames[:6]), len(container(frames[:2]))
    decoded = read_bytes(tmp_path, data[:at] + b"\xff" * 16 + data[at + 16 :] + container(frames[6:], order=">"))
    assert records_of(decoded).end.tolist() == [time for time, _ in frames[:2] + frames[3:]]
    assert decoded.tally.skipped == {"malformed": 1}


def test_an_unknown_link_type_is_named(tmp_path):
    with pytest.raises(UserError, match="link type 127"):
        read_bytes(tmp_path, pcap(frames_of([V4]), link=127))
