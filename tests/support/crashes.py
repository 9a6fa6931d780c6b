"""Feeds a deployment while its workers are killed, frozen, added and stopped, and its broker is restarted."""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from streamdet.times import MINUTE
from tests.support.deployment import Result, messages_of, served, served_through, simulate
from tests.support.kafka import consume, create_topic, produce
from tests.support.worker import Worker

_SETTINGS = {"kafka.session_timeout": "3s", "kafka.checkpoint_interval": "2s"}
# The feed stalls during disturbances, and a stalled replay would rightly be taken to have ended.
_WHILE_FEEDING = _SETTINGS | {"kafka.idle_after": "1d"}
_STREAMS = ("default", "campus")  # in different shards


@dataclass
class CrashRun:
    undisturbed: Result
    disturbed: Result
    records: int
    disturbances: Counter
    rebuilt_cuts: int
    repeated_slices: int


def crash_run(broker, name, kills, others=1, minutes=60, seed=1):
    """`others` is how often each of the other disturbances occurs."""
    rng, topic = random.Random(seed), f"{name}-flows"
    plan = ["kill"] * kills + ["freeze", "join_and_leave", "restart_broker"] * others
    rng.shuffle(plan)
    feeds = [simulate(duration=minutes * MINUTE, step=MINUTE, stream=s, seed=seed + i) for i, s in enumerate(_STREAMS)]
    by_minute = [messages_of(pieces) for pieces in zip(*feeds, strict=True)]
    create_topic(broker.address, topic, partitions=4)

    with _Deployment(broker, name, topic, rng) as deployment:
        for number, disturbance in enumerate(plan):
            share = by_minute[number * minutes // len(plan) : (number + 1) * minutes // len(plan)]
            deployment.disturb(disturbance, share)
        for worker in deployment.workers:
            worker.stop(signal.SIGKILL)
        with Worker(broker.address, f"{name}-calm", [topic]) as calm:
            records = sum(map(len, by_minute))
            calm.wait_for(lambda: _flows(served(broker.address, f"{name}-calm")) >= records, "all records", 900)
            undisturbed = served(broker.address, f"{name}-calm")
        disturbed = served_through(deployment.start(_SETTINGS), broker.address, name, undisturbed)
        rebuilt = sum(worker.log().count("unfinished cut") for worker in deployment.started)
    repeats = len(consume(broker.address, f"{name}.slices")) - len(disturbed.totals)
    return CrashRun(undisturbed, disturbed, records, Counter(plan), rebuilt, repeats)


def _flows(result):
    return sum(flows for flows, _, _ in result.totals.values())


class _Deployment(ExitStack):
    def __init__(self, broker, name, topic, rng):
        super().__init__()
        self._broker, self._name, self._topic, self._rng = broker, name, topic, rng
        self.started = []
        self.workers = [self.start(), self.start()]

    def start(self, settings=_WHILE_FEEDING):
        self.started.append(self.enter_context(Worker(self._broker.address, self._name, [self._topic], settings)))
        return self.started[-1]

    def disturb(self, disturbance, minutes):
        """Strikes a random moment after the victim has begun on new records."""
        for worker in self.workers:
            worker.wait_until_ready()
        self._rng.shuffle(self.workers)
        read = self._records_read()
        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(lambda: [produce(self._broker.address, self._topic, values) for values in minutes])
            deadline = time.monotonic() + 2
            while self._records_read() == read and time.monotonic() < deadline:
                time.sleep(0.005)
            time.sleep(self._rng.random() * 0.15)
            if disturbance == "restart_broker":
                feeding.result()  # the test's own producer is not what is being tested
            getattr(self, f"_{disturbance}")()
            feeding.result()

    def _records_read(self):
        return self.workers[0].metric("streamdet_records_total")

    def _kill(self):
        self.workers[0].stop(signal.SIGKILL)
        self.workers[0] = self.start()

    def _freeze(self):
        frozen, other = self.workers
        takeovers = _takeovers(other)
        frozen.process.send_signal(signal.SIGSTOP)
        other.wait_for(lambda: _takeovers(other) > takeovers, "the other worker to take over")
        frozen.process.send_signal(signal.SIGCONT)

    def _join_and_leave(self):
        self.workers.append(self.start().wait_until_ready())
        assert self.workers.pop(0).stop() == 0

    def _restart_broker(self):
        self._broker.stop(self._rng.choice([signal.SIGTERM, signal.SIGKILL]))
        self._broker.start()


def _takeovers(worker):
    return worker.log().count("hosting detectors [0, 1, 2, 3]")
