"""What travels on the summaries topic. It is all that a detector ever hears, so reading it again decides the same."""

import asyncio
from collections.abc import Sequence

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from streamdet.detect.rules import Rules
from streamdet.service.kafka.chunks import send_chunked
from streamdet.service.topics import Topics
from streamdet.slicing.clock import Clock
from streamdet.slicing.slicer import Part


class Cut(msgspec.Struct, tag=True, kw_only=True):
    """The summaries of the next run of one input partition's messages."""

    epoch: int  # a new one begins when a partition has no bookmark, as after a reset of its offsets
    sequence: int  # counts the cuts of an epoch
    end: int  # the offset after the run
    part: Part
    time: int  # the slicer's wall clock
    ends: dict[str, int]  # of every input partition, looked up after the run was read
    streams: list[str] = []  # that had records, in any shard
    caught_up: bool = False
    idle: bool = False
    idle_streams: list[str] = []


class Tick(msgspec.Struct, tag=True):
    """The wall clock, and the end offset of every input partition."""

    time: int
    ends: dict[str, int]


class Steering(msgspec.Struct, tag=True):
    rules: Rules


class SavedClocks(msgspec.Struct, tag=True):
    """A slicer's note to its successor, when it is too large for the metadata of a commit."""

    clocks: dict[str, Clock]


class Envelope(msgspec.Struct):
    content: Cut | Tick | Steering | SavedClocks


def source_name(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


def topic_of(source: str) -> str:
    return source.rpartition("/")[0]


def by_source(offsets: dict[TopicPartition, int]) -> dict[str, int]:
    return {source_name(partition): offset for partition, offset in offsets.items()}


async def send_to_shards(producer: AIOKafkaProducer, topics: Topics, packed: Sequence[bytes]) -> None:
    """One message for each shard."""
    await asyncio.gather(*(send_chunked(producer, topics.summaries_of(i), data) for i, data in enumerate(packed)))
