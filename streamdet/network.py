"""Addresses, protocols and TCP flags, as stored in columns and as people write them.

An address is two 64-bit words, high first. IPv4 is stored IPv4-mapped (::ffff:a.b.c.d).
"""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import numpy as np

from streamdet.arrays import U64, Mask

ICMP, TCP, UDP, ICMP6, SCTP = 1, 6, 17, 58, 132
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
IPV4_MAPPED = 0xFFFF << 32

_PROTOCOL_NAMES = {0: "ip", ICMP: "icmp", TCP: "tcp", UDP: "udp", 47: "gre", 50: "esp", ICMP6: "icmp6", SCTP: "sctp"}
_FLAG_NAMES = {SYN: "SYN", ACK: "ACK", PSH: "PSH", FIN: "FIN", RST: "RST", URG: "URG"}

Network = IPv4Network | IPv6Network


def pack_address(text: str) -> tuple[int, int]:
    address = ip_address(text)
    return divmod(int(address) | (IPV4_MAPPED if address.version == 4 else 0), 1 << 64)


def unpack_address(high: int, low: int) -> IPv4Address | IPv6Address:
    address = IPv6Address(int(high) << 64 | int(low))
    return address.ipv4_mapped or address


def within(addresses: U64, network: Network) -> Mask:
    """Which rows of an (n, 2) address column lie in `network`."""
    mask = (1 << 128) - network.num_addresses
    words = np.array([divmod(mask, 1 << 64), pack_address(str(network.network_address))], dtype=np.uint64)
    matches: Mask = ((addresses[:, 0] & words[0, 0]) == words[1, 0]) & ((addresses[:, 1] & words[0, 1]) == words[1, 1])
    return matches


def protocol_name(proto: int) -> str:
    return _PROTOCOL_NAMES.get(int(proto), f"proto{proto}")


def service_name(proto: int, port: int) -> str:
    """`tcp/445`, or the protocol alone where there is no port."""
    return f"{protocol_name(proto)}/{port}" if port else protocol_name(proto)


def flag_names(flags: int) -> str:
    return "+".join(name for bit, name in _FLAG_NAMES.items() if flags & bit)
