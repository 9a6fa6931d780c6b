"""Counters and sketches per host, prefix and service port."""

from collections.abc import Sequence

import numpy as np

from streamdet.arrays import U8, U16, U64, Floats, Ints, Mask
from streamdet.jit import jit, jit_bare
from streamdet.slicing.hashing import REGISTERS, group, mix, register_of
from streamdet.slicing.keys import HOST, PORT, PREFIX, RECEIVES, SENDS, cell_id, prefix_of, tag
from streamdet.slicing.summary import Cells, Sample

# The two sketches of a cell count, for a host: peers, service ports; for a prefix: peers, its own hosts;
# for a port: destinations, sources.
PEERS, VARIETY = range(2)
_LOSING_MERGES = 4


def cells_of(sample: Sample, ends_here: Mask, cap: int) -> tuple[Cells, Ints]:
    """Count a complete sample. Also returns, for each record, the rows of its three cells (-1 if lost)."""
    records = sample.records
    columns = records.src, records.dst, records.proto, sample.service_port, sample.traffic_class
    ids = _record_cell_ids(*columns).ravel()
    member, first = group(ids)
    keys, prefix_keys, prefix_ids, hosts = _keys(first, *columns)
    volume = _sum_rows(member, len(first), sample.volume, 3)

    parent, first_host = group(prefix_ids)
    all_ids = np.concatenate([ids[first], prefix_ids[first_host]])
    volume = np.concatenate([volume, _sum_rows(parent, len(first_host), volume.take(hosts, axis=0), 1)])
    kept, row_of = _keep_heaviest(all_ids, volume, cap)
    prefix_row = np.full(len(first), -1)
    prefix_row[hosts] = row_of[len(first) + parent]

    rows, prefix_rows = (each.take(member).reshape(-1, 3) for each in (row_of, prefix_row))
    sketches = np.zeros((len(kept) + 1, 2, REGISTERS), np.uint8)  # the spare row, -1, takes the lost cells
    _sketch(sketches, rows, prefix_rows, records.src, records.dst, sample.service_port, ends_here)
    keys = np.concatenate([keys, prefix_keys.take(first_host, axis=0)])
    return Cells(all_ids[kept], keys.take(kept, axis=0), volume.take(kept, axis=0), sketches[:-1]), rows


def merge_cells(parts: Sequence[Cells], cap: int) -> Cells:
    ids = np.concatenate([part.id for part in parts])
    member, first = group(ids)
    volume = _sum_rows(member, len(first), np.concatenate([part.volume for part in parts]), 1)
    kept, row_of = _keep_heaviest(ids[first], volume, cap)
    keys, sketches = np.empty((len(kept), 3), np.uint64), np.zeros((len(kept), 2, REGISTERS), np.uint8)
    done = 0
    for part in parts:
        _merge_into(keys, sketches, row_of[member[done : done + len(part.id)]], part.key, part.sketches)
        done += len(part.id)
    return Cells(ids[first[kept]], keys, volume.take(kept, axis=0), sketches)


def most_lost(cells: Cells, cap: int) -> float:
    """About the most weight that any cell has lost to the cap, in this summary and those that it was merged from."""
    return _LOSING_MERGES * float(weights(cells.volume).min()) if len(cells.id) >= cap else 0.0


def record_cell_ids(sample: Sample) -> U64:
    """For each record, the ids of its sender's, receiver's and service port's cells."""
    records = sample.records
    return _record_cell_ids(records.src, records.dst, records.proto, sample.service_port, sample.traffic_class)


@jit
def prefix_cell_ids(addresses: U64, direction: int, classes: U8) -> U64:
    ids = np.empty(len(classes), np.uint64)
    for i in range(len(classes)):
        high, low = prefix_of(addresses[i, 0], addresses[i, 1])
        ids[i] = cell_id(high, low, tag(PREFIX, direction, classes[i]))
    return ids


@jit
def weights(volume: Ints) -> Floats:
    """One figure for how much each row matters, in flows: many packets or bytes count as much as many flows."""
    return volume[:, 0] + volume[:, 1] / 32 + volume[:, 2] / 65536


def _keep_heaviest(ids: U64, volume: Ints, cap: int) -> tuple[Ints, Ints]:
    """The rows that stay, ordered by id, and each row's place among them (-1 if lost)."""
    if len(ids) > cap:
        tie_break = (ids >> np.uint64(44)) * 2.0**-40
        kept = np.argpartition(weights(volume) + tie_break, -cap)[-cap:]
        kept = kept[np.argsort(ids[kept])]
    else:
        kept = np.argsort(ids)
    row_of = np.full(len(ids), -1)
    row_of[kept] = np.arange(len(kept))
    return kept, row_of


