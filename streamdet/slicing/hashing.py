"""Hashes that are the same in every process and release, and grouping by them."""

import secrets

import numpy as np

from streamdet.arrays import U8, U64, Floats, Ints
from streamdet.jit import jit, jit_inline

REGISTERS = 32
# Changes no result, and keeps anybody from choosing addresses that pile up in one place of a table.
_SCATTER = np.uint64(secrets.randbits(64))
_POWERS_OF_A_HALF = 0.5 ** np.arange(256.0)


@jit_inline
def mix(state: np.uint64, value: np.uint64) -> np.uint64:
    """Fold `value` into `state`, with the constants of SplitMix64."""
    bits = (state + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + value
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@jit
def hash_pairs(first: U64, second: U64) -> U64:
    hashes = np.empty(len(first), np.uint64)
    for i in range(len(first)):
        hashes[i] = mix(first[i], second[i])
    return hashes


def group(keys: U64) -> tuple[Ints, Ints]:
    """Number equal keys alike, in order of appearance. Returns each row's group and each group's first row."""
    return _group(keys, _SCATTER)


@jit
def _group(keys: U64, scatter: np.uint64) -> tuple[Ints, Ints]:
    bits = 4
    while 1 << bits < len(keys) + len(keys) // 2:
        bits += 1
    slots = np.full(1 << bits, -1, np.int32)
    groups, first, seen = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64), np.empty_like(keys)
    count = 0
    for row, key in enumerate(keys):
        slot = np.int64(mix(scatter, key) >> np.uint64(64 - bits))
        while slots[slot] >= 0 and seen[slots[slot]] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], first[count], seen[count] = count, row, key
            count += 1
        groups[row] = slots[slot]
    return groups, first[:count]


def locate(known: U64, wanted: U64) -> Ints:
    """The index in `known`, which has no repeats, of each of `wanted`; -1 where absent."""
    found = group(np.concatenate([known, wanted]))[0][len(known) :]
    return np.where(found < len(known), found, -1)


@jit_inline
def register_of(hashed: np.uint64) -> tuple[np.int64, int]:
    """Where a value goes in a HyperLogLog sketch, and what it raises that register to."""
    rest = hashed >> np.uint64(8) | np.uint64(1 << 30)
    lowest_bit = rest & (~rest + np.uint64(1))
    exponent = np.float64(lowest_bit).view(np.int64) >> 52  # branch-free count of the trailing zeros
    return np.int64(hashed & np.uint64(REGISTERS - 1)), int(exponent - 1022)


@jit
def count_distinct(sketches: U8) -> Floats:
    """Estimate each sketch of an (n, 2, REGISTERS) array, to about 18%; closer below 30."""
    counts = np.empty(sketches.shape[:2])
    for row in range(len(sketches)):
        for which in range(2):
            total, empty = 0.0, 0
            for register in range(REGISTERS):
                total += _POWERS_OF_A_HALF[sketches[row, which, register]]
                empty += sketches[row, which, register] == 0
            estimate = 0.697 * REGISTERS**2 / total
            if empty and estimate <= 2.5 * REGISTERS:
                estimate = REGISTERS * np.log(REGISTERS / empty)
            counts[row, which] = estimate
    return counts
