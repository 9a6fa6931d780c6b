"""Conversations, written down as a flow exporter would: one record for each side that sent anything."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from streamdet.arrays import U64, Ints
from streamdet.ingest.records import ROLE_REPLY, ROLE_REQUEST, ROLE_UNANSWERED, Records
from streamdet.network import ACK, FIN, PSH, SYN
from streamdet.times import MINUTE, SECOND

COMPLETE = SYN | ACK | PSH | FIN
ACTIVE_TIMEOUT = MINUTE  # exporters cut longer flows


class Side(NamedTuple):
    """One party to many conversations. A single value stands for all of them."""

    address: U64
    port: ArrayLike
    packets: ArrayLike = 0
    bytes: ArrayLike = 0
    flags: ArrayLike = 0


def converse(end: Ints, seconds: ArrayLike, proto: ArrayLike, opener: Side, answerer: Side) -> Records:
    answered = np.broadcast_to(np.asarray(answerer.packets) > 0, len(end))
    duration = np.minimum(np.asarray(seconds) * SECOND, ACTIVE_TIMEOUT).astype(np.int64)
    start = end - duration // 1000 * 1000  # whole microseconds, which every format can carry
    requests = _one_way(start, end, proto, opener, answerer)
    requests.role[:] = np.where(answered, ROLE_REQUEST, ROLE_UNANSWERED)
    replies = _one_way(start, end, proto, answerer, opener)
    replies.role[:] = ROLE_REPLY
    return Records.concatenate([requests, replies.take(answered)])


def ephemeral_ports(rng: Generator, n: int) -> Ints:
    return rng.integers(32_768, 61_000, n)


def _one_way(start: Ints, end: Ints, proto: ArrayLike, sender: Side, receiver: Side) -> Records:
    records = Records.zeros(len(end))
    records.start[:], records.end[:], records.proto[:], records.flows[:] = start, end, proto, 1
    records.src[:], records.src_port[:] = sender.address, sender.port
    records.dst[:], records.dst_port[:] = receiver.address, receiver.port
    records.packets[:], records.bytes[:], records.flags[:] = sender.packets, sender.bytes, sender.flags
    return records