@jit
def _record_cell_ids(src: U64, dst: U64, proto: U8, service_port: U16, classes: U8) -> U64:
    ids = np.empty((len(proto), 3), np.uint64)
    for i in range(len(proto)):
        ids[i, 0] = cell_id(src[i, 0], src[i, 1], tag(HOST, SENDS, classes[i]))
        ids[i, 1] = cell_id(dst[i, 0], dst[i, 1], tag(HOST, RECEIVES, classes[i]))
        ids[i, 2] = cell_id(np.uint64(0), np.uint64(proto[i] << 16 | service_port[i]), tag(PORT, SENDS, classes[i]))
    return ids


@jit
def _keys(first: Ints, src: U64, dst: U64, proto: U8, service_port: U16, classes: U8) -> tuple[U64, U64, U64, Ints]:
    """Each cell's key; then, for the hosts among them, their prefix's key and id, and which cells they are."""
    keys, prefix_keys = np.empty((len(first), 3), np.uint64), np.empty((len(first), 3), np.uint64)
    prefix_ids, hosts = np.empty(len(first), np.uint64), np.empty(len(first), np.int64)
    count = 0
    for cell in range(len(first)):
        i, side = first[cell] // 3, first[cell] % 3
        if side == 2:
            keys[cell, 0], keys[cell, 1] = 0, proto[i] << 16 | service_port[i]
            keys[cell, 2] = tag(PORT, SENDS, classes[i])
            continue
        high, low = (src[i, 0], src[i, 1]) if side == SENDS else (dst[i, 0], dst[i, 1])
        keys[cell, 0], keys[cell, 1], keys[cell, 2] = high, low, tag(HOST, side, classes[i])
        high, low = prefix_of(high, low)
        prefix_tag = tag(PREFIX, side, classes[i])
        prefix_keys[count, 0], prefix_keys[count, 1], prefix_keys[count, 2] = high, low, prefix_tag
        prefix_ids[count], hosts[count] = cell_id(high, low, prefix_tag), cell
        count += 1
    return keys, prefix_keys[:count], prefix_ids[:count], hosts[:count]


@jit
def _sum_rows(member: Ints, groups: int, volume: Ints, members_per_row: int) -> Ints:
    total = np.zeros((groups, 3), np.int64)
    for row in range(len(volume)):
        for position in range(row * members_per_row, (row + 1) * members_per_row):
            for measure in range(3):
                total[member[position], measure] += volume[row, measure]
    return total


@jit
def _sketch(sketches: U8, rows: Ints, prefix_rows: Ints, src: U64, dst: U64, ports: U16, ends_here: Mask) -> None:
    senders, receivers, services = np.empty((3, len(rows), 2), np.uint8)  # a register, and what it is raised to
    for i in range(len(rows)):
        senders[i, 0], senders[i, 1] = register_of(mix(src[i, 0], src[i, 1]), ends_here[i])
        receivers[i, 0], receivers[i, 1] = register_of(mix(dst[i, 0], dst[i, 1]), ends_here[i])
        services[i, 0], services[i, 1] = register_of(mix(np.uint64(0), np.uint64(ports[i])), ends_here[i])
    _raise_registers(sketches, rows[:, 0], receivers, services)
    _raise_registers(sketches, rows[:, 1], senders, services)
    _raise_registers(sketches, rows[:, 2], receivers, senders)
    _raise_registers(sketches, prefix_rows[:, 0], receivers, senders)
    _raise_registers(sketches, prefix_rows[:, 1], senders, receivers)


@jit_bare
def _raise_registers(sketches: U8, rows: Ints, peers: U8, variety: U8) -> None:
    for i in range(len(rows)):
        row = rows[i]
        sketches[row, PEERS, peers[i, 0]] = max(sketches[row, PEERS, peers[i, 0]], peers[i, 1])
        sketches[row, VARIETY, variety[i, 0]] = max(sketches[row, VARIETY, variety[i, 0]], variety[i, 1])


@jit
def _merge_into(keys: U64, sketches: U8, rows: Ints, part_keys: U64, part_sketches: U8) -> None:
    ours, theirs = sketches.reshape(-1, 2 * REGISTERS), part_sketches.reshape(-1, 2 * REGISTERS)
    for i, row in enumerate(rows):
        if row >= 0:
            for word in range(3):
                keys[row, word] = part_keys[i, word]
            for register in range(2 * REGISTERS):
                ours[row, register] = max(ours[row, register], theirs[i, register])
