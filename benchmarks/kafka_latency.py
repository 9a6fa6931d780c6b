"""How long after a slice becomes closable its verdict is on Kafka, on a live feed with one-second slices."""

import asyncio
import json
import time

import numpy as np

from benchmarks.goflow2 import as_json
from benchmarks.kafka_load import PARTITIONS, deal, open_producer, traffic
from streamdet.times import SECOND
from tests.support.kafka import consume, create_topic
from tests.support.worker import Worker

_SETTLING_SECONDS = 35  # the warm-up, and loading the compiled code
_HOLD_SECONDS = 2  # the lateness, and as much again to spread flows back
_BURSTS = 10  # a second
_DIFFERENT_SECONDS = 3


def latencies(address, topic, rate, seconds):
    """Every slice's report is published right after its alerts, so each slice gives a sample."""
    create_topic(address, topic, PARTITIONS, {"retention.bytes": str(1 << 29), "segment.bytes": str(1 << 27)})
    bursts = _bursts(rate)
    with Worker(address, topic, [topic], {"slicing.slice": "1s", "slicing.lateness": "1s"}) as worker:
        worker.wait_until_ready()
        first = int(time.time()) + 2
        last = first + _SETTLING_SECONDS + seconds
        began = asyncio.run(_feed(address, topic, bursts, range(first, last + _HOLD_SECONDS + 1)))

        def published():
            return {
                json.loads(m.value)["start"] // SECOND: m.timestamp / 1000 for m in consume(address, f"{topic}.slices")
            }

        worker.wait_for(lambda: last - 1 in published(), "the last slice", 900)
        times = published()
    return np.array([times[second] - began[second + 1 + _HOLD_SECONDS] for second in range(last - seconds, last)])


def _bursts(rate):
    """A few seconds of traffic, each as joined messages and the digits of its second, to be sent again and again."""
    simulation, bursts = traffic(int(60 * rate), 1), []
    for number in range(_DIFFERENT_SECONDS):
        second = simulation.scenario.start + number * SECOND
        records = simulation.between(second, second + SECOND).batches[0].rows
        records = records.take(np.linspace(0, len(records) - 1, int(rate)).astype(int))
        records.start = np.maximum(records.start, second)
        shares = np.array_split(np.arange(len(records)), _BURSTS)
        bursts.append((b":%d" % (second // SECOND), [b"\n".join(as_json(records.take(rows))) for rows in shares]))
    return bursts


async def _feed(address, topic, bursts, seconds):
    """Returns when the first burst of each second was handed to the producer."""
    began = {}
    async with open_producer(address) as producer:
        for second in seconds:
            digits, texts = bursts[second % len(bursts)]
            for number, text in enumerate(texts):
                values = text.replace(digits, b":%d" % second).split(b"\n")
                await asyncio.sleep(second + (number + 1) / _BURSTS - time.time())
                began.setdefault(second, time.time())
                await deal(producer, topic, values)
    assert began[seconds[-1]] < seconds[-1] + 2, "this machine cannot produce at that rate; lower --live-rate"
    return began
