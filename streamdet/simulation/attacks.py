"""What each kind of attack looks like in flow records."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from streamdet.arrays import U64, Floats, Ints
from streamdet.ingest.records import Records
from streamdet.network import ACK, FIN, PSH, RST, SYN, TCP, UDP, URG
from streamdet.simulation import population as hosts
from streamdet.simulation.conversations import COMPLETE, Side, converse, ephemeral_ports
from streamdet.simulation.population import Population, anywhere_in, name_of


@dataclass
class Script:
    subjects: list[str]
    # End times, and the progress through the attack from 0 to 1 at each, to records.
    play: Callable[[Ints, Floats, Generator], Records] | None = None
    silenced: U64 | None = None  # a host whose ordinary traffic stops


def _one_of(addresses: U64, rng: Generator) -> U64:
    return addresses[rng.integers(len(addresses), size=1)]


def _syn(sources: U64, n: int, rng: Generator) -> Side:
    return Side(sources, ephemeral_ports(rng, n), 1, 60, SYN)


def _reflect(times: Ints, reflectors: U64, port: int, victims: U64, rng: Generator) -> Records:
    n = len(times)
    packets = rng.integers(100, 900, n)
    reflector = Side(
        reflectors[rng.integers(len(reflectors), size=n)], port, packets, packets * (468 if port == 123 else 1400)
    )
    return converse(times, rng.uniform(1, 8, n), UDP, reflector, Side(victims, ephemeral_ports(rng, n)))


def syn_flood(_: Population, cast: Generator) -> Script:
    victim = _one_of(hosts.WEB_SERVERS[1:], cast)

    def play(times: Ints, _: Floats, rng: Generator) -> Records:
        n = len(times)
        return converse(times, 0, TCP, _syn(anywhere_in(hosts.SPOOFED, rng, n), n, rng), Side(victim, 443))

    return Script([name_of(victim)], play)


def flood(population: Population, cast: Generator) -> Script:
    victim, bots, port = (
        _one_of(population.clients, cast),
        anywhere_in(hosts.INTERNET, cast, 300),
        cast.integers(2000, 30_000),
    )

    def play(times: Ints, _: Floats, rng: Generator) -> Records:
        n = len(times)
        packets = rng.integers(200, 2000, n)
        bot = Side(bots[rng.integers(len(bots), size=n)], ephemeral_ports(rng, n), packets, packets * 540)
        return converse(times, rng.uniform(2, 10, n), UDP, bot, Side(victim, port))

    return Script([name_of(victim)], play)


def amplification(population: Population, cast: Generator) -> Script:
    victim, reflectors = _one_of(population.clients, cast), anywhere_in(hosts.INTERNET, cast, 2500)
    port = int(cast.choice([53, 123, 1900]))
    return Script([name_of(victim)], lambda times, _, rng: _reflect(times, reflectors, port, victim, rng))


def carpet_bombing(population: Population, cast: Generator) -> Script:
    subnet = name_of(_one_of(population.clients, cast)).rpartition(".")[0] + ".0/24"
    reflectors, port = anywhere_in(hosts.INTERNET, cast, 2500), int(cast.choice([389, 11211]))

    def play(times: Ints, _: Floats, rng: Generator) -> Records:
        return _reflect(times, reflectors, port, anywhere_in(subnet, rng, len(times)), rng)

    return Script([subnet, f"udp/{port}"], play)


def host_scan(_: Population, cast: Generator) -> Script:
    scanner, port = anywhere_in(hosts.ATTACKERS, cast, 1), cast.choice([1433, 5900, 6379])

    def play(times: Ints, _: Floats, rng: Generator) -> Records:
        n = len(times)
        target = Side(anywhere_in("10.0.0.0/20", rng, n), port, rng.random(n) < 0.05, 40, RST | ACK)
        return converse(times, 0, TCP, _syn(scanner, n, rng), target)

    return Script([name_of(scanner), f"tcp/{port}"], play)


def port_scan(population: Population, cast: Generator) -> Script:
    scanner, victim = anywhere_in(hosts.ATTACKERS, cast, 1), _one_of(population.clients, cast)

    def play(times: Ints, _: Floats, rng: Generator) -> Records:
        n = len(times)
        target = Side(victim, rng.integers(1, 10_000, n), 1, 40, RST | ACK)
        return converse(times, 0, TCP, _syn(scanner, n, rng), target)

    return Script([name_of(scanner), name_of(victim)], play)


def worm(population: Population, cast: Generator) -> Script:
    infected, port = cast.permutation(population.clients)[:16], cast.choice([135, 2323, 5555])

    def play(times: Ints, progress: Floats, rng: Generator) -> Records:
        n = len(times)
        sources = infected[(rng.random(n) * 2 ** (1 + 3 * progress)).astype(np.int64)]  # from 2 hosts to 16
        return converse(times, 0, TCP, _syn(sources, n, rng), Side(anywhere_in(hosts.INTERNET, rng, n), port))

    return Script([f"tcp/{port}", *map(name_of, infected)], play)


def brute_force(_: Population, cast: Generator) -> Script:
    attacker = anywhere_in(hosts.ATTACKERS, cast, 1)

    def play(times: Ints, _: Floats, rng: Generator) -> Records:
        n = len(times)
        packets = rng.integers(11, 16, n)
        guess = Side(attacker, ephemeral_ports(rng, n), packets, packets * 130, COMPLETE)
        refusal = Side(hosts.BASTION, 22, packets + 1, packets * 210, COMPLETE)
        return converse(times, rng.uniform(2, 4, n), TCP, guess, refusal)

    return Script([name_of(attacker), name_of(hosts.BASTION)], play)


def exfiltration(population: Population, cast: Generator) -> Script:
    host, sink = _one_of(population.clients, cast), anywhere_in(hosts.ATTACKERS, cast, 1)

    def play(times: Ints, _: Floats, rng: Generator) -> Records:
        n = len(times)
        packets = rng.integers(300, 1500, n)
        upload = Side(host, ephemeral_ports(rng, n), packets, packets * 1420, COMPLETE)
        acknowledgements = Side(sink, 443, packets // 2, packets // 2 * 52, COMPLETE)
        return converse(times, rng.uniform(2, 10, n), TCP, upload, acknowledgements)

    return Script([name_of(host), name_of(sink)], play)


def outage(_: Population, __: Generator) -> Script:
    return Script([name_of(hosts.WEB_SERVERS[0])], silenced=hosts.WEB_SERVERS[0])


def rare_traffic(population: Population, cast: Generator) -> Script:
    """Single large packets with flags that no TCP stack sets together. Meant for a rate of a few a minute."""
    sender, victim = anywhere_in(hosts.ATTACKERS, cast, 1), _one_of(population.clients, cast)

    def play(times: Ints, _: Floats, rng: Generator) -> Records:
        odd = Side(sender, 7, 1, rng.integers(1200, 1400, len(times)), SYN | FIN | PSH | URG)
        return converse(times, 0, TCP, odd, Side(victim, 19))

    return Script([name_of(sender), name_of(victim)], play)


SCRIPTS: dict[str, Callable[[Population, Generator], Script]] = {
    write.__name__: write
    for write in (
        syn_flood,
        flood,
        amplification,
        carpet_bombing,
        host_scan,
        port_scan,
        worm,
        brute_force,
        exfiltration,
        outage,
        rare_traffic,
    )
}
KINDS = tuple(SCRIPTS)
