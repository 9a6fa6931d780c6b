"""`streamdet analyze` on KDD Cup 1999, with default settings: ROC AUC of each method, and Owen's sweep over k.

python -m benchmarks.kdd99 FOLDER       # holds kddcup.data_10_percent.gz and corrected.gz
"""

import argparse
import csv
import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

OWENS_KS = "30,40,50,60,70,80,95,100,105,110,120"


def analyze(*words):
    """The result, CPU seconds and peak megabytes."""
    command = [sys.executable, "-m", "streamdet", "analyze", "--json", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return json.loads(printed), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def area_under_curve(scores):
    with scores.open() as lines:
        attacks, values = zip(
            *((row["label"] != "normal.", float(row["score"])) for row in csv.DictReader(lines)), strict=True
        )
    return roc_auc_score(attacks, values)


def compare_methods(training, test, methods, seeds):
    print(f"| Method | Mean ROC AUC of {seeds} seeds | Range | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, gzip.open(training, "rt") as lines:
        normal, scores = Path(folder, "normal.csv"), Path(folder, "scores.csv")
        normal.write_text("".join(line for line in lines if line.endswith(",normal.\n")))
        for method in methods:
            runs = []
            for seed in range(seeds):
                _, *cost = analyze(test, "--train", normal, "--method", method, "--seed", seed, "--scores", scores)
                runs.append((area_under_curve(scores), *cost))
            areas, seconds, peaks = np.transpose(runs)
            spread = f"{areas.min():.3f} to {areas.max():.3f}"
            print(
                f"| {method} | {areas.mean():.3f} | {spread} | {seconds.mean():.1f} | {peaks.max():.0f} |", flush=True
            )


def sweep_k(training):
    result, seconds, peak = analyze(training, "--method", "kmeans", "--k", OWENS_KS, "--choose-k", "entropy")
    print("\n| k | Mean distance | Label entropy |\n|---|---|---|")
    for trial in result["choice_of_k"]["trials"]:
        print(f"| {trial['k']} | {trial['mean_distance']:.3f} | {trial['label_entropy']:.4f} |")
    print(
        f"\n{result['rows']:,} rows: k = {result['choice_of_k']['k']}, {seconds:.0f} CPU seconds, {peak:.0f} MB at peak"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--methods", nargs="*", default=["pca", "kpca", "kmeans"])
    args = parser.parse_args()
    training = args.folder / "kddcup.data_10_percent.gz"
    compare_methods(training, args.folder / "corrected.gz", args.methods, args.seeds)
    sweep_k(training)


if __name__ == "__main__":
    main()
