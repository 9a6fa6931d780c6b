"""The counters and flags of each direction, and the split of a two-way record into two rows."""

from dataclasses import dataclass

import numpy as np

from streamdet.arrays import U8, Ints, Mask
from streamdet.ingest.codes import MISSING, NEGATIVE
from streamdet.ingest.fields.columns import Columns
from streamdet.ingest.fields.sieve import Sieve
from streamdet.ingest.limits import MAX_BYTES, MAX_PACKETS
from streamdet.ingest.records import ROLE_REPLY, ROLE_REQUEST, ROLE_UNANSWERED, Records

_SMALLEST_FRAME, _LARGEST_FRAME = 54, 1514


@dataclass
class Replies:
    stated: Mask  # the record is two-way, even if nothing came back
    packets: Ints
    bytes: Ints
    flags: U8


def read_sides(columns: Columns, sieve: Sieve, tcp: Mask, two_way: bool) -> tuple[Ints, Ints, U8, Replies | None]:
    """The packets, bytes and flags of the opening side, and the answering side if the source has one.

    Unless the format is `two_way`, reply counters of zero are a filler and do not mean that nobody answered.
    """
    for unit, limit in (("packets", MAX_PACKETS), ("bytes", MAX_BYTES)):
        for key in (unit, f"reply_{unit}", f"total_{unit}"):
            if key in columns.numbers:
                sieve.check(key, columns.first_of(key, default=0), limit)
    both = columns.first_of("both_flags", "fallback_flags", default=0)
    flags = _flags(columns, sieve, "tcp_flags", both, tcp)
    packets = columns.first_of("packets", "total_packets", default=1)
    size = columns.first_of("bytes", "total_bytes", default=0)
    if not columns.numbers.keys() & {"reply_packets", "reply_bytes", "total_bytes"}:
        return packets, size, flags, None

    reply_bytes = _reply(columns, sieve, "bytes", size)
    if "total_packets" in columns.numbers and not columns.numbers.keys() & {"packets", "reply_packets"}:
        packets = _estimate_packets(packets, size, reply_bytes)
    reply_packets = _reply(columns, sieve, "packets", packets)
    stated = columns.first_of("reply_packets", "reply_bytes", "total_bytes") != MISSING
    stated &= columns.first_of("packets", "bytes") != MISSING
    if not two_way:
        stated &= (reply_packets > 0) | (reply_bytes > 0)
    reply_flags = _flags(columns, sieve, "reply_flags", both >> 8, tcp)
    return packets, size, flags, Replies(stated, reply_packets, reply_bytes, reply_flags)


def _flags(columns: Columns, sieve: Sieve, key: str, otherwise: Ints, tcp: Mask) -> U8:
    flags = columns.first_of(key, default=otherwise) * tcp
    sieve.check(key, flags)
    return flags.astype(np.uint8)


def _reply(columns: Columns, sieve: Sieve, unit: str, sent: Ints) -> Ints:
    """As stated, or else the total less what was sent."""
    answered = columns.first_of(f"reply_{unit}", default=columns.first_of(f"total_{unit}", default=sent) - sent)
    sieve.skip(f"reply_{unit}", NEGATIVE, answered < 0)
    return answered


def _estimate_packets(total: Ints, sent_bytes: Ints, reply_bytes: Ints) -> Ints:
    """How many of `total` were sent: half, as far as the bytes of each side allow."""
    fewest = np.maximum(-(-sent_bytes // _LARGEST_FRAME), total - reply_bytes // _SMALLEST_FRAME)
    most = np.minimum(sent_bytes // _SMALLEST_FRAME, total + reply_bytes // -_LARGEST_FRAME)
    sent = np.clip(np.clip((total + 1) // 2, fewest, most), 1, np.maximum(total - 1, 1))
    return np.where(reply_bytes == 0, total, np.where(sent_bytes == 0, 0, np.minimum(sent, total)))


def with_replies(records: Records, replies: Replies | None, rows: Ints) -> tuple[Records, Ints]:
    """The given rows, each followed by its reply if it got one; and the row that each came from."""
    if replies is None:
        return records if len(rows) == len(records) else records.take(rows), rows
    answered = (replies.packets[rows] > 0) | (replies.bytes[rows] > 0)
    opened = ~answered | (records.packets[rows] > 0) | (records.bytes[rows] > 0)
    chosen = np.flatnonzero(np.column_stack((opened, answered)))
    origins, backward = rows[chosen >> 1], np.flatnonzero(chosen & 1)
    sides = records.take(origins)
    roles = np.where(answered[chosen >> 1], np.uint8(ROLE_REQUEST), np.uint8(ROLE_UNANSWERED))
    sides.role = np.where(replies.stated[origins], roles, sides.role)
    sides.role[backward] = ROLE_REPLY
    asked = origins[backward]
    for target, source in (
        (sides.src.view("V16"), records.dst.view("V16")),  # an address as one item, which numpy moves much faster
        (sides.dst.view("V16"), records.src.view("V16")),
        (sides.src_port, records.dst_port),
        (sides.dst_port, records.src_port),
        (sides.flags, replies.flags),
        (sides.packets, replies.packets),
        (sides.bytes, replies.bytes),
    ):
        target.ravel()[backward] = source.ravel()[asked]
    return sides, origins
