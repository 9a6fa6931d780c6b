"""Consumers that only count goflow2 JSON: `python -m benchmarks.kafka_peers PEER BROKER TOPIC MESSAGES FOLDER`.

Each prints its messages per CPU-second from the first one on, and its peak memory. They need the `bench` extra.
"""

import os
import sys
import time
import uuid
from collections import defaultdict
from pathlib import Path


class Meter:
    def __init__(self, messages):
        self._wanted, self._seen, self._began = messages, 0, None

    def count(self, messages=1):
        if self._began is None:
            self._began = time.process_time()
        self._seen += messages
        if self._seen >= self._wanted:
            rate = self._seen / (time.process_time() - self._began)
            peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
            print("", rate, peak, flush=True)  # apart from whatever the peer has printed
            os._exit(0)


def counting_loop(broker, topic, group, meter, folder):
    import orjson
    from confluent_kafka import Consumer

    consumer = Consumer({"bootstrap.servers": broker, "group.id": group, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    flows, packets, octets = defaultdict(int), defaultdict(int), defaultdict(int)
    while True:
        messages = consumer.consume(5000, 0.1)
        for message in messages:
            flow = orjson.loads(message.value())
            host = flow["dst_addr"]
            flows[host] += 1
            packets[host] += flow["packets"]
            octets[host] += flow["bytes"]
        if messages:
            meter.count(len(messages))


def quix_streams(broker, topic, group, meter, folder):
    from quixstreams import Application
    from quixstreams.dataframe.windows import Sum

    app = Application(broker, consumer_group=group, auto_offset_reset="earliest", state_dir=folder, loglevel="ERROR")
    flows = app.topic(topic, timestamp_extractor=lambda flow, *_: flow["time_flow_end_ns"] // 1_000_000)
    frame = app.dataframe(flows).update(lambda _: meter.count())
    frame.tumbling_window(60_000, grace_ms=60_000).agg(bytes=Sum("bytes")).final()
    app.run()


def faust_table(broker, topic, group, meter, folder):
    import faust

    app = faust.App(group, broker=f"kafka://{broker}", datadir=folder, web_enabled=False, topic_partitions=4)
    octets = app.Table("bytes", default=int)

    @app.agent(app.topic(topic, key_serializer="raw"))
    async def count(flows):
        async for flow in flows:
            octets[flow["dst_addr"]] += flow["bytes"]
            meter.count()

    faust.Worker(app, loop=app.loop, loglevel="error", quiet=True, redirect_stdouts=False).execute_from_commandline()


if __name__ == "__main__":
    peer, broker, topic, messages, folder = sys.argv[1:]
    consume = {each.__name__: each for each in (counting_loop, quix_streams, faust_table)}[peer]
    consume(broker, topic, f"peer-{uuid.uuid4().hex}", Meter(int(messages)), folder)
