"""The shared broker, and plain blocking calls to fill and read its topics.

A test module gets the fixtures by `from tests.support.kafka import broker, name  # noqa: F401`.
"""

import asyncio
import atexit
import functools
import time
import uuid

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from tests.support.broker import Broker


@functools.cache
def _running_broker():
    running = Broker().__enter__()
    atexit.register(running.__exit__)
    return running


@pytest.fixture(scope="session")
def broker():
    """One broker for the whole run, however many modules import this; `.address` is HOST:PORT."""
    return _running_broker()


@pytest.fixture
def name():
    """A name that no other test gives its deployment or topics."""
    return f"t{uuid.uuid4().hex[:8]}"


def wait_for(condition, what="the condition", seconds=180):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.2)
    return value


def with_admin(address, action):
    async def run():
        admin = AIOKafkaAdminClient(bootstrap_servers=address)
        await admin.start()
        try:
            return await action(admin)
        finally:
            await admin.close()

    return asyncio.run(run())


def topics(address):
    """The number of partitions of every topic."""
    return {topic["topic"]: len(topic["partitions"]) for topic in with_admin(address, lambda a: a.describe_topics())}


def create_topic(address, topic, partitions=1, settings=None):
    with_admin(address, lambda admin: admin.create_topics([NewTopic(topic, partitions, 1, topic_configs=settings)]))
    wait_for(lambda: topic in topics(address), f"topic {topic}")


def produce(address, topic, values, partitions=None, **options):
    """Deals the values out in turn to `partitions`, by default to all of them."""

    async def run():
        async with AIOKafkaProducer(
            bootstrap_servers=address, enable_idempotence=True, max_batch_size=1 << 18, linger_ms=5, **options
        ) as producer:
            targets = partitions or sorted(await producer.partitions_for(topic))
            sent = [await producer.send(topic, v, partition=targets[i % len(targets)]) for i, v in enumerate(values)]
            await asyncio.gather(*sent)

    asyncio.run(run())


def consume(address, topic):
    """Every message now in the topic; none if it does not exist."""
    partitions = [TopicPartition(topic, index) for index in range(topics(address).get(topic, 0))]

    async def run():
        messages = []
        async with AIOKafkaConsumer(
            bootstrap_servers=address, auto_offset_reset="earliest", fetch_max_wait_ms=20
        ) as consumer:
            consumer.assign(partitions)
            for partition, end in (await consumer.end_offsets(partitions)).items():
                while await consumer.position(partition) < end:
                    messages += (await consumer.getmany(partition, timeout_ms=200)).get(partition, [])
        return messages

    return asyncio.run(run()) if partitions else []
