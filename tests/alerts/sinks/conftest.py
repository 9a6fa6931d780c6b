import asyncio
import time

import msgspec
import pytest

from streamdet.alerts.message import Alert, Subject
from streamdet.alerts.sinks import build_sinks
from streamdet.config.loading import validate
from streamdet.config.sinks import SinksConfig
from streamdet.times import MINUTE, rfc3339
from tests.support.monitoring import Receiver


class Driver:
    """Drives a sink as the service does, from a list that stands for the alerts topic, on a clock that can be set."""

    def __init__(self, **settings):
        self._config = validate(settings, SinksConfig, "test")
        self.topic = []
        self.committed = None
        self.shift = 0
        self.restart()

    def now(self):
        return time.time_ns() + self.shift

    def restart(self):
        [self.sink] = build_sinks(self._config, "edge")
        self.sink.clock = self.now
        self.sink.assign({0: self.committed})
        self._next = 0

    def publish(self, incident, sequence, status, age=0, **fields):
        alert = {
            "stream": "default",
            "started": rfc3339(self.now() - age - MINUTE),
            "time": rfc3339(self.now() - age),
            "severity": "warning",
            "test": "residual",
            "kind": "flood",
            "subject": Subject("host", "192.0.2.7"),
            "score": 9.4,
            "summary": "192.0.2.7 is flooded",
            "evidence": {"tests": ["residual"]},
        } | fields
        self.topic.append(
            (self.now(), msgspec.json.encode(Alert(id=incident, sequence=sequence, status=status, **alert)))
        )

    def step(self, later=0):
        self.shift += later
        while self._next < len(self.topic) and not self.sink.full:
            self.sink.offer(0, self._next, *self.topic[self._next])
            self._next += 1
        asyncio.run(self.sink.flush())
        self.committed = self.sink.positions().get(0, self.committed)


@pytest.fixture
def drive():
    return Driver


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
