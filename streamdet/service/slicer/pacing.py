"""Keeps the partitions of a topic near each other in event time while they catch up, on all workers.

Slices close at the pace of the slowest partition, so whatever the others read ahead would pile up in the detector.
"""

import time
from collections.abc import Mapping

from aiokafka import TopicPartition

from streamdet.service.kafka.cluster import Cluster
from streamdet.service.slicer.bookmark import Bookmark
from streamdet.service.slicer.partition import InputPartition
from streamdet.slicing.clock import NEVER
from streamdet.times import SECOND

_SLICES_AHEAD = 5


class Pacing:
    def __init__(self, slice_length: int) -> None:
        self.holding_back = False
        self._lead = _SLICES_AHEAD * slice_length
        self._others: dict[TopicPartition, int] = {}  # the event time of other workers' partitions that are behind
        self._looked = 0

    def is_stale(self, now: int) -> bool:
        return abs(now - self._looked) > (SECOND // 10 if self.holding_back else SECOND)

    async def look_at_others(
        self, cluster: Cluster, group: str, ends: Mapping[TopicPartition, int], own: Mapping[TopicPartition, object]
    ) -> None:
        """Their bookmarks say how far they are."""
        others = [key for key, end in ends.items() if end and key not in own]
        commits = await cluster.committed(group, others)
        self._others, self._looked = {key: NEVER for key in others if key not in commits}, time.time_ns()
        for key, (offset, metadata) in commits.items():
            if offset < ends[key] and (reached := Bookmark.parse(metadata).behind_at) is not None:
                self._others[key] = reached

    def allowed(
        self, own: Mapping[TopicPartition, InputPartition], ends: Mapping[TopicPartition, int], now: int
    ) -> list[TopicPartition]:
        """The partitions that may be read now. The slowest always may, so the workers never wait for each other."""
        behind = dict(self._others)
        for key, partition in own.items():
            if partition.position < ends.get(key, 0) and (reached := partition.behind_at(now)) is not None:
                behind[key] = reached
        slowest: dict[str, int] = {}
        for key, reached in behind.items():
            slowest[key.topic] = min(reached, slowest.get(key.topic, reached))
        allowed = [
            key
            for key, partition in own.items()
            if partition.rebuilding
            or (partition.slicer.position or NEVER) <= slowest.get(key.topic, -NEVER) + self._lead
        ]
        self.holding_back = len(allowed) < len(own)
        return allowed
