"""Everything that reaches into aiokafka's private parts. Its version is pinned, and the Kafka tests cover each hook."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, errors
from aiokafka.consumer import fetcher
from aiokafka.record import MemoryRecords

from streamdet.service.kafka.batches import Values, split_batch, values_of


class Record(Protocol):
    offset: int
    timestamp: int  # milliseconds
    value: bytes | None


@dataclass
class Fetch:
    """The committed messages of one partition from `start` up to `end`. Offsets between them may be unused."""

    start: int
    end: int
    batches: list[memoryview]

    def records(self) -> list[Record]:
        return [r for batch in self.batches for r in MemoryRecords(bytes(batch)).next_batch() if r.offset >= self.start]

    def values(self, end: int) -> Iterator[Values]:
        """Those before `end`, without an object for each."""
        return values_of(self.batches, self.start, end)


def client_of(consumer: AIOKafkaConsumer) -> AIOKafkaClient:
    return consumer._client


def cut_off(client: Any) -> None:
    """End a consumer's, producer's or admin's tasks and connections. One left half-closed would stay in its group."""
    network = getattr(client, "_client", None) or client.client
    network._get_conn = _no_connection
    parts = (getattr(client, name, None) for name in ("_coordinator", "_fetcher", "_sender"))
    for part in network, *filter(None, parts):
        for value in vars(part).values():
            if isinstance(value, asyncio.Task):
                value.cancel()
    for connection in list(network._conns.values()):
        connection.close()


async def _no_connection(*_: Any, **__: Any) -> None:
    raise asyncio.CancelledError


def deliver_whole_fetches(consumer: AIOKafkaConsumer) -> None:
    """Make `getmany` return one `Fetch` per partition."""
    fetcher.MemoryRecords = _Batches
    consumer._fetcher._records = _WholeFetches()


def raise_if_fetching_died(consumer: AIOKafkaConsumer) -> None:
    """`getmany` would only go on returning nothing."""
    if consumer._fetcher.error_future.done():
        consumer._fetcher.error_future.result()


def refuse_commits_outside_group(consumer: AIOKafkaConsumer) -> None:
    """An expelled member commits without a generation, and Kafka accepts that whenever the group is empty."""
    coordinator = consumer._coordinator
    commit = coordinator._do_commit_offsets

    async def commit_as_member(*arguments: Any) -> None:
        if coordinator.generation < 0:
            raise errors.UnknownMemberIdError(coordinator.group_id)
        await commit(*arguments)

    coordinator._do_commit_offsets = commit_as_member


class _Batches:
    """Keeps the fetched bytes, which aiokafka's own class hides."""

    def __init__(self, data: bytes) -> None:
        records, self.unread = MemoryRecords(data), memoryview(data)
        self.has_next, self.next_batch, self.size_in_bytes = records.has_next, records.next_batch, records.size_in_bytes


class _WholeFetches(OrderedDict[Any, Any]):
    def __setitem__(self, partition: Any, result: Any) -> None:
        if isinstance(result, fetcher.FetchResult):
            result._partition_records._records_iterator = _unpack(result._partition_records)
        super().__setitem__(partition, result)


def _unpack(fetched: Any) -> Iterator[Fetch]:
    start = end = fetched.next_fetch_offset
    batches = []
    while fetched._records.has_next():
        raw, fetched._records.unread = split_batch(fetched._records.unread)
        batch = fetched._records.next_batch()
        if _holds_committed_data(fetched, batch):
            batches.append(raw)
        end = max(end, batch.next_offset)
    fetched.next_fetch_offset = end
    yield Fetch(start, end, batches)


def _holds_committed_data(fetched: Any, batch: Any) -> bool:
    if batch.producer_id is None or not batch.is_transactional:
        return not batch.is_control_batch
    fetched._consume_aborted_up_to(batch.base_offset)
    if batch.is_control_batch and fetched._contains_abort_marker(batch):
        fetched._aborted_producers.discard(batch.producer_id)
    return not batch.is_control_batch and batch.producer_id not in fetched._aborted_producers
