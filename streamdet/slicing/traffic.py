"""Builds and merges summaries of flows and packets. Below the caps, a merge is exact in any order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamdet.arrays import U8, U16, U64, Ints, Mask
from streamdet.config import SlicingConfig
from streamdet.ingest.records import Records
from streamdet.jit import jit
from streamdet.slicing.cells import cells_of, merge_cells, record_cell_ids
from streamdet.slicing.hashing import locate, mix
from streamdet.slicing.keys import CLASSES, classify
from streamdet.slicing.sampling import thin
from streamdet.slicing.shapes import count_shapes, merge_shapes, shape_key
from streamdet.slicing.summary import HISTOGRAMS, Sample, Shapes, TrafficSummary

_BUCKETS = 1024


def summarise(stream: str, start: int, records: Records, volume: Ints, config: SlicingConfig) -> TrafficSummary:
    """`volume` has the flows, packets and bytes of each record that fall in the slice beginning at `start`."""
    r, length = records, config.traffic_slice
    ends_here = r.end < start + length
    classes, ports, shapes = _classify(
        r.proto, r.src_port, r.dst_port, r.flags, r.role, r.packets, r.bytes, r.end - r.start
    )
    fingerprints = _fingerprints(r.start, r.end, r.src, r.dst, r.src_port, r.dst_port, r.role, r.bytes, shapes, volume)
    totals, histograms, senders = _count(r.src, r.dst, r.src_port, r.dst_port, classes, volume, ends_here)

    sample = Sample(records, volume, classes, ports, shapes, np.ones(len(r)), fingerprints)
    cells, cell_rows = cells_of(sample, ends_here, config.max_entities)
    if len(r) > config.max_examples:
        sample = thin(sample, cells, cell_rows, config.max_examples)
    else:
        sample = sample.take(np.argsort(fingerprints))
    counted = count_shapes(Shapes(shapes, ends_here * r.flows, senders, records, fingerprints))
    return TrafficSummary(stream, start, length, totals, histograms, cells, counted, sample)


def empty_summary(stream: str, start: int, config: SlicingConfig) -> TrafficSummary:
    return summarise(stream, start, Records.zeros(0), np.zeros((0, 3), np.int64), config)


def merge_traffic(parts: Sequence[TrafficSummary], config: SlicingConfig) -> TrafficSummary:
    if len(parts) == 1:
        return parts[0]
    cells = merge_cells([part.cells for part in parts], config.max_entities)
    sample = Sample.concatenate([part.sample for part in parts])
    if len(sample.chance) > config.max_examples:
        cell_rows = locate(cells.id, record_cell_ids(sample).ravel()).reshape(-1, 3)
        sample = thin(sample, cells, cell_rows, config.max_examples)
    else:
        sample = sample.take(np.argsort(sample.fingerprint))
    return replace(
        parts[0],
        totals=np.sum([part.totals for part in parts], axis=0),
        histograms=np.sum([part.histograms for part in parts], axis=0),
        cells=cells,
        shapes=merge_shapes([part.shapes for part in parts]),
        sample=sample,
    )


@jit
def _classify(
    proto: U8, src_port: U16, dst_port: U16, flags: U8, role: U8, packets: Ints, size: Ints, duration: Ints
) -> tuple[U8, U16, U64]:
    classes, ports, shapes = np.empty_like(proto), np.empty_like(src_port), np.empty(len(proto), np.uint64)
    for i in range(len(proto)):
        kind, port = classify(proto[i], src_port[i], dst_port[i], flags[i], role[i], packets[i], size[i])
        classes[i], ports[i] = kind, port
        shapes[i] = shape_key(proto[i], int(port), kind, flags[i], packets[i], size[i], duration[i])
    return classes, ports, shapes


@jit
def _fingerprints(
    start: Ints,
    end: Ints,
    src: U64,
    dst: U64,
    src_port: U16,
    dst_port: U16,
    role: U8,
    size: Ints,
    shape: U64,
    volume: Ints,
) -> U64:
    hashes = np.empty(len(start), np.uint64)
    for i in range(len(start)):
        ports = np.uint64(np.int64(src_port[i]) << 24 | np.int64(dst_port[i]) << 8 | role[i])
        hosts = mix(mix(src[i, 0], src[i, 1]) + ports, mix(dst[i, 0], dst[i, 1]))
        times = mix(np.uint64(start[i] * 31 + size[i]), np.uint64(end[i] << 1))
        hashes[i] = mix(hosts + shape[i], times + np.uint64(volume[i, 0] << 32 ^ volume[i, 1]))
    return hashes


@jit
def _count(
    src: U64, dst: U64, src_port: U16, dst_port: U16, classes: U8, volume: Ints, ends_here: Mask
) -> tuple[Ints, Ints, U64]:
    totals, histograms = np.zeros((len(CLASSES), 3), np.int64), np.zeros((len(HISTOGRAMS), _BUCKETS), np.int64)
    senders = np.empty(len(classes), np.uint64)
    zero, buckets = np.uint64(0), np.uint64(_BUCKETS)
    for i in range(len(classes)):
        for measure in range(3):
            totals[classes[i], measure] += volume[i, measure]
        sender = mix(src[i, 0], src[i, 1])
        senders[i] = np.uint64(1) << (sender >> np.uint64(58))
        if ends_here[i]:
            histograms[0, sender % buckets] += 1
            histograms[1, mix(dst[i, 0], dst[i, 1]) % buckets] += 1
            histograms[2, mix(zero, np.uint64(src_port[i])) % buckets] += 1
            histograms[3, mix(zero, np.uint64(dst_port[i])) % buckets] += 1
    return totals, histograms, senders
