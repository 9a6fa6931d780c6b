"""False warnings in four simulated weeks with daily and weekly rhythm, a change to summer time and no attack.

python -m benchmarks.quiet_weeks [SEED [DAYS]]
"""

import sys
from collections import Counter

from streamdet.config.loading import load_config
from streamdet.pipeline import Pipeline, run_in_process
from streamdet.simulation import Scenario, Simulation
from streamdet.times import DAY

ZONE = "Europe/Prague"


def main(seed=1, days=28):
    config = load_config(None, {"detection.timezone": ZONE})
    scenario = Scenario(duration=int(days) * DAY, flows_per_minute=600, hosts=400, timezone=ZONE, seed=int(seed))
    incidents = {}
    for report in run_in_process(Pipeline(config), Simulation(scenario)):
        incidents |= {alert.id: alert for alert in report.alerts}
    warnings = [alert for alert in incidents.values() if alert.severity != "info"]
    for alert in warnings:
        print(alert.started, alert.kind, alert.test, alert.summary, file=sys.stderr)
    print("| Days | Budget | Warnings | By test | Info |\n|---|---|---|---|---|")
    tests = ", ".join(f"{test} {count}" for test, count in Counter(alert.test for alert in warnings).items())
    budget = config.detection.alert_budget * int(days)
    print(f"| {days} | {budget:g} | {len(warnings)} | {tests} | {len(incidents) - len(warnings)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
