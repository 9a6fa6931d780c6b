"""Messages of any size, as chunks that fit Kafka's 1 MB limit. Chunks of several writers may interleave."""

import asyncio
import os
import struct
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from aiokafka import AIOKafkaProducer, TopicPartition

from streamdet.errors import UserError
from streamdet.service.kafka.connection import Connection
from streamdet.service.kafka.internals import Record

CHUNK_BYTES = 900_000
_MAGIC = b"SDC1"
_HEADER = struct.Struct(">4s16sII")  # magic, the message's id, this chunk's index, the number of chunks
_ABANDONED_MILLISECONDS = 600_000


async def send_chunked(producer: AIOKafkaProducer, partition: TopicPartition, data: bytes) -> int:
    """Returns the first chunk's offset once the broker has acknowledged them all."""
    identity, starts = os.urandom(16), range(0, len(data), CHUNK_BYTES)
    sent = []
    for index, start in enumerate(starts):
        chunk = _HEADER.pack(_MAGIC, identity, index, len(starts)) + memoryview(data)[start : start + CHUNK_BYTES]
        sent.append(await producer.send(partition.topic, chunk, partition=partition.partition))
    return int((await asyncio.gather(*sent))[0].offset)


@dataclass
class Unfinished:
    offset: int  # of the first chunk
    timestamp: int  # of the latest
    chunks: list[bytes]


@dataclass
class Assembler:
    """Storable, so that reading can resume between two chunks."""

    unfinished: dict[bytes, Unfinished] = field(default_factory=dict)

    def add(self, record: Record) -> tuple[int, bytes] | None:
        """The first offset and the content of the message that this chunk completes."""
        value = record.value or b""
        if len(value) < _HEADER.size or not value.startswith(_MAGIC):
            raise UserError(f"the message at offset {record.offset} was not written by this release of streamdet")
        _, identity, index, count = _HEADER.unpack_from(value)
        oldest = record.timestamp - _ABANDONED_MILLISECONDS
        message = self.unfinished.pop(identity, None) or Unfinished(record.offset, 0, [])
        self.unfinished = {key: other for key, other in self.unfinished.items() if other.timestamp >= oldest}
        if index != len(message.chunks):  # reading began in the middle of it
            return None
        message.chunks.append(value[_HEADER.size :])
        if index + 1 == count:
            return message.offset, b"".join(message.chunks)
        message.timestamp = record.timestamp
        self.unfinished[identity] = message
        return None


async def read_chunked(
    connection: Connection, partition: TopicPartition, start: int, end: int
) -> AsyncIterator[tuple[int, bytes]]:
    """The whole messages from `start` until `end` is reached, each with its first offset."""
    if start >= end:
        return
    assembler = Assembler()
    async with connection.consumer(max_partition_fetch_bytes=8 << 20, fetch_max_wait_ms=50) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, start)
        while await consumer.position(partition) < end:
            for record in (await consumer.getmany(timeout_ms=500)).get(partition, []):
                if message := assembler.add(record):
                    yield message
