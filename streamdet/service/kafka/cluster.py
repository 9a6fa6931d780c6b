"""Questions and requests to the cluster that move no messages."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.structs import OffsetAndMetadata

from streamdet.errors import UserError
from streamdet.service.kafka.connection import Connection, close_soon
from streamdet.service.kafka.internals import client_of

_BROKERS_DEFAULT = -1


class Cluster:
    def __init__(self, admin: AIOKafkaAdminClient, offsets: AIOKafkaConsumer) -> None:
        self._admin, self._offsets = admin, offsets
        self._client: AIOKafkaClient = client_of(offsets)

    @classmethod
    @asynccontextmanager
    async def open(cls, connection: Connection) -> AsyncIterator["Cluster"]:
        admin = AIOKafkaAdminClient(**connection.options)
        try:
            await admin.start()
            # This consumer fetches nothing, so its answers never queue behind a waiting fetch.
            async with connection.consumer(request_timeout_ms=15_000) as offsets:
                yield cls(admin, offsets)
        finally:
            await close_soon(admin, admin.close())

    async def partitions(self, topics: Collection[str]) -> list[TopicPartition]:
        """Of those topics that exist and may be seen. Asking never creates one."""
        answer = await self._ask_any_broker(MetadataRequest(list(topics), allow_auto_topic_creation=False))
        return sorted(TopicPartition(name, row[1]) for _, name, _, rows in answer.topics for row in rows)

    async def beginnings(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        return dict(await self._offsets.beginning_offsets(partitions))

    async def ends(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """Where each partition's committed messages end."""
        return dict(await self._offsets.end_offsets(partitions))

    async def committed(
        self, group: str, partitions: Collection[TopicPartition]
    ) -> dict[TopicPartition, OffsetAndMetadata]:
        """Only the partitions for which the group has an offset."""
        if not partitions:
            return {}
        found = await self._admin.list_consumer_group_offsets(group, partitions=list(partitions))
        if len(found) < len(partitions):  # aiokafka hides the error of a coordinator that is still loading
            raise errors.GroupLoadInProgressError(group)
        return {partition: commit for partition, commit in found.items() if commit.offset >= 0}

    async def ensure_topic(self, name: str, partitions: int, settings: Mapping[str, object]) -> int:
        """Create the topic unless it exists, and return its number of partitions."""
        if found := await self.partitions([name]):
            return len(found)
        topic = NewTopic(name, partitions, _BROKERS_DEFAULT, {}, {key: str(value) for key, value in settings.items()})
        [(_, code, reason)] = (await self._admin.create_topics([topic])).topic_errors
        kind = errors.for_code(code)
        if kind.retriable:
            raise kind(reason)
        if kind not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise UserError(
                f"topic {name} is missing or hidden, and Kafka refuses to create it ({reason or kind.message});"
                " docs/operations.md lists the topics and permissions"
            )
        while not (found := await self.partitions([name])):
            await asyncio.sleep(0.05)
        return len(found)

    async def delete_before(self, partition: TopicPartition, offset: int) -> None:
        await self._admin.delete_records({partition: RecordsToDelete(offset)})

    async def _ask_any_broker(self, request: MetadataRequest) -> Any:
        *others, last = [broker.nodeId for broker in self._client.cluster.brokers()]
        for node in others:
            if await self._client.ready(node):
                return await self._client.send(node, request)
        return await self._client.send(last, request)
