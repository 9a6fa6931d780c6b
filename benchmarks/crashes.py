"""The long form of the crash test: `python -m benchmarks.crashes`."""

import argparse
import time

from tests.support.broker import Broker
from tests.support.crashes import crash_run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    began = time.monotonic()
    with Broker() as broker:
        run = crash_run(broker, "crashes", args.kills, 1 + args.kills // 40, 60 + 5 * args.kills, args.seed)
    same_totals = run.disturbed.totals == run.undisturbed.totals
    same_alerts = run.disturbed.alerts == run.undisturbed.alerts
    rows = {
        **{kind.replace("_", " "): count for kind, count in sorted(run.disturbances.items())},
        "records": f"{run.records:,}",
        "cuts rebuilt after a crash": run.rebuilt_cuts,
        "slices scored again after a crash": run.repeated_slices,
        "slice totals": f"{len(run.undisturbed.totals):,}, {'all the same' if same_totals else 'DIFFERENT'}",
        "alert messages": f"{len(run.undisturbed.alerts):,}, {'all the same' if same_alerts else 'DIFFERENT'}",
        "seconds": round(time.monotonic() - began),
    }
    print("| Against an undisturbed run | |\n|---|---|")
    for label, value in rows.items():
        print(f"| {label} | {value} |")
    raise SystemExit(not (same_totals and same_alerts))


if __name__ == "__main__":
    main()
