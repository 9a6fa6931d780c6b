"""A slice's sample, indexed so that one can ask who sent what to whom."""

from dataclasses import dataclass

import numpy as np

from streamdet.alerts.message import Subject
from streamdet.arrays import U64, Floats, Ints, Mask
from streamdet.network import service_name, unpack_address
from streamdet.slicing import keys
from streamdet.slicing.cells import prefix_cell_ids, record_cell_ids
from streamdet.slicing.hashing import group, hash_pairs, locate
from streamdet.slicing.summary import TrafficSummary

# The ways to divide records, and the cell that each record has for each.
SOURCE, DESTINATION, SERVICE, SOURCE_PREFIX, DESTINATION_PREFIX = range(5)


def facet_of(entity_type: int, direction: int) -> int:
    return (
        SERVICE if entity_type == keys.PORT else direction + (SOURCE_PREFIX if entity_type == keys.PREFIX else SOURCE)
    )


def subject_of(entity_type: int, high: int, low: int) -> Subject:
    if entity_type == keys.PORT:
        return Subject("port", service_name(int(low) >> 16, int(low) & 0xFFFF))
    if entity_type == keys.HOST:
        return Subject("host", str(unpack_address(high, low)))
    if unpack_address(high, low).version == 4:
        return Subject("prefix", f"{unpack_address(high, int(low) & ~0xFF)}/24")
    return Subject("prefix", f"{unpack_address(int(high) & ~0xFFFF, 0)}/48")


@dataclass
class Leader:
    """The value of a facet that carries the most of some records."""

    value: int
    share: float
    record: int  # one that has it


class IndexedTraffic:
    def __init__(self, summary: TrafficSummary, novelty: Floats) -> None:
        """`novelty` is the share of each cell's traffic that exceeds its habit."""
        self.sample = sample = summary.sample
        records, count = sample.records, len(sample.chance)
        self.cell_novelty = novelty
        self.classes = sample.traffic_class
        self.volume = sample.volume / sample.chance[:, None]
        # What to count when flows do: a UDP packet stands for itself.
        self.occurrences = np.maximum(sample.volume[:, 0], records.end < summary.start + summary.length) / sample.chance

        self.cell_ids = np.vstack(
            [
                record_cell_ids(sample).T,
                prefix_cell_ids(records.src, keys.SENDS, self.classes),
                prefix_cell_ids(records.dst, keys.RECEIVES, self.classes),
            ]
        )
        self.cells = locate(summary.cells.id, self.cell_ids.ravel()).reshape(5, count)
        # Traffic is habitual if it is so for either end; the other end may be a passing stranger.
        self.novelty = np.append(novelty, 1.0)[self.cells[:SERVICE]].min(axis=0) + 1e-3

        addresses = np.concatenate([records.src, records.dst])
        hosts = group(hash_pairs(addresses[:, 0].copy(), addresses[:, 1].copy()))[0].reshape(2, count)
        prefixes = group(prefix_cell_ids(addresses, keys.SENDS, np.zeros(2 * count, np.uint8)))[0].reshape(2, count)
        self.services = records.proto.astype(np.int64) << 16 | sample.service_port
        self.facets = np.vstack([hosts, group(self.services.astype(np.uint64))[0], prefixes])
        self.pairs = group((hosts.min(axis=0) * 2 * count + hosts.max(axis=0)).astype(np.uint64))[0]

    def leader(self, facet: int, rows: Ints, weights: Floats) -> Leader:
        totals = np.bincount(self.facets[facet, rows], weights[rows])
        value = int(totals.argmax())
        record = int(rows[np.argmax(self.facets[facet, rows] == value)])
        return Leader(value, float(totals[value] / max(totals.sum(), 1e-12)), record)

    def ranking(self, facet: int, rows: Ints, weights: Floats, most: int) -> list[Leader]:
        values, first, member = np.unique(self.facets[facet, rows], return_index=True, return_inverse=True)
        totals = np.bincount(member, weights[rows])
        order = np.argsort(-totals, kind="stable")[:most]
        return [Leader(int(values[i]), float(totals[i] / max(totals.sum(), 1e-12)), int(rows[first[i]])) for i in order]

    def distinct(self, facet: int, rows: Ints) -> int:
        """In a thinned sample, a value that is seen once stands for others that were not."""
        _, first, counts = np.unique(self.facets[facet, rows], return_index=True, return_counts=True)
        return round(float(np.where(counts == 1, 1 / self.sample.chance[rows[first]], 1).sum()))

    def sharing(self, record: int, *facets: int) -> Mask:
        """The records of the same class that agree with this one in these facets."""
        same: Mask = self.classes == self.classes[record]
        for facet in facets:
            same &= self.facets[facet] == self.facets[facet, record]
        return same

    def between_same_hosts(self, rows: Ints) -> Mask:
        chosen = np.zeros(len(self.pairs), np.bool_)
        chosen[self.pairs[rows]] = True
        return chosen.take(self.pairs)

    def subject(self, facet: int, record: int) -> Subject:
        if facet == SERVICE:
            return subject_of(keys.PORT, 0, self.services[record])
        side: U64 = self.sample.records.src if facet in (SOURCE, SOURCE_PREFIX) else self.sample.records.dst
        return subject_of(keys.HOST if facet < SERVICE else keys.PREFIX, *side[record])
