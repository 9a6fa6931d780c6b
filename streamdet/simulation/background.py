"""Ordinary traffic. Each client has a few habits, a server and a service each, and keeps them for good."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from streamdet.arrays import U64, Floats, Ints
from streamdet.ingest.records import Records
from streamdet.network import ACK, ICMP, RST, SYN, TCP, UDP
from streamdet.simulation import population as hosts
from streamdet.simulation.conversations import COMPLETE, Side, converse, ephemeral_ports
from streamdet.simulation.population import Population

_MTU = 1460
_LARGEST_FLOW = 50e6
_FAILURE_RATE = 0.015
_SCANNED_PORTS = (22, 23, 80, 443, 3389, 8080)


@dataclass(frozen=True)
class Service:
    proto: int
    port: int
    sent: float  # median bytes of payload
    received: float
    spread: float  # of their logarithm
    seconds: float  # median duration
    burst: float = 1  # conversations that one action opens, on average


HTTPS = Service(TCP, 443, 1_500, 12_000, 1.6, 1.5, burst=2)
HTTP = Service(TCP, 80, 500, 5_000, 1.5, 0.6, burst=1.5)
QUIC = Service(UDP, 443, 2_500, 25_000, 1.5, 3.0)
DNS = Service(UDP, 53, 40, 120, 0.35, 0.02, burst=1.5)
SMTP = Service(TCP, 25, 9_000, 600, 1.3, 1.2)
IMAP = Service(TCP, 993, 900, 6_000, 1.3, 2.0)
SMB = Service(TCP, 445, 3_000, 15_000, 1.5, 2.0)
SSH = Service(TCP, 22, 5_000, 12_000, 1.2, 12.0)
NTP = Service(UDP, 123, 48, 48, 0.0, 0.01)
PING = Service(ICMP, 0, 56, 56, 0.0, 0.01)


class Habits:
    """Who talks to whom over one service, and how often."""

    def __init__(self, service: Service, clients: U64, activity: Floats, servers: U64, rng: Generator) -> None:
        self.service = service
        each = min(8, len(servers))
        popularity = 1 / np.arange(3, len(servers) + 3) ** 0.9
        self._clients = np.repeat(clients, each, axis=0)
        self._servers = servers[rng.choice(len(servers), len(self._clients), p=popularity / popularity.sum())]
        weights = np.repeat(activity, each) * rng.exponential(size=len(self._clients))
        self._cumulative = np.cumsum(weights) / weights.sum()
        self._scale = rng.lognormal(0, service.spread / 4, len(weights))

    def act(self, times: Ints, rng: Generator) -> Records:
        """The conversations of one action at each of `times`."""
        service = self.service
        opened = rng.geometric(1 / service.burst, len(times))
        habit = np.repeat(np.searchsorted(self._cumulative[:-1], rng.random(len(times))), opened)
        n = len(habit)
        size = self._scale[habit] * rng.lognormal(0, service.spread, n)
        sent = np.minimum(service.sent * np.sqrt(size) * rng.lognormal(0, service.spread / 3, n), _LARGEST_FLOW)
        received = np.minimum(service.received * size, _LARGEST_FLOW)
        seconds = service.seconds * np.sqrt(size) * rng.lognormal(0, 0.7, n)

        up, down = _on_the_wire(service, sent, received), _on_the_wire(service, received, sent)
        failed = rng.random(n) < _FAILURE_RATE
        down[:, failed] = 0
        if service.proto == TCP:
            up[:, failed] = [[2], [120], [SYN]]
            seconds[failed] = 1.0
        client = Side(self._clients[habit], ephemeral_ports(rng, n) if service.port else 0, *up)
        server = Side(self._servers[habit], service.port, *down)
        return converse(np.repeat(times, opened), seconds, service.proto, client, server)


def _on_the_wire(service: Service, payload: Floats, opposite: Floats) -> Ints:
    """Rows of packets, bytes and flags, with headers and with the acknowledgements of the opposite direction."""
    tcp = service.proto == TCP
    packets = np.ceil(payload / _MTU) + opposite // (3 * _MTU) + (4 if tcp else 0)
    size = payload + packets * (40 if tcp else 28)
    return np.array([packets, size, np.full(len(size), COMPLETE if tcp else 0)], np.int64)


class Background:
    def __init__(self, population: Population, rng: Generator) -> None:
        self._population = population
        clients, v6, visitors, sites = population.clients, population.clients_v6, population.visitors, population.sites
        own, own_v6, visiting = (rng.lognormal(0, 1.2, len(group)) for group in (clients, v6, visitors))
        alone = np.ones(1)
        # Shares of the conversations. People follow the rhythm; machines do not.
        self._people = [
            (0.27, Habits(HTTPS, clients, own, sites, rng)),
            (0.04, Habits(HTTP, clients, own, sites, rng)),
            (0.05, Habits(QUIC, clients, own, sites[:20], rng)),
            (0.05, Habits(HTTPS, v6, own_v6, population.sites_v6, rng)),
            (0.20, Habits(DNS, clients, own, hosts.RESOLVER, rng)),
            (0.06, Habits(DNS, hosts.RESOLVER.repeat(10, axis=0), alone.repeat(10), sites, rng)),
            (0.03, Habits(IMAP, clients, own, hosts.MAIL_SERVER, rng)),
            (0.03, Habits(SMB, clients, own, hosts.FILE_SERVER, rng)),
            (0.15, Habits(HTTPS, visitors, visiting, hosts.WEB_SERVERS, rng)),
            (0.01, Habits(SMTP, hosts.MAIL_SERVER, alone, sites, rng)),
            (0.005, Habits(SSH, visitors[:12], visiting[:12], hosts.BASTION, rng)),
        ]
        self._machines = [
            (0.03, Habits(NTP, clients, np.ones(len(clients)), hosts.TIME_SERVER, rng)),
            (0.02, Habits(SMTP, sites[:200], np.ones(len(sites[:200])), hosts.MAIL_SERVER, rng)),
            (0.015, Habits(PING, hosts.BASTION, alone, clients[:30], rng)),
        ]
        self._probe_share = 0.06

    def between(self, edges: Ints, flows: Floats, level: Floats, rng: Generator) -> list[Records]:
        """Between neighbouring `edges`, about `flows` records at a `level` of 1."""
        conversations = flows / 2
        parts = [
            habits.act(arrivals(edges, share * rate / habits.service.burst, rng), rng)
            for group, rate in ((self._people, conversations * level), (self._machines, conversations))
            for share, habits in group
        ]
        return [*parts, self._probes(arrivals(edges, self._probe_share * conversations, rng), rng)]

    def _probes(self, times: Ints, rng: Generator) -> Records:
        """The scanning that every network sees all day."""
        n = len(times)
        scanner = rng.integers(len(self._population.scanners), size=n)
        refused = rng.random(n) < 0.2
        prober = Side(self._population.scanners[scanner], ephemeral_ports(rng, n), 1, 44, SYN)
        port = np.take(_SCANNED_PORTS, scanner, mode="wrap")
        target = Side(hosts.anywhere_in(hosts.SERVERS, rng, n), port, refused, 40, RST | ACK)
        return converse(times, 0, TCP, prober, target)


def arrivals(edges: Ints, expected: Floats, rng: Generator) -> Ints:
    """Poisson arrivals on whole microseconds, `expected` of them between each pair of neighbouring `edges`."""
    interval = np.repeat(np.arange(len(expected)), rng.poisson(expected))
    offsets = rng.random(len(interval)) * (np.diff(edges)[interval] // 1000)
    times: Ints = edges[interval] + offsets.astype(np.int64) * 1000
    return times
