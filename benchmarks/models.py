"""Rows per CPU-second of each model beside its peers, scoring and then learning 100 columns.

python -m benchmarks.models [--batch 4096]
"""

import argparse
import time
from functools import partial

import numpy as np
from sklearn.decomposition import IncrementalPCA
from threadpoolctl import threadpool_limits

from benchmarks.peers import PEERS
from streamdet.models import ErrorVarianceModel, IncrementalSVD, KernelPCA, KMeans

COLUMNS, RANK, BATCHES = 100, 10, 24
PEER_ROWS = 1000  # they take one row at a time, so the size of a batch does not matter to them
MODELS = {
    "IncrementalSVD": IncrementalSVD,
    "ErrorVarianceModel": ErrorVarianceModel,
    "KernelPCA, RBF": KernelPCA,
    "KernelPCA, polynomial": partial(KernelPCA, "poly"),
    "KMeans": KMeans,
}


def make_batches(size):
    """Clusters near a subspace, with noise in every column."""
    random = np.random.default_rng(0)
    centres, basis = random.normal(0, 2, (8, RANK)), random.normal(0, RANK**-0.5, (RANK, COLUMNS))
    factors = centres[random.integers(8, size=(BATCHES, size))] + random.normal(size=(BATCHES, size, RANK))
    return factors @ basis + random.normal(0, 0.3, (BATCHES, size, COLUMNS))


def rate(step, batches):
    """The first two batches go untimed: they pay for imports, compilation and the first fit."""
    for batch in batches[:2]:
        step(batch)
    start = time.process_time()
    for batch in batches[2:]:
        step(batch)
    return sum(map(len, batches[2:])) / (time.process_time() - start)


def model_rate(model, batches):
    def step(batch):
        model.score(batch)
        model.learn(batch)

    model.learn(batches[0])
    return rate(step, batches[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--batch", type=int, default=4096, help="rows in a batch")
    batches = make_batches(parser.parse_args().batch)
    history, *later = make_batches(PEER_ROWS)[:7]
    peers = {name: rate(peer(history).score_then_learn, later) for name, peer in PEERS.items()}

    print("| Scoring and learning | Rows per CPU-second | Over the fastest peer |\n|---|---|---|")
    for name, speed in (peers | {name: model_rate(make(), batches) for name, make in MODELS.items()}).items():
        print(f"| {name} | {speed:,.0f} | {speed / max(peers.values()):.2f} |")

    ours, theirs = rate(IncrementalSVD(RANK).learn, batches), rate(IncrementalPCA(RANK).partial_fit, batches)
    print(f"\n| Update at rank {RANK} | Rows per CPU-second | Over IncrementalPCA |\n|---|---|---|")
    print(f"| IncrementalPCA | {theirs:,.0f} | 1.00 |\n| IncrementalSVD | {ours:,.0f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
