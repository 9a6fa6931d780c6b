"""The slicers of one worker.

Each cut is committed as an intent, then published, then committed as done. Kafka refuses the intent from a worker that
has lost the partition. A new owner that finds an intent rebuilds that very cut, and the detector drops a repeat.
"""

import asyncio
import logging
import time
from typing import Any, ClassVar

from aiokafka import TopicPartition, errors
from msgspec.structs import replace

from streamdet import state
from streamdet.ingest.records import Tally
from streamdet.service.kafka.internals import Fetch
from streamdet.service.kafka.member import Member
from streamdet.service.messages import Cut, Envelope, by_source, send_to_shards, source_name
from streamdet.service.slicer.bookmark import Bookmark
from streamdet.service.slicer.pacing import Pacing
from streamdet.service.slicer.partition import InputPartition
from streamdet.service.topics import shard_of
from streamdet.service.worker import Worker
from streamdet.slicing.slicer import FAR_AHEAD, LATE
from streamdet.times import SECOND

_SURVEY_EVERY = SECOND // 2

log = logging.getLogger(__name__)


class SlicerRole(Member):
    fetching: ClassVar[dict[str, Any]] = {
        "max_partition_fetch_bytes": 4 << 20,
        "fetch_max_bytes": 4 << 20,
        "fetch_min_bytes": 1 << 20,  # fewer, larger batches; a slow feed waits out the next line instead
        "fetch_max_wait_ms": 100,
    }

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker.connection, "slicer", f"{worker.topics.name}.slicers")
        self._worker = worker
        self._partitions: dict[TopicPartition, InputPartition] = {}
        self._pacing = Pacing(worker.config.slicing.traffic_slice)
        self._ends: dict[TopicPartition, int] = {}  # of all input partitions, whoever reads them
        self._surveyed = 0
        self._arrivals: dict[str, int] = {}

    async def session(self) -> None:
        await self._survey()
        if not self._ends:
            log.info("waiting for one of these topics to exist: %s", ", ".join(self._worker.config.kafka.topics))
        while not self._ends:
            self.ready = True
            await asyncio.sleep(_SURVEY_EVERY / SECOND)
            await self._survey()
        topics, self.ready = self._existing_topics(), False
        if absent := sorted(set(self._worker.config.kafka.topics) - topics):
            log.info("these input topics do not exist, and will be read once they do: %s", ", ".join(absent))
        await self.consume(topics, until=lambda: self._existing_topics() != topics)

    async def adopt(self, partitions: set[TopicPartition]) -> None:
        commits = await self.cluster.committed(self.group, partitions)
        beginnings, ends = await self.cluster.beginnings(partitions), await self.cluster.ends(partitions)
        for key in sorted(partitions):
            offset, metadata = commits.get(key, (beginnings[key], ""))
            bookmark = Bookmark.parse(metadata)
            if max(offset, bookmark.pending_end or 0) > ends[key]:
                log.warning("%s has shrunk below offset %d; reading it from its start", source_name(key), offset)
                offset, bookmark = beginnings[key], Bookmark.parse("")
            _warn_of_expiry(key, offset, beginnings[key])
            offset = max(offset, beginnings[key])
            if bookmark.pending_end is not None:
                log.info("%s: repeating an unfinished cut up to offset %d", source_name(key), bookmark.pending_end)
            clocks = await bookmark.load_clocks(self._worker, self.cluster)
            self._partitions[key] = InputPartition(self._worker.config, key, offset, bookmark, clocks, time.time_ns())
            self.consumer.seek(key, offset)
        await self._survey()
        await self._pacing.look_at_others(self.cluster, self.group, self._ends, self._partitions)
        log.info("slicing %s", ", ".join(map(source_name, self._partitions)) or "nothing: other workers have it all")

    async def poll(self) -> dict[TopicPartition, Fetch]:
        allowed = self._pacing.allowed(self._partitions, self._ends, time.time_ns())
        if not self._pacing.holding_back:
            return await self.fetch(())
        return await (self.fetch(allowed, 50) if allowed else asyncio.sleep(0.05, {}))

    async def handle(self, fetches: dict[TopicPartition, Fetch]) -> None:
        for key, fetch in fetches.items():
            await self._read(self._partitions[key], fetch)
        now = time.time_ns()
        if abs(now - self._surveyed) > _SURVEY_EVERY:
            await self._survey()
        await self._publish([each for each in self._partitions.values() if each.is_due(now)])
        if self._pacing.is_stale(now):
            await self._pacing.look_at_others(self.cluster, self.group, self._ends, self._partitions)

    async def hand_over(self) -> None:
        await self._publish([p for p in self._partitions.values() if p.position > p.start and not p.rebuilding])

    def discard(self) -> None:
        self._partitions = {}
        self._worker.metrics.set_lag({})

    def _existing_topics(self) -> set[str]:
        return {key.topic for key in self._ends}

    async def _survey(self) -> None:
        self._surveyed = now = time.time_ns()
        self._ends = await self.cluster.ends(await self.cluster.partitions(self._worker.config.kafka.topics))
        own = {key: partition for key, partition in self._partitions.items() if key in self._ends}
        for key, partition in own.items():
            partition.compare(self._ends[key], now)
        self._worker.metrics.set_lag({key: max(0, self._ends[key] - each.position) for key, each in own.items()})

    async def _read(self, partition: InputPartition, fetch: Fetch) -> None:
        key, worker, now = partition.key, self._worker, time.time_ns()
        if fetch.start < partition.position:
            raise errors.OffsetOutOfRangeError(f"{source_name(key)} has shrunk")
        _warn_of_expiry(key, partition.position, fetch.start)
        tally, dead_letters = await asyncio.to_thread(partition.read, fetch, now)
        if partition.position < fetch.end:
            self.consumer.seek(key, partition.position)
        await asyncio.gather(*[await self.producer.send(worker.topics.dead_letters, text) for text in dead_letters])
        worker.metrics.count_records(tally)
        worker.metrics.count_dead_letters(len(dead_letters))
        if any(tally.accepted.values()):
            self._arrivals[key.topic] = now
            worker.metrics.set_last_records(self._arrivals)
            worker.watchdog.progressed("slicer")
        elif dead_letters:
            worker.watchdog.arrived("slicer")

    async def _publish(self, due: list[InputPartition]) -> None:
        if not due:
            return
        rebuilt = {partition.key for partition in due if partition.rebuilding}
        for partition in due:
            partition.bookmark.pending_end = partition.position
        await self._commit(due)
        await self._survey()
        for partition in due:
            packed = await asyncio.to_thread(self._cut_and_pack, partition, partition.key in rebuilt)
            await send_to_shards(self.producer, self._worker.topics, packed)
            await partition.bookmark.save_clocks(partition.slicer.clocks, self._worker, self.producer)
        await self._commit(due)

    async def _commit(self, partitions: list[InputPartition]) -> None:
        await self.consumer.commit({each.key: (each.start, each.bookmark.text()) for each in partitions})

    def _cut_and_pack(self, partition: InputPartition, rebuilt: bool) -> list[bytes]:
        cut, metrics = partition.cut(by_source(self._ends), time.time_ns(), rebuilt), self._worker.metrics
        skipped = cut.part.tally.skipped
        metrics.count_records(Tally(skipped={key: skipped[key] for key in (LATE, FAR_AHEAD) if key in skipped}))
        metrics.count_unplaced(cut.part.unplaced_packets, cut.part.unplaced_bytes)
        shards = self._worker.topics.shards
        return [state.pack(Envelope(_share(cut, shard, shards))) for shard in range(shards)]


def _share(cut: Cut, shard: int, shards: int) -> Cut:
    return replace(cut, part=cut.part.select(lambda stream: shard_of(stream, shards) == shard))


def _warn_of_expiry(key: TopicPartition, wanted: int, available: int) -> None:
    if wanted < available:
        log.error("%s: retention deleted %d messages before they were read", source_name(key), available - wanted)
