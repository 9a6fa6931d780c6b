"""The two ways in which a part of the worker lives on Kafka: as a plain role, or as a member of a consumer group."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any, ClassVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, TopicPartition, errors
from mode import Service

from streamdet.service.kafka.cluster import Cluster
from streamdet.service.kafka.connection import PASSING_TROUBLE, Connection, pauses, refusal
from streamdet.service.kafka.internals import (
    Fetch,
    deliver_whole_fetches,
    raise_if_fetching_died,
    refuse_commits_outside_group,
)

_HANDOVER_SECONDS = 8
_STEADY_SECONDS = 60
_JOINING_SECONDS = 90

log = logging.getLogger(__name__)


class Role(Service):
    """Works in sessions. Trouble with Kafka ends the session, and the next one starts from what Kafka holds.

    Any other exception stops the worker, so that no data is ever skipped.
    """

    cluster: Cluster
    producer: AIOKafkaProducer

    def __init__(self, connection: Connection, title: str) -> None:
        super().__init__()
        self.connection, self.title = connection, title
        self.ready = False
        self.busy_since: int | None = None  # on the monotonic clock, during one step of the work

    async def session(self) -> None:
        raise NotImplementedError

    async def on_start(self) -> None:
        self.add_future(self._work())

    async def _work(self) -> None:
        waits = pauses()
        while not self.should_stop:
            began = time.monotonic()
            try:
                await self.connection.wait_until_reachable()
                async with Cluster.open(self.connection) as self.cluster, self.connection.producer() as self.producer:
                    await self.session()
            except PASSING_TROUBLE as error:
                if problem := refusal(error):
                    raise problem from None
                self.ready = False
                waits = pauses() if time.monotonic() - began > _STEADY_SECONDS else waits
                log.warning("%s: %s; starting again from the last commit", self.title, str(error) or "Kafka timed out")
                await asyncio.sleep(next(waits))


class Member(Role):
    """`adopt`, `handle` and `hand_over` never overlap, and no rebalance completes while one of them runs."""

    consumer: AIOKafkaConsumer
    fetching: ClassVar[dict[str, Any]] = {}

    def __init__(self, connection: Connection, title: str, group: str) -> None:
        super().__init__(connection, title)
        self.group = group
        self.leaving = False  # long work should return soon
        self._turn = asyncio.Lock()
        self._holding = False
        self._dropped_at = 0.0
        self._assigned: set[TopicPartition] | None = None
        self._failure: Exception | None = None

    async def adopt(self, partitions: set[TopicPartition]) -> None:
        """Load these partitions' state, and seek each of them."""
        raise NotImplementedError

    async def handle(self, fetches: dict[TopicPartition, Fetch]) -> None:
        """Called at least five times a second, also when nothing came."""
        raise NotImplementedError

    async def hand_over(self) -> None:
        """Save work in progress. Only a saving of time: a crash skips it."""

    def discard(self) -> None:
        """Forget the partitions."""

    async def poll(self) -> dict[TopicPartition, Fetch]:
        return await self.fetch(())

    async def fetch(
        self, partitions: Collection[TopicPartition], milliseconds: int = 200
    ) -> dict[TopicPartition, Fetch]:
        """From these partitions, or from all if none is named."""
        raise_if_fetching_died(self.consumer)
        fetched = await self.consumer.getmany(*partitions, timeout_ms=milliseconds)
        return {partition: fetch for partition, [fetch] in fetched.items()}

    async def consume(self, topics: Collection[str], until: Callable[[], bool] = lambda: False) -> None:
        timeout = self.connection.config.session_timeout // 1_000_000
        async with self.connection.consumer(
            group_id=self.group,
            session_timeout_ms=timeout,
            heartbeat_interval_ms=min(timeout // 4, 1000),
            rebalance_timeout_ms=35_000,  # below the 40 s after which a request to join is given up
            metadata_max_age_ms=2000,  # an added partition is noticed before its records are late
            **self.fetching,
        ) as self.consumer:
            deliver_whole_fetches(self.consumer)
            refuse_commits_outside_group(self.consumer)
            self._assigned, self._failure, self._dropped_at = None, None, time.monotonic()
            self.consumer.subscribe(list(topics), listener=_Listener(self._let_go, self._note_assignment))
            try:
                while not until():
                    await self._step()
                await self._let_go()
            finally:
                self._drop()

    async def on_stop(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._let_go(), _HANDOVER_SECONDS)

    async def _step(self) -> None:
        if not self._holding and self._assigned is None and time.monotonic() - self._dropped_at > _JOINING_SECONDS:
            raise TimeoutError(f"group {self.group} has assigned nothing")
        async with asyncio.timeout(_JOINING_SECONDS):  # it waits out a rebalance
            fetches = await self.poll()
        async with self._turn:
            if self._failure:
                raise self._failure
            try:
                self.busy_since = time.monotonic_ns()
                if self._assigned is not None and not self.should_stop:
                    partitions, self._assigned = self._assigned, None
                    await self.adopt(partitions)  # it seeks, so nothing is lost with `fetches`
                    self._holding = self.ready = True
                elif self._holding:
                    await self.handle(fetches)
            except errors.CommitFailedError:
                log.warning("%s: the group has moved on without this worker, which now joins again", self.title)
                self._drop()
            except BaseException:
                self._drop()  # half-done work must not be handed over
                raise
            finally:
                self.busy_since = None

    def _note_assignment(self, partitions: set[TopicPartition]) -> None:
        self._assigned = set(partitions)

    async def _let_go(self) -> None:
        self.leaving = True
        async with self._turn:
            try:
                if self._holding:
                    await self.hand_over()
            except errors.CommitFailedError:
                pass  # the next owner repeats the work
            except Exception as error:  # aiokafka would only log it
                self._failure = error
            finally:
                self._drop()
                self._assigned, self.leaving = None, False

    def _drop(self) -> None:
        self._holding = self.ready = False
        self._dropped_at = time.monotonic()
        self.discard()


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, revoked: Callable[[], Awaitable[None]], assigned: Callable[[set[TopicPartition]], None]) -> None:
        self._revoked, self._assigned = revoked, assigned

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        await self._revoked()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._assigned(assigned)
