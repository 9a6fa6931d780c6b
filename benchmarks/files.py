"""`streamdet detect` beside tools that only load the same files: `python -m benchmarks.files`.

Each figure is a whole process, from start to exit, in CPU-seconds. Needs Linux, tshark and the `bench` extra.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from benchmarks import file_writers
from benchmarks.kafka_load import WARM_UP, traffic
from streamdet import state
from streamdet.config import Config
from streamdet.ingest.files import read_in_order
from streamdet.ingest.records import Decoded
from streamdet.pipeline import Pipeline, run_in_process
from streamdet.simulation import Scenario, Simulation
from streamdet.times import MINUTE, SECOND

STREAMDET = [sys.executable, "-m", "streamdet"]
TSHARK_FIELDS = (
    "frame.time_epoch ip.src ip.dst ip.proto ip.len tcp.srcport tcp.dstport tcp.flags udp.srcport udp.dstport"
)
TSHARK_PACKETS = 500_000
PACKETS_PER_FLOW = 7  # about, as written
NFSTREAM = "import sys, nfstream; sum(1 for _ in nfstream.NFStreamer(sys.argv[1], n_dissections=0, n_meters=1))"
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1], {})"
TABLES = {"zeek": "sep='\\t', skiprows=3, header=None", "argus": "", "nfdump": "", "native_csv": ""}


@dataclass
class Cost:
    seconds: float
    megabytes: int


def cost_of(*command):
    # A child starts with its parent's peak memory on record, so a small process in between does the measuring.
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-c", meter, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, kilobytes = done.stdout.split()
    return Cost(float(seconds), int(kilobytes) >> 10)


def better(command):
    """Of two runs, since the first often pays for a cold disk cache. `command` returns the words to run."""
    return min((cost_of(*command()) for _ in range(2)), key=lambda cost: cost.seconds)


def write(name, scenario, path):
    """Returns the number of one-way records, or of packets."""
    count, simulation = 0, Simulation(replace(scenario, two_way=name in ("zeek", "argus")))
    step = max(SECOND, int(100_000 / scenario.flows_per_minute * 60) * SECOND)
    end = scenario.start + scenario.duration
    with path.open("wb") as file:
        for start in range(scenario.start, end, step):
            for batch in simulation.between(start, min(start + step, end)).batches:
                rows = file_writers.as_packets(batch.rows) if name == "pcap" else batch.rows
                getattr(file_writers, name)(file, rows)
                count += len(rows)
    return count


def learn(path, duration, state_path):
    """From copies of the file set back in time, so that every slice of it is then scored."""
    pieces = list(read_in_order([path], Config().input))

    def earlier(by):
        for batch in (batch for piece in pieces for batch in piece.batches):
            rows = replace(batch.rows, start=batch.rows.start - by, end=batch.rows.end - by)
            yield Decoded([replace(batch, rows=rows)])

    pipeline, shifts = Pipeline(Config()), range(-(-WARM_UP // duration) * duration, 0, -duration)
    list(run_in_process(pipeline, chain.from_iterable(map(earlier, shifts))))
    state.write_file(state_path, state.pack(pipeline.state))


def peers(name, path, records):
    if name in TABLES:
        yield "`pandas.read_csv`", better(lambda: (sys.executable, "-c", PANDAS.format(TABLES[name]), path)).seconds
    elif name == "pcap":
        yield "NFStream", cost_of(sys.executable, "-c", NFSTREAM, path).seconds
        fields = [word for field in TSHARK_FIELDS.split() for word in ("-e", field)]
        tshark = cost_of("tshark", "-n", "-r", path, "-c", TSHARK_PACKETS, "-T", "fields", *fields).seconds
        yield "tshark, scaled up", tshark * records / TSHARK_PACKETS


def compare(args, folder):
    path, learned, duration = folder / "input", folder / "learned", args.slices * MINUTE
    print(
        "| Input | Records | `detect` | Peak memory | Short slices | Peer | Its time | Ours over its |\n|" + "---|" * 8
    )
    for name in args.formats:
        write(name, Scenario(duration=40 * MINUTE, flows_per_minute=500), path)
        cost_of(*STREAMDET, "detect", path)  # compiles, the first time
        flows = args.records / args.slices / (PACKETS_PER_FLOW if name == "pcap" else 1)
        records = write(name, replace(traffic(int(flows), 0).scenario, duration=duration), path)
        learn(path, duration, learned)
        ours = better(lambda: (*STREAMDET, "detect", path, "--state", shutil.copy(learned, folder / "state")))
        short = better(lambda: (*STREAMDET, "detect", path, "--slice", "6s"))
        row = f"| {name} | {records:,} | {ours.seconds:.1f} s | {ours.megabytes} MB | {short.seconds:.1f} s |"
        rivals = [f"{peer} | {s:.1f} s | {ours.seconds / s:.3g} |" for peer, s in peers(name, path, records)]
        for rival in rivals or ["| | |"]:
            print(row, rival, flush=True)


def scale(args, folder):
    print("\n| Native CSV | Time | Peak memory |\n|---|---|---|")
    for minutes in 40, 400:
        scenario = Scenario(duration=minutes * MINUTE, flows_per_minute=args.records / 200, hosts=10_000)
        records = write("native_csv", scenario, folder / "input")
        cost = better(lambda: (*STREAMDET, "detect", folder / "input"))
        print(f"| {records:,} records | {cost.seconds:.1f} s | {cost.megabytes} MB |", flush=True)


def main():
    formats = ["pcap", *TABLES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--slices", type=int, default=5)
    parser.add_argument("--formats", nargs="*", choices=formats, default=formats)
    parser.add_argument("--no-scaling", action="store_true")
    parser.add_argument("--also", nargs="*", default=[], metavar="FILE", help="time `detect` on these files too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.formats:
            compare(args, Path(folder))
        if not args.no_scaling:
            scale(args, Path(folder))
    print("\n| Command | Time |\n|---|---|")
    for words in ["--help"], *(["detect", name] for name in args.also):
        seconds = min(cost_of(*STREAMDET, *words).seconds for _ in range(2))
        print(f"| {' '.join(Path(word).name for word in words)} | {seconds:.2f} s |")


if __name__ == "__main__":
    main()
