"""The Faust app that is one worker.

Faust starts, supervises and stops the roles, and its agents feed the page from the output topics. The roles read Kafka
through aiokafka: an agent is too slow for raw records, and its offsets can run ahead of a checkpoint.
"""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import faust
import msgspec
from faust.types import TP
from faust.types.auth import CredentialsT
from mode import Service, ServiceT

from streamdet.alerts.message import Alert
from streamdet.alerts.sinks import build_sinks
from streamdet.config import Config
from streamdet.detect.report import SliceReport
from streamdet.page.history import History
from streamdet.service.delivery import DeliveryRole
from streamdet.service.detector.role import DetectorRole
from streamdet.service.health import Watchdog
from streamdet.service.kafka.connection import Connection
from streamdet.service.kafka.member import Role
from streamdet.service.metrics import Metrics
from streamdet.service.slicer.role import SlicerRole
from streamdet.service.steering import SteeringRole
from streamdet.service.topics import Topics
from streamdet.service.web import WebServer
from streamdet.service.worker import Worker

T = TypeVar("T")

_STOPPING_SECONDS = 25

log = logging.getLogger(__name__)


class WorkerApp(faust.App):
    """In Faust's client mode, which joins no group: so every worker's agents see all partitions."""

    def __init__(self, config: Config, learned: bytes | None) -> None:
        connection, sinks = Connection(config.kafka), build_sinks(config.sinks, config.kafka.name)
        super().__init__(
            config.kafka.name,
            loop=asyncio.get_running_loop(),
            broker=[f"kafka://{server}" for server in config.kafka.servers],
            broker_credentials=_credentials(connection.security),
            broker_client_id=config.kafka.name,
            topic_allow_declare=False,
            topic_disable_leader=True,
        )
        self._worker = worker = Worker(config, connection, Topics(config.kafka.name), Metrics(sinks), Watchdog(config))
        self._steering = SteeringRole(worker)
        self._roles: list[Role] = [DeliveryRole(worker, sink) for sink in sinks]
        self._roles += [DetectorRole(worker, learned), SlicerRole(worker)]
        history = History(title=config.kafka.name)
        self._server = WebServer(worker, [self._steering, *self._roles], history)
        self._follow(worker.topics.alerts, Alert, history.add_alert)
        self._follow(worker.topics.slices, SliceReport, history.add)

    def on_init_dependencies(self) -> Iterable[ServiceT]:
        """In the order of starting; they stop in reverse, so the slicer hands over before the detector does."""
        faust_side = [self.consumer, self.agents, self.topics, self._fetcher]
        return [self._server, self._steering, _Gate(self._steering.prepared), *faust_side, *self._roles]

    async def on_first_start(self) -> None:
        """Faust would make its data folders here. A worker needs no disk."""

    async def work(self) -> None:
        """Until a part crashes."""
        await self.start_client()
        followed = self._worker.topics.followed
        await self.topics.on_partitions_assigned({TP(*partition) for partition in followed})
        await self.wait_until_stopped()

    def _follow(self, topic: str, kind: type[T], remember: Callable[[T], None]) -> None:
        async def follow(messages: faust.StreamT[bytes]) -> None:
            async for message in messages:
                with suppress(msgspec.DecodeError):  # others may write to these topics too
                    remember(msgspec.json.decode(message or b"", type=kind))

        self.agent(self.topic(topic, key_serializer="raw", value_serializer="raw", acks=False), name=topic)(follow)


class _Gate(Service):
    """Holds back the services after it."""

    def __init__(self, opened: asyncio.Event) -> None:
        super().__init__()
        self._opened = opened

    async def on_start(self) -> None:
        await self._opened.wait()


def _credentials(security: dict[str, Any]) -> CredentialsT | None:
    if security["sasl_plain_username"]:
        return faust.SASLCredentials(
            username=security["sasl_plain_username"],
            password=security["sasl_plain_password"],
            mechanism=security["sasl_mechanism"],
            ssl_context=security["ssl_context"],
        )
    return faust.SSLCredentials(security["ssl_context"]) if security["ssl_context"] else None


async def serve(config: Config, learned: bytes | None) -> None:
    """Work until SIGTERM or SIGINT. If a part fails instead, stop the others and raise its exception."""
    app = WorkerApp(config, learned)
    working = asyncio.create_task(app.work())
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, working.cancel)
    while not working.done() and not app.crashed:
        await asyncio.wait([working], timeout=0.2)
    working.cancel()
    failure = app.crash_reason or (working.exception() if working.done() and not working.cancelled() else None)
    if not failure:
        log.info("stopping")
        threading.excepthook = lambda _: None  # without a broker, Faust's consumer thread ends in a traceback
    await asyncio.wait([asyncio.create_task(app.stop())], timeout=_STOPPING_SECONDS)
    if failure:
        raise failure
