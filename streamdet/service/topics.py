"""A deployment's own topics."""

import zlib
from dataclasses import dataclass

from aiokafka import TopicPartition

from streamdet.config.kafka import KafkaConfig
from streamdet.errors import UserError
from streamdet.service.kafka.cluster import Cluster

_HOUR = 3_600_000  # in milliseconds
_MEGABYTE = 1 << 20


@dataclass
class Topics:
    """The streams are divided into shards. Each has one partition of `summaries` and one of `checkpoints`."""

    name: str
    shards: int = 0  # known after `create`

    def __post_init__(self) -> None:
        self.followed: list[TopicPartition] = []  # those of `alerts` and `slices`, after `create`
        self.alerts = f"{self.name}.alerts"
        self.dead_letters = f"{self.name}.dead-letters"
        self.slices = f"{self.name}.slices"
        self.summaries = f"{self.name}.summaries"
        self.checkpoints = f"{self.name}.checkpoints"

    def summaries_of(self, shard: int) -> TopicPartition:
        return TopicPartition(self.summaries, shard)

    async def create(self, cluster: Cluster, config: KafkaConfig) -> None:
        """Those that are missing. Replication follows the brokers' default."""
        if own := set(config.topics) & {self.alerts, self.dead_letters, self.slices, self.summaries, self.checkpoints}:
            raise UserError(f"{own.pop()} is one of this deployment's own topics and cannot be an input")
        await cluster.ensure_topic(self.alerts, 1, {})
        await cluster.ensure_topic(self.dead_letters, 1, _capped(1024 * _MEGABYTE))
        await cluster.ensure_topic(self.slices, 1, _capped(64 * _MEGABYTE))
        self.followed = await cluster.partitions([self.alerts, self.slices])
        settings = _capped(512 * _MEGABYTE) | {"retention.ms": 72 * _HOUR, "retention.bytes": -1}
        self.shards = await cluster.ensure_topic(self.summaries, config.detector_partitions, settings)
        if await cluster.ensure_topic(self.checkpoints, self.shards, settings | {"retention.ms": -1}) < self.shards:
            raise UserError(f"{self.checkpoints} needs as many partitions as {self.summaries}, which has {self.shards}")


def shard_of(stream: str, shards: int) -> int:
    return zlib.crc32(stream.encode(errors="replace")) % shards


def _capped(size: int) -> dict[str, object]:
    return {"cleanup.policy": "delete", "retention.bytes": size, "segment.bytes": size // 4}
