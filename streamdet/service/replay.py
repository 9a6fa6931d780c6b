"""Publishes decoded records to an input topic, as native JSON."""

import asyncio
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np
from aiokafka import AIOKafkaProducer

from streamdet.config.kafka import COUNTS_TOPIC, FLOWS_TOPIC, PACKETS_TOPIC
from streamdet.errors import UserError
from streamdet.ingest.native import encode
from streamdet.ingest.records import ROLE_PACKET, Batch, Decoded, Records, Windows
from streamdet.service.kafka.cluster import Cluster
from streamdet.service.kafka.connection import PASSING_TROUBLE, Connection, refusal
from streamdet.times import SECOND

_ROWS_AT_ONCE = 8192
_PACE_STEP = SECOND // 10
_BATCHES_IN_FLIGHT = 16
_PATIENCE_SECONDS = 120


class Replay:
    """`speed` is a multiple of the recorded pace, or None for as fast as possible."""

    def __init__(self, connection: Connection, topic: str | None, partitions: int, speed: float | None) -> None:
        self.published: Counter[str] = Counter()
        self._connection, self._topic, self._new_partitions, self._speed = connection, topic, partitions, speed
        self._partitions: dict[str, int] = {}
        self._sent: deque[asyncio.Future[Any]] = deque()
        self._began: tuple[int, int] | None = None  # the monotonic clock and event time

    async def run(self, pieces: Iterator[Decoded]) -> None:
        await self._connection.check()
        try:
            async with (
                Cluster.open(self._connection) as cluster,
                self._connection.producer(compression_type="lz4") as producer,
            ):
                # In a thread, so that a quiet pipe does not hold up what was read before.
                while piece := await _next_in_background(pieces):
                    for batch in piece.batches:
                        await self._publish(cluster, producer, batch)
                await self._settle(0)
        except PASSING_TROUBLE as error:
            where, cause = ",".join(self._connection.config.servers), str(error) or "no answer"
            raise refusal(error) or UserError(f"publishing to Kafka at {where} failed: {cause}") from None

    async def _publish(self, cluster: Cluster, producer: AIOKafkaProducer, batch: Batch) -> None:
        topic, rows = self._topic or _usual_topic(batch.rows), batch.rows
        if topic not in self._partitions:
            self._partitions[topic] = await cluster.ensure_topic(topic, self._new_partitions, {})
        times = np.maximum.accumulate(rows.end if isinstance(rows, Records) else rows.time)
        start, count = 0, self._partitions[topic]
        while start < len(times):
            stop = start + _ROWS_AT_ONCE
            if self._speed:
                stop = min(stop, int(np.searchsorted(times, times[start] + int(_PACE_STEP * self._speed), "right")))
                await self._wait_until(int(times[start]), self._speed)
            values = encode(Batch(batch.stream, _some(rows, slice(start, stop)), batch.lateness))
            for first in range(min(count, len(values))):  # dealt out in turn, so the partitions keep in step
                await self._send(producer, topic, (self.published[topic] + first) % count, values[first::count])
            self.published[topic] += len(values)
            start = stop

    async def _wait_until(self, event_time: int, speed: float) -> None:
        self._began = self._began or (time.monotonic_ns(), event_time)
        due = self._began[0] + (event_time - self._began[1]) / speed
        await asyncio.sleep(max(0, due - time.monotonic_ns()) / SECOND)

    async def _send(self, producer: AIOKafkaProducer, topic: str, partition: int, values: list[bytes]) -> None:
        builder = producer.create_batch()
        for value in values:
            if builder.append(key=None, value=value, timestamp=None) is None:
                self._sent.append(await producer.send_batch(builder, topic, partition=partition))
                builder = producer.create_batch()
                builder.append(key=None, value=value, timestamp=None)
        self._sent.append(await producer.send_batch(builder, topic, partition=partition))
        await self._settle(_BATCHES_IN_FLIGHT)

    async def _settle(self, allowed: int) -> None:
        while len(self._sent) > allowed or (self._sent and self._sent[0].done()):
            await asyncio.wait_for(asyncio.shield(self._sent.popleft()), _PATIENCE_SECONDS)


def _next_in_background(pieces: Iterator[Decoded]) -> "asyncio.Future[Decoded | None]":
    """Unlike `asyncio.to_thread`, a daemon thread lets Ctrl-C end the process while the pipe is quiet."""
    result: Future[Decoded | None] = Future()

    def read() -> None:
        result.set_running_or_notify_cancel()
        try:
            result.set_result(next(pieces, None))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return asyncio.wrap_future(result)


def _usual_topic(rows: Records | Windows) -> str:
    if isinstance(rows, Windows):
        return COUNTS_TOPIC
    return PACKETS_TOPIC if (rows.role == ROLE_PACKET).all() else FLOWS_TOPIC


def _some(rows: Records | Windows, which: slice) -> Records | Windows:
    return rows.take(which) if isinstance(rows, Records) else Windows(rows.time[which], rows.names, rows.values[which])
