"""Thins a slice's records so that every busy entity keeps some with which to explain an alert."""

import numpy as np

from streamdet.arrays import U64, Floats, Ints
from streamdet.jit import jit
from streamdet.slicing import keys
from streamdet.slicing.cells import weights
from streamdet.slicing.hashing import mix
from streamdet.slicing.summary import Cells, Sample

_BUSY = 32.0  # flows; lighter cells are unlikely to alert

# Attacks favour the classes that ordinary traffic does not.
_INTEREST = np.ones(len(keys.CLASSES))
_INTEREST[[keys.TCP_PROBE, keys.UDP_UNANSWERED, keys.UDP_REFLECTED, keys.ANY_ICMP, keys.TCP_LOGIN, keys.TCP_UPLOAD]] = 4
_INTEREST[[keys.TCP_REPLY, keys.UDP_REPLY]] = 0.5


def thin(sample: Sample, cells: Cells, cell_rows: Ints, cap: int) -> Sample:
    """Priority sampling down to `cap` records, each weighted by its share of its cells' claims."""
    weight = np.maximum(weights(cells.volume), 1e-3)
    claim = np.where(weight < _BUSY, (weight / _BUSY) ** 2, np.sqrt(weight / _BUSY))
    claim_per_flow = np.append(claim / weight, 0.0)  # row -1 is a lost cell
    stands_for = _INTEREST[sample.traffic_class] * (weights(sample.volume) + 0.01) / sample.chance
    worth, priority = _priorities(claim_per_flow, cell_rows, stands_for, sample.fingerprint)
    order = np.argpartition(priority, cap)
    kept = in_order(sample.fingerprint, order[:cap])
    thinned = sample.take(kept)
    thinned.chance *= np.minimum(1, priority[order[cap]] * worth[kept])
    return thinned


def in_order(fingerprints: U64, rows: Ints) -> Ints:
    return rows[np.argsort(fingerprints[rows])]


@jit
def _priorities(claim_per_flow: Floats, cell_rows: Ints, stands_for: Floats, fingerprint: U64) -> tuple[Floats, Floats]:
    worth, priority = np.empty(len(stands_for)), np.empty(len(stands_for))
    for i in range(len(stands_for)):
        claim = max(claim_per_flow[cell_rows[i, 0]], claim_per_flow[cell_rows[i, 1]], claim_per_flow[cell_rows[i, 2]])
        worth[i] = max(claim, 1e-4) * stands_for[i]
        # The position is mixed in so that identical records, and repeated thinning, draw independently.
        draw = mix(fingerprint[i], np.uint64(i * len(stands_for))) >> np.uint64(11)
        priority[i] = (draw + 1.0) / 2.0**53 / worth[i]
    return worth, priority
