"""Small attacks in real campus traffic: streamdet beside other detectors, at equal alarm rates.

    python -m benchmarks.campus CAPTURE.binetflow.xz [SEEDS]

streamdet must name the subject. The others see the network view's columns and cannot name anybody, so they get
credit for any new alarm during an attack; each is allowed as many alarms on the untouched capture as streamdet raises.
"""

import sys
from collections import Counter
from datetime import datetime

import numpy as np

from benchmarks.campus_attacks import SPAM_BOT, lay_attacks, one_way_without_flags, read_capture, sampled_one_in_ten
from benchmarks.peers import PEERS
from streamdet.config import Config
from streamdet.detect.network.rows import row_of
from streamdet.ingest.records import Batch, Decoded
from streamdet.pipeline import Pipeline
from streamdet.slicing.slicer import Slicer
from streamdet.times import MINUTE, from_datetime

RATES = 20, 85, 430  # flows a minute; the capture has about 4,300
WARM_UP = Config().detection.warm_up


class Run:
    def __init__(self, records):
        slicer, pipeline = Slicer(Config().slicing, "capture"), Pipeline(Config())
        slicer.add(Decoded([Batch("default", records, MINUTE)]))
        part = slicer.cut()
        summaries = {summary.start: summary for summary in part.traffic}
        self.reports = [*pipeline.accept(part), *pipeline.finish()]
        self.ends = np.array([report.start + report.length for report in self.reports])
        rows = np.log1p(np.nan_to_num([row_of(summaries[report.start], False).values for report in self.reports]))
        self.rows = (rows - rows[5:WARM_UP].mean(axis=0)) / (rows[5:WARM_UP].std(axis=0) + 0.01)
        by_id = {}
        for alert in (alert for report in self.reports for alert in report.alerts):
            if alert.id in by_id or (alert.severity != "info" and alert.test != "feed"):
                by_id.setdefault(alert.id, []).append(alert)
        self.incidents = list(by_id.values())

    def naming(self, attack):
        return [
            messages
            for messages in self.incidents
            if attack.during(from_datetime(datetime.fromisoformat(messages[0].time)))
            and {messages[0].subject.value, messages[-1].subject.value} & set(attack.subjects)
        ]

    def unexplained(self, truth):
        explained = {messages[0].id for attack in truth for messages in self.naming(attack)}
        return sum(m[0].id not in explained and m[-1].subject.value != SPAM_BOT for m in self.incidents)


def z_score(history, rows):
    return np.abs(rows).max(axis=1)


def textbook_pca(history, rows):
    components = np.linalg.svd(history, full_matrices=False)[2][:4]
    return ((rows - rows @ components.T @ components) ** 2).sum(axis=1)


def streaming(peer):
    # Repeated, because half-space trees score nothing before their 250th row.
    return lambda history, rows: peer(np.tile(history, (13, 1))).score_then_learn(rows)


BASELINES = {"z-score": z_score, "textbook PCA": textbook_pca} | {name: streaming(peer) for name, peer in PEERS.items()}


def baseline_recall(detector, clean, trials, alarms):
    def scores(run):
        return detector(run.rows[5:WARM_UP], run.rows[WARM_UP:])

    usual = scores(clean)
    episodes = [
        np.count_nonzero(np.diff(usual > limit, prepend=False) & (usual > limit)) for limit in np.sort(usual)[::-1]
    ]
    limit = np.sort(usual)[::-1][next((i for i, count in enumerate(episodes) if count > alarms), len(usual)) - 1]
    found = []
    for run, truth in trials:
        new = run.ends[WARM_UP:][(scores(run) > limit) & (usual <= limit)]
        found += [any(attack.during(time) for time in new) for attack in truth]
    return np.mean(found)


def recall(trials, tests=None):
    hits = [run.naming(attack) for run, truth in trials for attack in truth]
    return np.mean([any(tests is None or tests in m[-1].evidence["tests"] for m in hit) for hit in hits])


def outcome(trials):
    hits = [(attack, hit) for run, truth in trials for attack in truth if (hit := run.naming(attack))]
    missed = Counter(attack.name for run, truth in trials for attack in truth if not run.naming(attack))
    right = np.mean([hit[0][-1].kind in attack.kinds for attack, hit in hits])
    unexplained = np.mean([run.unexplained(truth) for run, truth in trials])
    incidents = np.mean([len(hit) for _, hit in hits])
    names = ", ".join(sorted(missed)) or "none"
    return f"{recall(trials):.2f} | {right:.2f} | {incidents:.2f} | {unexplained:.1f} | {names}"


def main(path, seeds=3):
    capture = read_capture(path)

    def trials(rate, export=lambda records, _: records):
        laid = ((seed, *lay_attacks(capture, rate, seed)) for seed in range(int(seeds)))
        return [(Run(export(records, seed)), truth) for seed, records, truth in laid]

    clean, by_rate = Run(capture), {rate: trials(rate) for rate in RATES}
    print(f"Untouched: {len(clean.incidents)} incidents, {clean.unexplained([])} beside the spam bot\n")
    print("| Share found, by flows a minute |", " | ".join(map(str, RATES)), "|\n|---|---|---|---|")
    rows = {"streamdet, naming the subject": recall}
    rows |= {
        f"of which `{t}` fired": lambda each, t=t: recall(each, t)
        for t in ("residual", "structure", "error_variance", "cluster")
    }
    rows |= {
        name: lambda each, d=d: baseline_recall(d, clean, each, len(clean.incidents)) for name, d in BASELINES.items()
    }
    for name, figure in rows.items():
        print(f"| {name} |", " | ".join(f"{figure(each):.2f}" for each in by_rate.values()), "|", flush=True)

    print(
        "\n| Input | Flows a minute | Found | Right kind | Incidents each | Unexplained | Ever missed |\n|" + "---|" * 7
    )
    for rate, each in by_rate.items():
        print(f"| two-way flows | {rate} | {outcome(each)} |")
    print(f"| one-way, no TCP flags | 430 | {outcome(trials(430, one_way_without_flags))} |", flush=True)
    print(f"| one packet in ten | 4,300 | {outcome(trials(4300, sampled_one_in_ten))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
