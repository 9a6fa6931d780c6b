"""Shapes as weighted points in a space whose axes never change."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from streamdet.alerts.describe import rates
from streamdet.arrays import U64, Floats, Ints, Mask
from streamdet.jit import jit
from streamdet.slicing.hashing import mix
from streamdet.slicing.keys import CLASSES, TCP_REPLY, UDP_REPLY
from streamdet.slicing.shapes import ShapeFields, unpack_shapes

# Every service has a fixed unit vector of signs, nearly orthogonal to the others. Unlike one-hot columns these
# never run out, so a port seen for the first time has a direction of its own.
_SERVICE_AXES, _FLAG_AXES, _CLASS_AXES = 40, 6, len(CLASSES)
_SERVICE_STEP = _SERVICE_AXES**-0.5
_CLASS_LENGTH, _FLAG_LENGTH = 0.7, 0.5
_OCTAVE_LENGTHS = np.array([1 / 4, 1 / 8, 1 / 12])  # of packet size, packets and duration
_SENDER_SHARE = 0.01  # of a slice's breadth: the most that one sender adds to one shape
_SOLE_SENDER_SHARE = 0.005  # and to all the shapes that no one else sends
_REPLY_WEIGHT = 0.1  # replies mirror their requests, and one busy client draws them from many senders
_CLASS_WEIGHTS = np.where(np.isin(np.arange(len(CLASSES)), [TCP_REPLY, UDP_REPLY]), _REPLY_WEIGHT, 1.0)
_NEIGHBOUR_STEPS = (np.array(list(product((-1, 0, 1), repeat=3))) @ [1 << 12, 1 << 4, 1]).astype(np.uint64)


@dataclass(eq=False)
class Census:
    """How much there was of each shape."""

    key: U64  # ascending
    count: Floats
    weight: Floats  # in a fit

    def take(self, rows: Ints | Mask) -> "Census":
        return Census(self.key[rows], self.count[rows], self.weight[rows])

    def rates(self, length: int) -> dict[str, float]:
        """Roughly: a shape has only the middle of its buckets."""
        shapes = unpack_shapes(self.key)
        packets = self.count * shapes.packets
        return rates(self.count.sum(), packets.sum(), float(packets @ shapes.packet_size), length)

    @staticmethod
    def total(parts: Sequence["Census"]) -> "Census":
        keys, member = np.unique(np.concatenate([part.key for part in parts]), return_inverse=True)
        count = np.bincount(member, np.concatenate([part.count for part in parts]), len(keys))
        weight = np.bincount(member, np.concatenate([part.weight for part in parts]), len(keys))
        return Census(keys, np.asarray(count, np.float64), np.asarray(weight, np.float64))


@jit
def look_up(keys: U64, values: Floats, wanted: U64) -> Floats:
    """The value of each wanted key among the ascending `keys`, or 0."""
    found = np.zeros(len(wanted))
    for i, place in enumerate(np.searchsorted(keys, wanted)):
        if place < len(keys) and keys[place] == wanted[i]:
            found[i] = values[place]
    return found


def neighbours(keys: U64) -> U64:
    """For each shape, a row with itself and those that differ by at most one bucket in each measure."""
    return np.asarray(keys[:, None] + _NEIGHBOUR_STEPS)


def services(shapes: ShapeFields) -> Ints:
    return shapes.proto << 16 | shapes.port


def octaves(shapes: ShapeFields) -> Floats:
    """Packet size, packets and duration, on a scale of doublings."""
    return np.log2(np.column_stack([shapes.packet_size + 1, shapes.packets + 1, 10 * shapes.duration + 1]))


def embed(keys: U64) -> Floats:
    shapes = unpack_shapes(keys)
    return _embed(services(shapes), shapes.traffic_class, shapes.flags, octaves(shapes) * _OCTAVE_LENGTHS)


@jit
def _embed(service: Ints, traffic_class: Ints, flags: Ints, measures: Floats) -> Floats:
    classes_at = _SERVICE_AXES + _FLAG_AXES
    points = np.zeros((len(service), classes_at + _CLASS_AXES + measures.shape[1]))
    for i in range(len(service)):
        signs = np.int64(mix(np.uint64(0), np.uint64(service[i])) >> np.uint64(1))
        for axis in range(_SERVICE_AXES):
            points[i, axis] = (2 * (signs >> axis & 1) - 1) * _SERVICE_STEP
        for bit in range(_FLAG_AXES):
            points[i, _SERVICE_AXES + bit] = (flags[i] >> bit & 1) * _FLAG_LENGTH
        points[i, classes_at + traffic_class[i]] = _CLASS_LENGTH
        for measure in range(measures.shape[1]):
            points[i, classes_at + _CLASS_AXES + measure] = measures[i, measure]
    return points


def fit_weights(keys: U64, count: Floats, senders: U64) -> Floats:
    """Counts, capped for each sender, so that many hosts doing one thing outweigh one host doing much."""
    hosts = np.bitwise_count(senders)
    breadth = np.sqrt(count * hosts).sum()  # a size of the slice that no single host can inflate much
    weight = np.minimum(count, hosts * (_SENDER_SHARE * breadth))
    sole = np.flatnonzero(hosts == 1)
    sender = np.bitwise_count(senders[sole] - np.uint64(1))
    load = np.bincount(sender, weight[sole], 64)
    weight[sole] *= np.minimum(1, _SOLE_SENDER_SHARE * breadth / np.maximum(load, 1e-9))[sender]
    return np.asarray(weight * _CLASS_WEIGHTS[unpack_shapes(keys).traffic_class])
