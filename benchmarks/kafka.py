"""The service beside its peers, on the same records and the same real broker: `python -m benchmarks.kafka`.

Needs Linux, the `bench` extra and, at full size, 15 GB of temporary disk.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.goflow2 import as_json, as_protobuf
from benchmarks.kafka_latency import latencies
from benchmarks.kafka_load import WARM_UP, Cost, after_warm_up, fill, learn, measure, memory, traffic
from streamdet import state
from streamdet.config import Config
from streamdet.pipeline import PipelineState
from streamdet.service.detector.shard import Shard
from streamdet.service.topics import shard_of
from streamdet.simulation.scenario import Attack, Scenario
from streamdet.simulation.simulator import Simulation
from streamdet.times import MINUTE, SECOND
from tests.support.broker import Broker
from tests.support.deployment import served
from tests.support.kafka import consume, topics, with_admin
from tests.support.worker import Worker

PARTS = ("json", "peers", "protobuf", "flood", "spoofed", "latency", "memory")
SLOW_PEERS = {
    "quix_streams": ("Quix Streams, one windowed sum", 0.05),
    "faust_table": ("Faust agent with a Table", 0.01),
}


def better(costs):
    """Of two runs, since the first often pays for a cold disk cache."""
    return max(costs, key=lambda cost: cost.rate)


class Bench:
    def __init__(self, args, address, folder):
        self.args, self.address, self.folder = args, address, folder
        self.costs, self.notes = {}, []
        self._learned = None

    def learned(self):
        self._learned = self._learned or learn(traffic(self.args.records, 0), self.folder / "state")
        return self._learned

    def service(self, topic, encode, simulation, step=2 * SECOND):
        records = fill(self.address, topic, map(encode, after_warm_up(simulation, step)))
        names = topic, f"{topic}-again"
        return records, better(
            measure(self.address, name, topic, records, simulation, self.learned()) for name in names
        )

    def peer(self, name, topic, messages):
        command = [sys.executable, "-m", "benchmarks.kafka_peers", name, self.address, topic, str(int(messages))]

        def run():
            with tempfile.TemporaryDirectory() as folder:
                rate, peak = subprocess.check_output([*command, folder], text=True, timeout=1800).split()[-2:]
            return Cost(float(rate), int(peak))

        return better(run() for _ in range(2))

    def json(self):
        records, cost = self.service("json", as_json, traffic(self.args.records, self.args.slices))
        self.costs["hand-written counting loop"] = self.peer("counting_loop", "json", records)
        self.costs["**streamdet, goflow2 JSON**"] = cost
        if "peers" in self.args.parts:
            for name, (label, share) in SLOW_PEERS.items():
                self.costs[label] = self.peer(name, "json", share * records)
        detecting = self.detector_seconds("json")
        slicers = (records / cost.rate - detecting) / detecting
        self.notes.append(
            f"{records // self.args.slices:,} records a slice. The detector took {detecting / self.args.slices:.2f}"
            f" CPU-seconds a slice, so one keeps up with {slicers:.1f} busy slicers at this slice size, and with more"
            " as slices grow, since summaries are capped."
        )
        self.delete("json")

    def detector_seconds(self, name):
        """The same summaries again, with no slicer in the process."""
        shards = topics(self.address)[f"{name}.summaries"]
        number = shard_of("default", shards)
        messages = [message for message in consume(self.address, f"{name}.summaries") if message.partition == number]
        learned = state.read_file(self.learned(), PipelineState)
        shard = Shard.starting_from(Config(), number, shards, learned)
        began = time.process_time()
        for message in messages:
            shard.apply(message)
        return time.process_time() - began

    def protobuf(self):
        simulation = traffic(self.args.records, self.args.slices)
        _, self.costs["**streamdet, goflow2 protobuf**"] = self.service("protobuf", as_protobuf, simulation)

    def flood(self):
        """As many spoofed SYNs as ordinary records, throughout."""
        slices = max(1, self.args.slices // 2)
        flood = Attack("syn_flood", WARM_UP, slices * MINUTE, self.args.records)
        records, cost = self.service("flood", as_json, traffic(self.args.records, slices, (flood,)))
        self.costs["hand-written counting loop, spoofed flood"] = self.peer("counting_loop", "flood", records)
        self.costs["**streamdet, goflow2 JSON, spoofed flood**"] = cost
        self.delete("flood")

    def spoofed(self):
        sources = 10 * self.args.records
        # Addresses are drawn at random, and a few come twice.
        simulation = traffic(self.args.records, 1, (Attack("syn_flood", WARM_UP, MINUTE, 1.05 * sources),))
        label = f"**streamdet, protobuf, {sources:,} spoofed sources in one slice**"
        _, self.costs[label] = self.service("spoofed", as_protobuf, simulation, SECOND // 2)
        named = simulation.truth[0].subjects[0] in {
            subject for _, subject in served(self.address, "spoofed").incidents()
        }
        self.notes.append(f"The victim of the {sources:,} spoofed sources was {'named' if named else 'NOT NAMED'}.")

    def latency(self):
        full = self.costs.get("**streamdet, goflow2 JSON**")
        rate = self.args.live_rate or (full.rate / 2 if full else 50_000)
        delays = latencies(self.address, "live", rate, self.args.live_seconds)
        self.notes.append(
            f"At {rate:,.0f} records a second with `--slice 1s`, a closable slice's verdict reached Kafka after"
            f" {np.median(delays):.2f} s (median) and {np.quantile(delays, 0.99):.2f} s"
            f" (99th percentile of {len(delays)})."
        )

    def memory(self):
        slices, sizes = self.args.memory_slices, {}
        simulation = Simulation(Scenario(duration=slices * MINUTE, flows_per_minute=200))
        fill(self.address, "long", (as_protobuf(batch.rows) for piece in simulation for batch in piece.batches))
        with Worker(self.address, "long", ["long"]) as worker:
            for done in slices // 5, slices // 2, slices - 5:
                scored = "streamdet_slice_scoring_seconds_count"
                worker.wait_for(lambda n=done, m=scored: time.sleep(1) or worker.metric(m) >= n, "slices", 7200)
                sizes[done] = memory(worker, "VmRSS")
        self.notes.append(f"Memory: {', '.join(f'{size >> 20} MB after {n:,} slices' for n, size in sizes.items())}.")

    def delete(self, topic):
        with_admin(self.address, lambda admin: admin.delete_topics([topic]))

    def print(self):
        loop = self.costs.get("hand-written counting loop")
        print("| Consumer | Records per CPU-second | Times the loop | Peak memory |\n|---|--:|--:|--:|")
        for label, cost in self.costs.items():
            ratio = f"{cost.rate / loop.rate:.2f}" if loop else ""
            print(f"| {label} | {cost.rate:,.0f} | {ratio} | {cost.peak >> 20} MB |")
        print("", *(f"- {note}" for note in self.notes), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="`peers` needs `json`")
    parser.add_argument("--records", type=int, default=1_000_000, help="in each slice")
    parser.add_argument("--slices", type=int, default=4)
    parser.add_argument("--live-rate", type=float, help="records a second for `latency` (default: half of `json`'s)")
    parser.add_argument("--live-seconds", type=int, default=100)
    parser.add_argument("--memory-slices", type=int, default=10_000)
    args = parser.parse_args()
    prompt_deletion = {"log.retention.check.interval.ms": 5000, "log.segment.delete.delay.ms": 1000}
    with Broker(properties=prompt_deletion) as broker, tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, broker.address, Path(folder))
        try:
            for part in PARTS:
                if part in args.parts and part != "peers":
                    print(f"Measuring {part}", file=sys.stderr)
                    getattr(bench, part)()
        finally:
            bench.print()


if __name__ == "__main__":
    main()
