"""Writes records as goflow2 v2 does, with every field of its default output."""

import numpy as np

from streamdet.network import IPV4_MAPPED, protocol_name, unpack_address

_JSON = (
    '{"type":"IPFIX","time_received_ns":%d,"sequence_num":%d,"sampling_rate":1,"sampler_address":"192.0.2.1",'
    '"time_flow_start_ns":%d,"time_flow_end_ns":%d,"bytes":%d,"packets":%d,"src_addr":"%s","dst_addr":"%s",'
    '"etype":"%s","proto":"%s","src_port":%d,"dst_port":%d,"in_if":3,"out_if":7,"src_mac":"00:00:00:00:00:00",'
    '"dst_mac":"00:00:00:00:00:00","src_vlan":0,"dst_vlan":0,"vlan_id":0,"ip_tos":0,"forwarding_status":0,"ip_ttl":0,'
    '"ip_flags":0,"tcp_flags":%d,"icmp_type":0,"icmp_code":0,"ipv6_flow_label":0,"fragment_id":0,"fragment_offset":0,'
    '"src_as":0,"dst_as":0,"next_hop":"","next_hop_as":0,"src_net":"0.0.0.0/0","dst_net":"0.0.0.0/0",'
    '"bgp_next_hop":"","bgp_communities":[],"as_path":[],"mpls_ttl":[],"mpls_label":[],"mpls_ip":[],'
    '"observation_domain_id":0,"observation_point_id":0,"layer_stack":[],"layer_size":[],'
    '"ipv6_routing_header_addresses":[],"ipv6_routing_header_seg_left":0}'
)
_IPFIX, _ETHER_IPV4, _ETHER_IPV6 = 4, 0x0800, 0x86DD
_EXPORTER = np.array([[0, IPV4_MAPPED | 0xC0000201]], np.uint64)


def as_json(records):
    names = {proto: protocol_name(proto).upper().replace("ICMP6", "IPv6-ICMP") for proto in range(256)}
    columns = (
        records.end.tolist(),
        (np.arange(len(records)) // 30).tolist(),
        *(column.tolist() for column in (records.start, records.end, records.bytes, records.packets)),
        _texts(records.src),
        _texts(records.dst),
        np.where(_is_ipv4(records.src), "IPv4", "IPv6").tolist(),
        [names[proto] for proto in records.proto.tolist()],
        *(column.tolist() for column in (records.src_port, records.dst_port, records.flags)),
    )
    return [(_JSON % row).encode() for row in zip(*columns, strict=True)]


def as_protobuf(records):
    """Each message has its length in front, as on Kafka."""
    count = len(records)
    numbers = {1: _IPFIX, 3: 1, 4: np.arange(count) // 30, 9: records.bytes, 10: records.packets, 18: 3, 19: 7}
    numbers |= {20: records.proto, 21: records.src_port, 22: records.dst_port, 26: records.flags}
    numbers |= {30: np.where(_is_ipv4(records.src), _ETHER_IPV4, _ETHER_IPV6)}
    numbers |= {110: records.end, 111: records.start, 112: records.end}
    fields = {field: _number_field(field, np.broadcast_to(value, count)) for field, value in numbers.items()}
    addresses = {6: records.src, 7: records.dst, 11: np.repeat(_EXPORTER, count, axis=0)}
    fields |= {field: _address_field(field, value) for field, value in addresses.items()}
    body = _side_by_side(*(fields[field] for field in sorted(fields)))
    octets, used = _side_by_side(_varints(body[1].sum(axis=1)), body)
    data, ends = octets[used].tobytes(), used.sum(axis=1).cumsum().tolist()
    return [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _is_ipv4(addresses):
    return (addresses[:, 0] == 0) & (addresses[:, 1] >> 32 == IPV4_MAPPED >> 32)


def _texts(addresses):
    octets = ((addresses[:, 1] >> shift & 255).tolist() for shift in (24, 16, 8, 0))
    texts = [f"{a}.{b}.{c}.{d}" for a, b, c, d in zip(*octets, strict=True)]
    for row in np.flatnonzero(~_is_ipv4(addresses)).tolist():
        texts[row] = str(unpack_address(*addresses[row].tolist()))
    return texts


# A piece of each message is a matrix of bytes, with a mask of those that are used.
def _side_by_side(*pieces):
    return tuple(np.hstack(side) for side in zip(*pieces, strict=True))


def _varints(values):
    shifts = np.arange(0, max(int(values.max()).bit_length(), 1), 7)
    rest = values.astype(np.int64)[:, None] >> shifts
    return (rest & 127 | (rest > 127) << 7).astype(np.uint8), (rest > 0) | (shifts == 0)


def _number_field(field, values):
    octets, used = _side_by_side(_varints(np.full(len(values), field << 3)), _varints(values))
    return octets, used & (values != 0)[:, None]


def _address_field(field, addresses):
    length = np.where(_is_ipv4(addresses), 4, 16)
    octets = addresses.astype(">u8").view(np.uint8), np.arange(16) >= 16 - length[:, None]
    return _side_by_side(_varints(np.full(len(addresses), field << 3 | 2)), _varints(length), octets)
