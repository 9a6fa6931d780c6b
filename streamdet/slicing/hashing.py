"""Hashes that are the same in every process and release, and grouping by them."""

import secrets

import numpy as np

from streamdet.arrays import U8, U64, Floats, Ints
from streamdet.jit import jit, jit_inline

REGISTERS = 32
# Changes no result, and keeps anybody from choosing addresses that pile up in one place of a table.
_SCATTER = np.uint64(secrets.randbits(64))
_POWERS_OF_A_HALF = 0.5 ** np.arange(256.0)
_BY_EMPTY_REGISTERS = REGISTERS * np.log(REGISTERS / np.arange(REGISTERS + 1).clip(1))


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
    first_rows, last = np.full(1 << bits, -1, np.int32), np.uint64((1 << bits) - 1)
    # Each row guesses that whoever is first in its slot has its key. These loops have no branch that depends on
    # memory, so the processor overlaps their cache misses; only the wrong guesses are then probed for one by one.
    slots = np.empty(len(keys), np.uint32)
    for row in range(len(keys) - 1, -1, -1):
        slots[row] = slot = mix(scatter, keys[row]) >> np.uint64(64 - bits)
        first_rows[slot] = row
    groups, wrong, count = np.empty(len(keys), np.int64), np.empty(len(keys), np.uint32), np.uint64(0)
    for row in range(len(keys)):
        groups[row] = first_rows[slots[row]]
    for row in range(len(keys)):
        wrong[count] = row
        count += np.uint64(keys[np.uint64(groups[row])] != keys[row])
    for misplaced in wrong[:count]:
        slot = (slots[misplaced] + np.uint64(1)) & last
        while first_rows[slot] >= 0 and keys[first_rows[slot]] != keys[misplaced]:
            slot = (slot + np.uint64(1)) & last
        if first_rows[slot] < 0:
            first_rows[slot] = misplaced
        groups[misplaced] = first_rows[slot]
    first, numbers, count = np.empty(len(keys), np.int64), slots, np.uint64(0)
    for row in range(len(keys)):
        first[count], numbers[row] = row, count
        count += np.uint64(groups[row] == row)
    for row in range(len(keys)):
        groups[row] = numbers[np.uint64(groups[row])]
    return groups, first[:count]


def locate(known: U64, wanted: U64) -> Ints:
    """The index in `known`, which has no repeats, of each of `wanted`; -1 where absent."""
    found = group(np.concatenate([known, wanted]))[0][len(known) :]
    return np.where(found < len(known), found, -1)


@jit_inline
def register_of(hashed: np.uint64, counts: bool) -> tuple[np.int64, int]:
    """Where a value goes in a HyperLogLog sketch, and what it raises that register to: 0 unless it `counts`."""
    rest = np.int64(hashed >> np.uint64(8)) | 1 << 30
    exponent = np.float64(rest & -rest).view(np.int64) >> 52  # branch-free count of the trailing zeros
    return np.int64(hashed & np.uint64(REGISTERS - 1)), int(exponent - 1022) * counts


@jit
def count_distinct(sketches: U8) -> Floats:
    """Estimate each sketch of an (n, 2, REGISTERS) array, to about 18%; closer below 30."""
    counts = np.empty(sketches.shape[:2])
    for row in range(len(sketches)):
        for which in range(2):
            empty = 0
            for register in range(REGISTERS):
                empty += sketches[row, which, register] == 0
            counts[row, which] = _BY_EMPTY_REGISTERS[empty]
            if empty * 2.5 < 0.697 * REGISTERS:  # or else the harmonic mean is sure to be too low to be used
                total = 0.0
                for register in range(REGISTERS):
                    total += _POWERS_OF_A_HALF[sketches[row, which, register]]
                if not empty or total * 2.5 < 0.697 * REGISTERS:
                    counts[row, which] = 0.697 * REGISTERS**2 / total
    return counts
