"""Events added to the Abilene week: streamdet beside other detectors, at equal alarm rates.

    python -m benchmarks.backbone [OD.csv [SEED [WEEKS]]]

Each detector's threshold flags 1% of the untouched week's last five days, so only the ranking of its scores matters.
An event is found if one of its windows is flagged that is not flagged in the untouched week.
"""

import math
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.peers import PEERS
from streamdet.config import Config
from streamdet.detect.network import residual
from streamdet.ingest.records import Batch, Decoded, Windows
from streamdet.pipeline import Pipeline, run_in_process
from streamdet.times import DAY, MINUTE

WINDOW = 10 * MINUTE
WARM_UP = 2 * DAY // WINDOW
CITIES = 11


def added(size, shared_by_city=False, windows=1, spacing=24):
    """Events of `size` bytes a window: in one flow, or shared by the flows that end at one city."""

    def lay(week, rng):
        counts, starts = week.copy(), np.arange(WARM_UP + 7, len(week) - windows - 8, spacing)
        spans = [slice(start, start + windows) for start in starts + rng.integers(0, 8, len(starts))]
        for span in spans:
            if shared_by_city:
                counts[span, rng.integers(CITIES) :: CITIES] += size / CITIES
            else:
                counts[span, rng.integers(CITIES**2)] += size
        return counts.round(), spans

    return lay


EVENTS = {
    "25 MB, one flow": added(25e6),
    "50 MB, one flow": added(50e6),
    "120 MB, one flow": added(120e6),
    "120 MB, eleven flows": added(120e6, shared_by_city=True),
    "15 MB for 4 hours": added(15e6, windows=24, spacing=72),
}


def streamdet(counts, tests=("residual", "structure")):
    names = tuple(f"{column:03}" for column in range(counts.shape[1]))
    batch, pipeline = Batch("default", Windows(WINDOW * np.arange(len(counts)), names, counts), 0), Pipeline(Config())
    reports = [*run_in_process(pipeline, [Decoded([batch])]), *pipeline.finish()]
    return np.array([max((t.score or 0) - t.threshold for t in r.tests if t.test in tests) for r in reports])


def without(look):
    def scores(counts):
        with patch.object(residual, f"_{look.upper()}_COST", math.inf):
            return streamdet(counts)

    return scores


def textbook_pca(counts):
    """The squared residual off six components, refitted hourly on the last two days."""
    scores = np.zeros(len(counts))
    for start in range(WARM_UP, len(counts), 6):
        past = counts[start - WARM_UP : start]
        components = np.linalg.eigh(np.cov(past.T))[1][:, -6:]
        centred = counts[start : start + 6] - past.mean(axis=0)
        scores[start : start + 6] = (centred**2).sum(axis=1) - ((centred @ components) ** 2).sum(axis=1)
    return scores


def z_score(counts):
    """The largest deviation of any column from its own moving mean."""
    mean, variance, scores = counts[0], (0.2 * counts[:20].mean(axis=0)) ** 2 + 1e6, []
    for row in counts:
        error = row - mean
        scores.append((np.abs(error) / np.sqrt(variance)).max())
        mean, variance = mean + 0.1 * error, 0.98 * variance + 0.02 * error**2 + 1e4
    return np.array(scores)


def streaming(peer):
    def scores(counts):
        rows = (counts - counts[:WARM_UP].mean(axis=0)) / (counts[:WARM_UP].std(axis=0) + 1)
        return np.concatenate([np.zeros(WARM_UP), peer(rows[:WARM_UP]).score_then_learn(rows[WARM_UP:])])

    return scores


DETECTORS = {
    "streamdet": streamdet,
    **{f"without the {look} look": without(look) for look in ("jump", "distance", "shift")},
    "without `structure`": lambda counts: streamdet(counts, tests=("residual",)),
    "z-score": z_score,
    "textbook PCA": textbook_pca,
    **{name: streaming(peer) for name, peer in PEERS.items()},
}


def recalls(detector, week, trials):
    usual = detector(week)
    limit = np.quantile(usual[WARM_UP:], 0.99)
    for each in trials:
        alarms = [((detector(counts) > limit) & (usual <= limit), spans) for counts, spans in each]
        yield np.mean([new[span].any() for new, spans in alarms for span in spans])


def main(path="../shared/data/abilene/od.csv", seed=1, weeks=5):
    week = np.array([line.split(",")[1:] for line in Path(path).read_text().splitlines()[1:]], float)
    rng = np.random.default_rng(int(seed))
    trials = [[lay(week, rng) for _ in range(int(weeks))] for lay in EVENTS.values()]
    print("| Share found |", " | ".join(EVENTS), "|\n|" + "---|" * (len(EVENTS) + 1))
    print("| events |", " | ".join(str(sum(len(spans) for _, spans in each)) for each in trials), "|")
    for name, detector in DETECTORS.items():
        print(f"| {name} |", " | ".join(f"{share:.2f}" for share in recalls(detector, week, trials)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
