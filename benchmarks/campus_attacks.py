"""Attacks laid over a real campus capture: the records, the truth and the grading.

The capture is CTU-13 scenario 6 (Garcia, Grill, Stiborek and Zunino, 2014). Its labels are never read.
"""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from streamdet.config import InputConfig
from streamdet.ingest.files import read_in_order
from streamdet.ingest.records import ROLE_UNKNOWN, Records
from streamdet.network import ACK, ICMP, IPV4_MAPPED, RST, SYN, TCP, UDP, pack_address, unpack_address
from streamdet.simulation.conversations import COMPLETE, Side, converse
from streamdet.times import MINUTE, SECOND, from_datetime

FIRST_ATTACK = from_datetime(datetime(2011, 8, 16, 10, 40, tzinfo=UTC))
LENGTH, SPACING, GRACE = 5 * MINUTE, 7 * MINUTE, 2 * MINUTE
CAMPUS = pack_address("147.32.84.0")[1]
SPAM_BOT = "147.32.84.165"


@dataclass
class Truth:
    name: str
    start: int
    kinds: tuple
    subjects: tuple

    def during(self, time):
        return self.start <= time <= self.start + LENGTH + GRACE


def read_capture(path):
    return Records.concatenate(
        [batch.rows for piece in read_in_order([path], InputConfig()) for batch in piece.batches]
    )


def addresses(low_words):
    low_words = np.atleast_1d(low_words).astype(np.uint64)
    return np.column_stack([np.zeros_like(low_words), low_words])


def text(address):
    return str(unpack_address(*address[0]))


def _attacks(n, rng, insiders):
    """name: kinds, subjects, protocol, duration, the two sides."""

    def outsiders(count=n):
        return addresses(IPV4_MAPPED + rng.integers(11 << 24, 100 << 24, count))

    def among(hosts):
        return hosts[rng.integers(len(hosts), size=n)]

    def syn(sources):
        return Side(sources, ports, 1, 60, SYN)

    def reflectors(port):
        packets = rng.integers(20, 120, n)
        return Side(outsiders(), port, packets, packets * 900)

    def host(role):
        return (text(role),)

    ports, campus = rng.integers(1025, 65000, n), addresses(CAMPUS + rng.integers(0, 1024, n))
    own = [insiders[i : i + 1] for i in range(12)]
    foe = [outsiders(1) for _ in range(6)]
    infected, subnet = insiders[12:20], addresses(CAMPUS + 256 + rng.integers(1, 255, n))
    return {
        "SYN flood": (("syn_flood",), host(own[0]), TCP, 0, syn(outsiders()), Side(own[0], 443)),
        "amplification": (("amplification",), host(own[1]), UDP, 2, reflectors(123), Side(own[1], ports)),
        "carpet bombing": (
            ("carpet_bombing",),
            ("147.32.85.0/24", "udp/389"),
            UDP,
            2,
            reflectors(389),
            Side(subnet, ports),
        ),
        "host scan": (("host_scan",), (text(foe[0]), "tcp/1433"), TCP, 0, syn(foe[0]), Side(campus, 1433)),
        "port scan": (
            ("port_scan",),
            host(foe[1]) + host(own[2]),
            TCP,
            0,
            syn(foe[1]),
            Side(own[2], rng.integers(1, 10000, n), 1, 60, RST | ACK),
        ),
        "worm": (
            ("worm",),
            ("tcp/2323", *(text(h[None]) for h in infected)),
            TCP,
            0,
            syn(among(infected)),
            Side(outsiders(), 2323),
        ),
        "brute force": (
            ("brute_force",),
            host(foe[2]) + host(own[3]),
            TCP,
            2.5,
            Side(foe[2], ports, 13, 1800, COMPLETE),
            Side(own[3], 22, 13, 2600, COMPLETE),
        ),
        "exfiltration": (
            ("exfiltration",),
            host(own[4]) + host(foe[3]),
            TCP,
            3,
            Side(own[4], ports, 170, 240_000, COMPLETE),
            Side(foe[3], 443, 80, 5000, COMPLETE),
        ),
        "HTTP flood": (
            ("flood",),
            host(own[5]),
            TCP,
            0.3,
            Side(among(outsiders(30)), ports, 6, 700, COMPLETE),
            Side(own[5], 80, 6, 5300, COMPLETE),
        ),
        "UDP flood": (("flood",), host(own[6]), UDP, 1, Side(outsiders(), ports, 50, 60_000), Side(own[6], 27500)),
        "ping sweep": (("host_scan",), host(foe[4]), ICMP, 0, Side(foe[4], 0, 1, 74), Side(campus, 0)),
        "DNS tunnel": (
            ("exfiltration", "flood"),
            host(own[7]) + host(foe[5]),
            UDP,
            0.1,
            Side(own[7], ports, 1, 290),
            Side(foe[5], 53, 1, 130),
        ),
    }


def lay_attacks(capture, per_minute, seed):
    """The capture with twelve attacks in random order, and their truth."""
    rng = np.random.default_rng(seed)
    senders = Counter(capture.src[capture.src[:, 1] >> np.uint64(10) == CAMPUS >> 10, 1].tolist())
    quiet = sorted(host for host, flows in senders.items() if 40 <= flows <= 7000 and host != pack_address(SPAM_BOT)[1])
    n = round(per_minute * LENGTH / MINUTE)
    attacks = list(_attacks(n, rng, addresses(rng.permutation(quiet))).items())
    batches, truth = [capture], []
    for slot, index in enumerate(rng.permutation(len(attacks))):
        name, (kinds, subjects, proto, duration, client, server) = attacks[index]
        start = FIRST_ATTACK + slot * SPACING + int(rng.integers(60)) * SECOND
        batches.append(converse(start + rng.integers(LENGTH, size=n), duration, proto, client, server))
        truth.append(Truth(name, start, kinds, subjects))
    records = Records.concatenate(batches)
    return records.take(np.argsort(records.end, kind="stable")), truth


def one_way_without_flags(records, _seed):
    return replace(records, role=np.full_like(records.role, ROLE_UNKNOWN), flags=np.zeros_like(records.flags))


def sampled_one_in_ten(records, seed):
    """As a router would export them: one-way, without the flows of which no packet was drawn, and scaled back up."""
    drawn = np.random.default_rng(seed).binomial(records.packets, 0.1)
    size = (10 * drawn * (records.bytes / np.maximum(records.packets, 1))).astype(np.int64)
    return replace(records, packets=10 * drawn, bytes=size, role=np.full_like(records.role, ROLE_UNKNOWN)).take(
        drawn > 0
    )
