"""Simulated goflow2 traffic on a real broker, and a worker measured while it reads that."""

import asyncio
import time
from dataclasses import dataclass, replace
from pathlib import Path

from aiokafka import AIOKafkaProducer

from streamdet import state
from streamdet.config import Config
from streamdet.pipeline import Pipeline, run_in_process
from streamdet.simulation.scenario import Scenario
from streamdet.simulation.simulator import Simulation
from streamdet.times import MINUTE, SECOND, rfc3339
from tests.support.deployment import served
from tests.support.kafka import create_topic
from tests.support.worker import Worker

PARTITIONS = 4
WARM_UP = 30 * MINUTE
_KEY = b"\x9a\x1c\x05\xe2"  # as with goflow2's `formatter.key`; Quix Streams skips messages without one
_DEALT_AT_ONCE = 2000


@dataclass
class Cost:
    rate: float  # records per CPU-second
    peak: int  # bytes


def traffic(records_per_slice, slices, attacks=()):
    """The first `WARM_UP` is for learning. A Monday morning carries about half as much again as the week's average."""
    hosts = min(100_000, records_per_slice // 5)
    return Simulation(Scenario(WARM_UP + slices * MINUTE, 0.67 * records_per_slice, hosts, attacks))


def learn(simulation, path):
    """So that every measured slice is scored with all tests on."""
    pipeline = Pipeline(Config())
    list(run_in_process(pipeline, Simulation(replace(simulation.scenario, duration=WARM_UP))))
    list(pipeline.finish())
    state.write_file(path, state.pack(pipeline.state))
    return path


def after_warm_up(simulation, step=2 * SECOND):
    scenario = simulation.scenario
    for start in range(scenario.start + WARM_UP, scenario.start + scenario.duration, step):
        for batch in simulation.between(start, start + step).batches:
            yield batch.rows


async def deal(producer, topic, values):
    """In turn to all partitions, as goflow2 does."""
    sent = []
    for start in range(0, len(values), _DEALT_AT_ONCE):
        for partition in range(PARTITIONS):
            batch = producer.create_batch()
            for value in values[start + partition : start + _DEALT_AT_ONCE : PARTITIONS]:
                assert batch.append(key=_KEY, value=value, timestamp=None)
            if batch.record_count():
                sent.append(await producer.send_batch(batch, topic, partition=partition))
    await asyncio.gather(*sent)


def open_producer(address):
    return AIOKafkaProducer(bootstrap_servers=address, max_batch_size=900_000)


def fill(address, topic, pieces):
    """`pieces` are lists of messages. Returns their number."""

    async def run():
        count = 0
        async with open_producer(address) as producer:
            for values in pieces:
                await deal(producer, topic, values)
                count += len(values)
        return count

    create_topic(address, topic, PARTITIONS)
    return asyncio.run(run())


def cpu_seconds(worker):
    return worker.metric("process_cpu_seconds_total")


def memory(worker, kind):
    """`VmRSS` is the present size and `VmHWM` the peak. Linux only."""
    return int(Path(f"/proc/{worker.process.pid}/status").read_text().split(f"{kind}:")[1].split()[0]) * 1024


def measure(address, name, topic, records, simulation, learned):
    """From the first records read, which leaves out imports as for the peers, until the last slice is scored."""
    last = ("default", rfc3339(simulation.scenario.start + simulation.scenario.duration - MINUTE))
    with Worker(address, name, [topic], {}, ["--state", learned]) as worker:
        worker.wait_for(lambda: worker.metric("streamdet_records_total"))
        before, began = worker.metric("streamdet_records_total"), cpu_seconds(worker)
        worker.wait_for(lambda: time.sleep(1) or last in served(address, name).totals, "the last slice", 3600)
        spent = cpu_seconds(worker) - began
        assert worker.metric("streamdet_records_total") == records
        return Cost((records - before) / spent, memory(worker, "VmHWM"))
