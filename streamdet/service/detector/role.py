"""The detectors of one worker. Alerts are acknowledged before the checkpoint that covers them is written."""

import asyncio
import logging
import time
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import msgspec
from aiokafka import TopicPartition

from streamdet import state
from streamdet.errors import UserError
from streamdet.pipeline import PipelineState
from streamdet.service.detector.checkpoints import CheckpointLog
from streamdet.service.detector.shard import Checkpoint, Outcome, Shard
from streamdet.service.kafka.internals import Fetch, Record
from streamdet.service.kafka.member import Member
from streamdet.service.worker import Worker
from streamdet.times import HOUR

_WORK_PER_SAVE = 20  # however large the state, saving it takes at most this small a share of the time

log = logging.getLogger(__name__)


@dataclass
class Hosted:
    number: int
    shard: Shard
    checkpoints: CheckpointLog
    saved_at: int = 0  # on the monotonic clock
    saving_took: int = 0
    changed: bool = False

    @property
    def title(self) -> str:
        return f"detector {self.number}"


class DetectorRole(Member):
    fetching: ClassVar[dict[str, Any]] = {"max_partition_fetch_bytes": 8 << 20, "fetch_max_bytes": 8 << 20}

    def __init__(self, worker: Worker, learned: bytes | None) -> None:
        """`learned` is a packed state from `detect`, for shards that have no checkpoint yet."""
        super().__init__(worker.connection, "detector", f"{worker.topics.name}.detectors")
        self._worker, self._learned = worker, learned
        self._hosted: dict[TopicPartition, Hosted] = {}

    async def session(self) -> None:
        await self.consume([self._worker.topics.summaries])

    async def adopt(self, partitions: set[TopicPartition]) -> None:
        ends = await self.cluster.ends(partitions)
        for key in sorted(partitions):
            self._hosted[key] = hosted = await self._restore(key.partition)
            if hosted.shard.saved.offset > ends[key]:
                log.warning("%s was emptied; the models are kept, and it is read from its start", key.topic)
                hosted.shard.saved.offset = 0
            for note in hosted.shard.pipeline.notes:
                log.warning("%s: %s", hosted.title, note)
            self.consumer.seek(key, hosted.shard.saved.offset)
        streams = sum(len(hosted.shard.saved.pipeline.lanes) for hosted in self._hosted.values())
        log.info("hosting detectors %s; streams restored: %d", [key.partition for key in self._hosted], streams)

    async def handle(self, fetches: dict[TopicPartition, Fetch]) -> None:
        for key, fetch in fetches.items():
            for record in fetch.records():
                if self.leaving:
                    return
                await self._apply(self._hosted[key], record)
        for hosted in self._hosted.values():
            interval = self._worker.config.kafka.checkpoint_interval if hosted.changed else HOUR
            if time.monotonic_ns() - hosted.saved_at > max(interval, _WORK_PER_SAVE * hosted.saving_took):
                await self._save(hosted)

    async def hand_over(self) -> None:
        for hosted in self._hosted.values():
            if hosted.changed:
                await self._save(hosted)

    def discard(self) -> None:
        metrics = self._worker.metrics
        for hosted in self._hosted.values():
            metrics.forget_streams(hosted.shard.pipeline.watermarks())
            metrics.forget_checkpoint(hosted.number)
            self._worker.watchdog.progressed(hosted.title)
        metrics.set_feed_problems({})
        metrics.set_exporters(0, 0)
        metrics.set_clock_skew(0)
        self._hosted = {}

    async def _restore(self, number: int) -> Hosted:
        config, shards = self._worker.config, self._worker.topics.shards
        checkpoints = CheckpointLog(self._worker, number, self.cluster, self.producer)
        saved = await checkpoints.load()
        if saved or not self._learned:
            if self._learned:
                log.info("detector %d has a checkpoint, which takes the place of --state", number)
            shard = await asyncio.to_thread(Shard, config, number, saved or Checkpoint(shards))
            return Hosted(number, shard, checkpoints, time.monotonic_ns())
        learned = await asyncio.to_thread(state.unpack, self._learned, PipelineState)
        hosted = Hosted(number, Shard.starting_from(config, number, shards, learned), checkpoints)
        await self._save(hosted)  # before any alert rests on it: the next owner may not have the file
        return hosted

    async def _apply(self, hosted: Hosted, record: Record) -> None:
        try:
            outcome = await asyncio.to_thread(hosted.shard.apply, record)
        except UserError as error:
            raise UserError(f"cannot read {self._worker.topics.summaries}/{hosted.number}: {error}") from None
        await self._publish(outcome)
        hosted.changed |= outcome.worth_saving
        self._observe(hosted, outcome)

    async def _publish(self, outcome: Outcome) -> None:
        topics, sent = self._worker.topics, []
        for alert in [*(alert for report, _ in outcome.reports for alert in report.alerts), *outcome.feed_alerts]:
            sent.append(await self.producer.send(topics.alerts, msgspec.json.encode(alert), alert.id.encode()))
            log.info("%s %s %s: %s", alert.time, alert.status, alert.severity, alert.summary)
        for report, _ in outcome.reports:
            value = msgspec.json.encode(replace(report, alerts=[]))
            sent.append(await self.producer.send(topics.slices, value, report.stream.encode()))
        await asyncio.gather(*sent)

    def _observe(self, hosted: Hosted, outcome: Outcome) -> None:
        metrics, watchdog = self._worker.metrics, self._worker.watchdog
        metrics.count_records(outcome.dropped)
        for report, seconds in outcome.reports:
            metrics.observe_slice(report, seconds, time.time_ns())
        if outcome.reports:
            watchdog.progressed(hosted.title)
            metrics.set_watermarks(
                {k: t for h in self._hosted.values() for k, t in h.shard.pipeline.watermarks().items()}
            )
        elif outcome.brought_records:
            watchdog.arrived(hosted.title)
        if hosted.shard.watches_feed and not outcome.brought_records:
            feed = hosted.shard.saved.feed
            metrics.set_feed_problems(feed.open_problems())
            metrics.set_exporters(*feed.exporter_counts())
            metrics.set_clock_skew(feed.worst_skew)

    async def _save(self, hosted: Hosted) -> None:
        saved, began = hosted.shard.saved, time.monotonic_ns()
        packed = await asyncio.to_thread(state.pack, saved)
        hosted.saving_took = time.monotonic_ns() - began
        # The offset is only for tools that show lag, but the commit also stops a worker that has lost the shard.
        await self.consumer.commit({self._worker.topics.summaries_of(hosted.number): saved.offset})
        await hosted.checkpoints.save(packed)
        hosted.saved_at, hosted.changed = time.monotonic_ns(), False
        self._worker.metrics.set_checkpoint(hosted.number, time.time_ns(), len(packed))
