"""A shard's partition of the checkpoints topic. The last whole message counts; an old one only costs time."""

import asyncio
import logging

from aiokafka import AIOKafkaProducer, TopicPartition, errors

from streamdet import state
from streamdet.errors import UserError
from streamdet.service.detector.shard import Checkpoint
from streamdet.service.kafka.chunks import read_chunked, send_chunked
from streamdet.service.kafka.cluster import Cluster
from streamdet.service.worker import Worker

log = logging.getLogger(__name__)


class CheckpointLog:
    def __init__(self, worker: Worker, shard: int, cluster: Cluster, producer: AIOKafkaProducer) -> None:
        self._worker, self._cluster, self._producer = worker, cluster, producer
        self._partition = TopicPartition(worker.topics.checkpoints, shard)
        self._latest = 0  # the offset at which the latest checkpoint starts
        self._warned = False

    async def load(self) -> Checkpoint | None:
        partition, topics, packed = self._partition, self._worker.topics, None
        start = (await self._cluster.beginnings([partition]))[partition]
        end = (await self._cluster.ends([partition]))[partition]
        try:
            async for message in read_chunked(self._worker.connection, partition, start, end):
                self._latest, packed = message
            saved = await asyncio.to_thread(state.unpack, packed, Checkpoint) if packed else None
        except UserError as error:
            raise UserError(
                f"the checkpoint in {partition.topic}/{partition.partition} is refused and left as it is: {error}."
                " To learn afresh, run under another --name"
            ) from None
        if saved and saved.shards != topics.shards:
            raise UserError(
                f"{topics.summaries} now has {topics.shards} partitions, but the checkpoints were made with"
                f" {saved.shards}. To learn afresh, run under another --name"
            )
        return saved

    async def save(self, packed: bytes) -> None:
        """Keeps the checkpoint before this one, and deletes those before that."""
        previous, self._latest = self._latest, await send_chunked(self._producer, self._partition, packed)
        try:
            if previous:
                await self._cluster.delete_before(self._partition, previous)
        except errors.KafkaError as error:
            if not self._warned:
                log.warning("cannot delete old checkpoints, so %s grows: %s", self._partition.topic, error)
            self._warned = True
