"""Divides flows among the slices they lasted through."""

from collections.abc import Iterator

import numpy as np

from streamdet.arrays import U8, Ints
from streamdet.ingest.records import ROLE_PACKET, Records
from streamdet.jit import jit, jit_inline
from streamdet.network import SYN, TCP, UDP

_MAX_SHARES = 1 << 20  # held at once


def spread(records: Records, length: int, reach: int) -> Iterator[tuple[int, Records, Ints]]:
    """Yield each slice's start, its records, and their flows, packets and bytes in it. A slice may come twice.

    A flow is counted where it ends. Its packets and bytes are spread evenly, at most `reach` back from its end.
    """
    flows = _flows(records.flows, records.role, records.proto, records.flags)
    done = 0
    while done < len(records):
        done, rows, slices, volume = _shares(
            records.start, records.end, flows, records.packets, records.bytes, length, reach, done
        )
        offsets = slices - slices.min()
        order = np.argsort(offsets.astype(np.uint16) if offsets.max() < 1 << 16 else offsets, kind="stable")
        for shares in np.split(order, np.flatnonzero(np.diff(slices[order])) + 1):
            yield int(slices[shares[0]]) * length, records.take(rows[shares]), volume.take(shares, axis=0)


@jit
def share_out_of_reach(start: Ints, end: Ints, totals: Ints, reach: int) -> int:
    """How much of `totals` belongs further back than `spread` goes."""
    share = 0
    for i in range(len(start)):
        if start[i] < end[i] - reach:
            share += _share_before(end[i] - reach, start[i], end[i], totals[i])
    return share


@jit
def _flows(flows: Ints, role: U8, proto: U8, flags: U8) -> Ints:
    """A TCP packet opens a flow if it is a SYN. A UDP packet cannot tell, so it is only ever a packet."""
    counted = flows.copy()
    for i in range(len(flows)):
        if role[i] == ROLE_PACKET and (proto[i] == UDP or (proto[i] == TCP and flags[i] and not flags[i] & SYN)):
            counted[i] = 0
    return counted


@jit_inline
def _share_before(time: int, start: int, end: int, total: int) -> int:
    return 0 if time <= start else min(total, int(total * ((time - start) / (end - start)) + 0.5))


@jit
def _shares(
    start: Ints, end: Ints, flows: Ints, packets: Ints, size: Ints, length: int, reach: int, row: int
) -> tuple[int, Ints, Ints, Ints]:
    longest = reach // length + 2
    room = min(_MAX_SHARES, (len(start) - row) * longest) + longest
    rows, slices, volume = np.empty(room, np.int64), np.empty(room, np.int64), np.empty((room, 3), np.int64)
    count = 0
    while row < len(start) and count + longest <= room:
        earliest = max(start[row], end[row] - reach)
        index, flows_left, packets_left, size_left = end[row] // length, flows[row], packets[row], size[row]
        last = index
        while True:
            edge = max(index * length, earliest)
            packets_before = _share_before(edge, start[row], end[row], packets[row])
            size_before = _share_before(edge, start[row], end[row], size[row])
            if index == last or size_left > size_before or packets_left > packets_before:
                rows[count], slices[count], volume[count, 0] = row, index, flows_left
                volume[count, 1], volume[count, 2] = packets_left - packets_before, size_left - size_before
                count += 1
            if edge == earliest:
                break
            index, flows_left, packets_left, size_left = index - 1, 0, packets_before, size_before
        row += 1
    return row, rows[:count], slices[:count], volume[:count]
