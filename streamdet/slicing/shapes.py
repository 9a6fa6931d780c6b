"""Records quantised to shapes, so that every record is scored at a cost that follows the number of shapes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamdet.arrays import U64, Floats, Ints, Mask
from streamdet.ingest.records import Records
from streamdet.jit import jit, jit_inline
from streamdet.network import SYN, flag_names, protocol_name, service_name
from streamdet.slicing.hashing import group
from streamdet.slicing.keys import FROM_SERVICE, WELL_KNOWN
from streamdet.slicing.summary import Shapes

MAX_SHAPES = 16_384
# Ports that are not well known share one of two classes, which stand in the port field.
REGISTERED_PORTS, DYNAMIC_PORTS = 1024, 49152


@dataclass
class ShapeFields:
    proto: Ints
    port: Ints  # a well-known service port, REGISTERED_PORTS, DYNAMIC_PORTS, or 0 for none
    from_service: Mask
    traffic_class: Ints
    flags: Ints
    packet_size: Floats  # bytes; this and the next two are the middle of the shape's bucket
    packets: Floats
    duration: Floats  # seconds


@jit_inline
def _log2(value: float, steps: int) -> int:
    """1 + floor(2**steps * log2(value)), with the logarithm taken as linear within each octave; 0 below 1."""
    return 0 if value < 1 else int(np.float64(value).view(np.int64) >> (52 - steps)) - (1023 << steps) + 1


@jit_inline
def shape_key(
    proto: int, port: int, traffic_class: int, flags: int, packets: int, size: int, duration: int
) -> np.uint64:
    if port and not WELL_KNOWN[port]:
        port = REGISTERED_PORTS if port < DYNAMIC_PORTS else DYNAMIC_PORTS
    size_bucket = min(_log2(size / max(packets, 1), 1), 63)
    duration_bucket = min((_log2(duration / 1e7, 0) + 1) // 2, 15)
    named = proto << 48 | port << 32 | traffic_class << 28 | (flags & 63) << 20
    return np.uint64(named | size_bucket << 12 | min(_log2(packets, 0), 63) << 4 | duration_bucket)


def unpack_shapes(keys: U64) -> ShapeFields:
    bits = keys.astype(np.int64)
    classes, size, packets, duration = bits >> 28 & 15, (bits >> 12 & 63) - 1, (bits >> 4 & 63) - 1, bits & 15
    return ShapeFields(
        proto=bits >> 48,
        port=bits >> 32 & 0xFFFF,
        from_service=FROM_SERVICE[classes],
        traffic_class=classes,
        flags=bits >> 20 & 63,
        packet_size=np.where(size < 0, 0, 2.0 ** (size >> 1) * (1.25 + 0.5 * (size & 1))),
        packets=np.where(packets < 0, 0, 1.5 * 2.0**packets - 0.5),
        duration=np.where(duration == 0, 0, 0.005 * 4.0**duration),
    )


def describe_shape(key: int) -> str:
    """For instance `tcp/445, SYN only, about 56 bytes`."""
    shape = unpack_shapes(np.array([key], np.uint64))
    proto, port, flags = int(shape.proto[0]), int(shape.port[0]), int(shape.flags[0])
    high_port = port in (REGISTERED_PORTS, DYNAMIC_PORTS)
    service = f"{protocol_name(proto)} high ports" if high_port else service_name(proto, port)
    words = [f"from {service}" if shape.from_service[0] else service]
    if flags:
        words.append("SYN only" if flags == SYN else flag_names(flags))
    if shape.packet_size[0]:
        several = f"{shape.packets[0]:,.0f} packets of " if shape.packets[0] > 1 else ""
        words.append(f"about {several}{shape.packet_size[0]:,.0f} bytes")
    return ", ".join(words)


def count_shapes(rows: Shapes) -> Shapes:
    """Add up the rows of equal shape. Those with a count of 0 are left out."""
    member, first = group(rows.key)
    count, senders, example = _add_up(member, len(first), rows.count, rows.senders, rows.fingerprint)
    kept = np.flatnonzero(count)
    if len(kept) > MAX_SHAPES:
        kept = kept[np.lexsort((rows.fingerprint[example[kept]], -count[kept]))[:MAX_SHAPES]]
    kept = kept[np.argsort(rows.key[first[kept]])]
    example = example[kept]
    return Shapes(rows.key[example], count[kept], senders[kept], rows.example.take(example), rows.fingerprint[example])


def merge_shapes(parts: Sequence[Shapes]) -> Shapes:
    return count_shapes(
        Shapes(
            np.concatenate([part.key for part in parts]),
            np.concatenate([part.count for part in parts]),
            np.concatenate([part.senders for part in parts]),
            Records.concatenate([part.example for part in parts]),
            np.concatenate([part.fingerprint for part in parts]),
        )
    )


@jit
def _add_up(member: Ints, shapes: int, counts: Ints, senders: U64, fingerprint: U64) -> tuple[Ints, U64, Ints]:
    count, all_senders = np.zeros(shapes, np.int64), np.zeros(shapes, np.uint64)
    example, lowest = np.zeros(shapes, np.int64), np.zeros(shapes, np.uint64)
    for row, shape in enumerate(member):
        if counts[row]:
            if count[shape] == 0 or fingerprint[row] < lowest[shape]:
                example[shape], lowest[shape] = row, fingerprint[row]
            count[shape] += counts[row]
            all_senders[shape] |= senders[row]
    return count, all_senders, example
