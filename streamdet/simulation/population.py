"""The simulated hosts. Every address is private, or reserved for documentation, benchmarks or future use."""

from dataclasses import dataclass
from ipaddress import ip_network

import numpy as np
from numpy.random import Generator

from streamdet.arrays import U64, Ints
from streamdet.network import pack_address, unpack_address

CLIENTS = "10.0.0.0/8"
CLIENTS_V6 = "2001:db8:1::/48"
SERVERS = "192.0.2.0/24"
OWN_NETWORKS = (CLIENTS, CLIENTS_V6, SERVERS)

INTERNET = "198.18.0.0/15"
INTERNET_V6 = "2001:db8:8000::/33"
SCANNERS = "198.51.100.0/24"
ATTACKERS = "203.0.113.0/24"
SPOOFED = "240.0.0.0/5"

_CLIENTS_PER_SUBNET = 200
_IPV6_SHARE = 0.1


def numbered(network: str, numbers: Ints | list[int]) -> U64:
    """The addresses at these positions in `network`."""
    addresses = np.tile(np.array(pack_address(network.partition("/")[0]), np.uint64), (len(numbers), 1))
    addresses[:, 1] += np.asarray(numbers, np.uint64)
    return addresses


def anywhere_in(network: str, rng: Generator, n: int) -> U64:
    return numbered(network, rng.integers(1, ip_network(network).num_addresses - 1, n))


def name_of(address: U64) -> str:
    return str(unpack_address(*address.ravel()))


WEB_SERVERS = numbered(SERVERS, [10, 11, 12])
BASTION = numbered(SERVERS, [22])
MAIL_SERVER = numbered(SERVERS, [25])
FILE_SERVER = numbered(SERVERS, [45])
RESOLVER = numbered(SERVERS, [53])
TIME_SERVER = numbered(SERVERS, [123])


@dataclass
class Population:
    clients: U64
    clients_v6: U64
    sites: U64  # servers elsewhere, the most popular first
    sites_v6: U64
    visitors: U64  # clients elsewhere
    scanners: U64


def populate(hosts: int, rng: Generator) -> Population:
    half = max(hosts // 2, 20)
    v6 = round(half * _IPV6_SHARE)
    subnet, host = np.divmod(np.arange(half - v6), _CLIENTS_PER_SUBNET)
    outsiders = anywhere_in(INTERNET, rng, half - v6)
    sites_v6 = numbered(INTERNET_V6, rng.integers(1, 256, v6))
    sites_v6[:, 0] += rng.integers(0, 1 << 31, v6, dtype=np.uint64)
    return Population(
        clients=numbered(CLIENTS, (subnet + 1) * 256 + host + 10),
        clients_v6=numbered(CLIENTS_V6, np.arange(v6) + 0x100),
        sites=outsiders[::2],
        sites_v6=sites_v6,
        visitors=outsiders[1::2],
        scanners=anywhere_in(SCANNERS, rng, 60),
    )
