"""Puts the rules file and the wall clock on the summaries topic, where they take their place among the summaries."""

import asyncio
import logging
import time

from streamdet import state
from streamdet.detect.rules import Rules, load_rules
from streamdet.errors import UserError
from streamdet.service.detector.feed import tick_interval
from streamdet.service.kafka.member import Role
from streamdet.service.messages import Envelope, Steering, Tick, by_source, send_to_shards
from streamdet.service.worker import Worker
from streamdet.times import SECOND

log = logging.getLogger(__name__)


class SteeringRole(Role):
    """It also prepares the deployment: the other roles start once it is `prepared`."""

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker.connection, "steering")
        self.prepared = asyncio.Event()
        self._worker = worker
        self._rules = load_rules(worker.config.detection.rules_file)
        self._published: Rules | None = None
        self._complaint = ""

    async def session(self) -> None:
        config = self._worker.config.kafka
        if not self.prepared.is_set():
            await self._worker.topics.create(self.cluster, config)
        interval, ticked = tick_interval(config), 0
        while True:
            if self._rules != self._published:
                await self._send(Steering(self._rules))
                self._published = self._rules
                log.info("rules in force: %d silences, %d regions", len(self._rules.silences), len(self._rules.regions))
            self.ready = True
            self.prepared.set()
            if abs((now := time.time_ns()) - ticked) >= interval:
                ticked = now
                await self._send(
                    Tick(now, by_source(await self.cluster.ends(await self.cluster.partitions(config.topics))))
                )
            await asyncio.sleep(min(interval / SECOND, 1))
            self._reload_rules()

    def _reload_rules(self) -> None:
        try:
            self._rules, self._complaint = load_rules(self._worker.config.detection.rules_file), ""
        except UserError as error:
            if str(error) != self._complaint:
                log.error("%s; the earlier rules stay in force", error)
            self._complaint = str(error)

    async def _send(self, content: Steering | Tick) -> None:
        topics = self._worker.topics
        await send_to_shards(self.producer, topics, [state.pack(Envelope(content))] * topics.shards)
