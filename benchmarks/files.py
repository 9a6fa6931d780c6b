"""`streamdet detect` beside tools that only load the same files: `python -m benchmarks.files`.

Each figure is a whole process, from start to exit, in CPU-seconds. Needs Linux, tshark and the `bench` extra.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks import file_writers
from benchmarks.kafka_load import WARM_UP, learn, traffic
from streamdet.simulation import Scenario, Simulation
from streamdet.times import MINUTE, SECOND

STREAMDET = [sys.executable, "-m", "streamdet"]
TSHARK_FIELDS = (
    "frame.time_epoch ip.src ip.dst ip.proto ip.len tcp.srcport tcp.dstport tcp.flags udp.srcport udp.dstport"
)
TSHARK_PACKETS = 200_000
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


def write(name, simulation, path, skip=0):
    """Returns the number of one-way records."""
    count, scenario = 0, simulation.scenario
    step = max(SECOND, int(200_000 / scenario.flows_per_minute * 60) * SECOND)
    end = scenario.start + scenario.duration
    with path.open("wb") as file:
        for start in range(scenario.start + skip, end, step):
            for batch in simulation.between(start, min(start + step, end)).batches:
                getattr(file_writers, name)(file, batch.rows)
                count += len(batch.rows)
    return count


def compare(args, folder):
    one_way = traffic(args.records // args.slices, args.slices)
    two_way = Simulation(Scenario(**vars(one_way.scenario) | {"two_way": True}))
    learned, path, state = learn(one_way, folder / "learned"), folder / "input", folder / "state"
    print(
        "| Input | One-way records | `detect` | Records a second | Peak memory | Peer | Its time | Ratio |\n|"
        + "---|" * 8
    )
    for name in args.formats:
        write(name, Simulation(Scenario(duration=40 * MINUTE, flows_per_minute=500, two_way=True)), path)
        cost_of(*STREAMDET, "detect", path)  # compiles, the first time
        records = write(name, two_way if name in ("zeek", "argus") else one_way, path, WARM_UP)
        ours = cost_of(*STREAMDET, "detect", path, "--state", shutil.copy(learned, state))
        row = f"| {name} | {records:,} | {ours.seconds:.1f} s | {records / ours.seconds:,.0f} | {ours.megabytes} MB |"
        if name in TABLES:
            theirs = cost_of(sys.executable, "-c", PANDAS.format(TABLES[name]), path).seconds
            print(row, f"`pandas.read_csv` | {theirs:.1f} s | {ours.seconds / theirs:.2f} of its time |", flush=True)
        elif name == "pcap":
            fields = [word for field in TSHARK_FIELDS.split() for word in ("-e", field)]
            tshark = cost_of("tshark", "-n", "-r", path, "-c", TSHARK_PACKETS, "-T", "fields", *fields).seconds
            nfstream = cost_of(sys.executable, "-c", NFSTREAM, path).seconds
            for peer, theirs in ("NFStream", nfstream), ("tshark, scaled up", tshark * records / TSHARK_PACKETS):
                print(row, f"{peer} | {theirs:.0f} s | {theirs / ours.seconds:.1f} times as fast |", flush=True)
        else:
            print(row, "| | |", flush=True)


def scale(args, folder):
    print("\n| Native CSV | Time | Peak memory |\n|---|---|---|")
    for minutes in 40, 400:
        scenario = Scenario(duration=minutes * MINUTE, flows_per_minute=args.records / 200, hosts=10_000)
        records = write("native_csv", Simulation(scenario), folder / "input")
        cost = cost_of(*STREAMDET, "detect", folder / "input")
        print(f"| {records:,} records | {cost.seconds:.1f} s | {cost.megabytes} MB |", flush=True)


def main():
    formats = ["pcap", *TABLES, "goflow2_json"]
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
