"""What the records view finds in simulated traffic with each kernel, and what a slice costs it.

python -m benchmarks.records_view [--seeds 5]
"""

import argparse
import copy
import time

import numpy as np
from threadpoolctl import threadpool_limits

from streamdet.config import Config, RecordsViewConfig
from streamdet.detect.findings import Context
from streamdet.detect.plan import limits_for
from streamdet.detect.records import RecordsView
from streamdet.simulation import Attack, Scenario, Simulation
from streamdet.slicing.traffic import summarise
from streamdet.times import MINUTE

QUIET_SLICES, FLOWS_PER_MINUTE = 40, 5000
CASES = {  # kind, flows a minute, and the test that should find it
    "Worm, 40 flows a minute": ("worm", 40, "structure"),
    "Worm, 150 flows a minute": ("worm", 150, "structure"),
    "2 odd flows a minute": ("rare_traffic", 2, "error_variance"),
    "20 odd flows a minute": ("rare_traffic", 20, "error_variance"),
}


def summaries(seed, minutes, *attacks):
    scenario = Scenario(flows_per_minute=FLOWS_PER_MINUTE, seed=seed, attacks=attacks)
    simulation = Simulation(scenario)
    for start in (scenario.start + minute * MINUTE for minute in minutes):
        records = simulation.between(start, start + MINUTE).batches[0].rows
        volume = np.column_stack([records.flows, records.packets, records.bytes])
        yield summarise("default", start, records, volume, Config().slicing)


def tests_fired(view, slices, context):
    readings = [reading for summary in slices for reading in view.step(summary, context).readings]
    return {reading.test for reading in readings if reading.findings}


def trial(kernel, quiet, attacked):
    """Whether each case is found, whether the quiet slices raise anything, and the CPU-seconds of a slice."""
    config = Config(records_view=RecordsViewConfig(kernel=kernel))
    view, context = RecordsView(), Context(config, limits_for(False, config.detection.alert_budget, MINUTE))
    tests_fired(view, quiet[:20], context)
    start = time.process_time()
    false_alarm = bool(tests_fired(view, quiet[20:], context))
    cost = (time.process_time() - start) / len(quiet[20:])
    found = [test in tests_fired(copy.deepcopy(view), slices, context) for test, slices in attacked]
    return [*found, false_alarm, cost]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = parser.parse_args().seeds
    results = {"linear": [], "rbf": [], "poly": []}
    for seed in range(1, seeds + 1):
        quiet, later = list(summaries(seed, range(QUIET_SLICES))), range(QUIET_SLICES, QUIET_SLICES + 5)
        attacked = [
            (test, list(summaries(seed, later, Attack(kind, QUIET_SLICES * MINUTE, 5 * MINUTE, rate))))
            for kind, rate, test in CASES.values()
        ]
        for kernel, rows in results.items():
            rows.append(trial(kernel, quiet, attacked))

    print(f"| Kernel | {' | '.join(CASES)} | No attack | ms a slice |\n|{'---|' * (len(CASES) + 3)}")
    for kernel, rows in results.items():
        *counts, cost = np.sum(rows, axis=0)
        print(f"| {kernel} | {' | '.join(f'{n:.0f} of {seeds}' for n in counts)} | {1000 * cost / seeds:.1f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
