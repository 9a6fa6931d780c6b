"""However the input is laid out, the service decides as `detect` does."""

import asyncio
import json
from contextlib import ExitStack

import numpy as np
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewPartitions

from streamdet.service.kafka.chunks import CHUNK_BYTES
from streamdet.simulation.scenario import MONDAY_MORNING, Attack
from streamdet.times import MINUTE, SECOND
from tests.support.deployment import detected, messages_of, served, served_through, simulate, write_lines
from tests.support.kafka import consume, create_topic, produce, with_admin
from tests.support.worker import Worker


@pytest.mark.parametrize(("partitions", "workers"), [(1, 1), (8, 3)])
def test_any_number_of_partitions_and_workers(broker, name, hour, hour_detected, partitions, workers):
    create_topic(broker.address, name, partitions)
    with ExitStack() as stack:
        group = [stack.enter_context(Worker(broker.address, name, [name])) for _ in range(workers)]
        for worker in group:
            worker.wait_until_ready()
        produce(broker.address, name, hour)

        assert served_through(group[0], broker.address, name, hour_detected) == hour_detected
        assert sum(worker.metric("streamdet_records_total") for worker in group) == len(hour)
        for worker in group:
            assert worker.metric("streamdet_records_total") > 0
            shown = {alert_id for alert_id, _ in hour_detected.alerts}
            worker.wait_for(lambda w=worker, ids=shown: all(i in w.get("/page/overview") for i in ids), "the page")


def test_a_backlog_with_partitions_far_apart_and_one_empty(broker, name, hour, hour_detected):
    create_topic(broker.address, name, partitions=4)
    produce(broker.address, name, hour[::50], partitions=[0])  # read to its end in one fetch
    rest = [value + b" " * 500 for index, value in enumerate(hour) if index % 50]
    produce(broker.address, name, rest[: len(rest) // 2], partitions=[1])
    produce(broker.address, name, rest[len(rest) // 2 :], partitions=[2])

    with Worker(broker.address, name, [name]) as worker:
        assert served_through(worker, broker.address, name, hour_detected) == hour_detected


def test_an_added_partition_and_a_topic_that_appears_later(broker, name, hour, hour_detected):
    later, third = f"{name}-later", len(hour) // 3
    create_topic(broker.address, name)
    with Worker(broker.address, name, [name, later], {"kafka.idle_after": "1d"}) as worker:
        produce(broker.address, name, hour[:third])
        worker.wait_for(lambda: worker.metric("streamdet_records_total") == third)
        with_admin(broker.address, lambda admin: admin.create_partitions({name: NewPartitions(2)}))
        worker.wait_for(lambda: f"{name}/1" in worker.log(), "the new partition")
        produce(broker.address, name, hour[third : 2 * third])
        create_topic(broker.address, later)
        worker.wait_for(lambda: f"{later}/0" in worker.log(), "the new topic")
        produce(broker.address, later, hour[2 * third :])
        worker.wait_for(lambda: worker.metric("streamdet_records_total") >= len(hour))
        assert worker.stop() == 0

    with Worker(broker.address, name, [name, later]) as worker:
        assert served_through(worker, broker.address, name, hour_detected) == hour_detected


def test_compressed_and_transactional_input(broker, name, hour, hour_detected):
    async def in_transactions(values):
        async with AIOKafkaProducer(bootstrap_servers=broker.address, transactional_id=name) as producer:
            for end in producer.abort_transaction, producer.commit_transaction, producer.abort_transaction:
                await producer.begin_transaction()
                await asyncio.gather(*[await producer.send(name, value) for value in values])
                await end()

    create_topic(broker.address, name)
    *shares, last = np.array_split(np.array(hour, object), 5)
    for codec, share in zip(("gzip", "snappy", "lz4", "zstd"), shares, strict=True):
        produce(broker.address, name, share, compression_type=codec)
    asyncio.run(in_transactions(last))

    with Worker(broker.address, name, [name]) as worker:
        assert served_through(worker, broker.address, name, hour_detected) == hour_detected


def test_summaries_and_checkpoints_above_a_megabyte_and_their_cap(broker, name, tmp_path):
    flood = Attack("syn_flood", 30 * MINUTE, MINUTE, flows_per_minute=120_000)
    simulation = simulate(duration=32 * MINUTE, attacks=(flood,))
    values = messages_of(simulation)
    expected = detected(write_lines(tmp_path / "flows.ndjson", values))
    create_topic(broker.address, name, partitions=2)
    produce(broker.address, name, values)

    def has_full_chunk(topic):
        return any(len(message.value) > CHUNK_BYTES for message in consume(broker.address, f"{name}.{topic}"))

    settings = {"kafka.idle_after": "1d", "kafka.checkpoint_interval": "1s", "kafka.session_timeout": "4s"}
    with Worker(broker.address, name, [name], settings) as worker:
        worker.wait_for(lambda: worker.metric("streamdet_checkpoint_size_bytes") > 1.5e6, "a large checkpoint")
    assert has_full_chunk("summaries")
    assert has_full_chunk("checkpoints")
    with Worker(broker.address, name, [name]) as worker:
        result = served_through(worker, broker.address, name, expected)

    assert result.totals == expected.totals
    assert result.incidents() == expected.incidents()
    assert ("syn_flood", simulation.truth[0].subjects[0]) in result.incidents()


def test_clocks_too_large_for_a_commit_survive_a_restart(broker, name):
    rng = np.random.default_rng(1)

    def windows(minutes):
        times = MONDAY_MORNING / SECOND + 60 * np.array(minutes)
        rows = [{"time": t + shift, "stream": s, "counts": {"a": 1}} for t in times for s, shift in shifts.items()]
        return [json.dumps(row).encode() for row in rows]

    shifts = {rng.bytes(12).hex(): int(rng.integers(30)) for _ in range(300)}
    create_topic(broker.address, name)
    produce(broker.address, name, windows([1, 2, 3, 4]))
    with Worker(broker.address, name, [name]) as worker:
        worker.wait_for(lambda: worker.metric("streamdet_records_total") == 4 * len(shifts))
        assert worker.stop() == 0
    [bookmark] = with_admin(broker.address, lambda a: a.list_consumer_group_offsets(f"{name}.slicers")).values()
    assert "clocks_at" in bookmark.metadata

    produce(broker.address, name, windows([0]))
    with Worker(broker.address, name, [name]) as worker:
        worker.wait_for(lambda: worker.metric("streamdet_records_skipped_total", reason="late") == len(shifts))
        worker.wait_for(lambda: len(served(broker.address, name).totals) == 4 * len(shifts))
