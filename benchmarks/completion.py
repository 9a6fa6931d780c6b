"""Matrix completion beside column means and a rank-1 fit: the relative error on hidden cells.

python -m benchmarks.completion MATRIX      # whitespace-separated, such as the Abilene week
"""

import sys

import numpy as np

from streamdet.models import complete


def hidden(matrix, share_known, seed=0):
    return np.where(np.random.default_rng(seed).random(matrix.shape) < share_known, matrix, np.nan)


def error(estimate, truth, gappy):
    gaps = np.isnan(gappy)
    return np.linalg.norm((estimate - truth)[gaps]) / np.linalg.norm(truth[gaps])


def rank_one_fit(gappy):
    """Plain alternating least squares, as in Crovella's course."""
    known, values = ~np.isnan(gappy), np.nan_to_num(gappy)
    right = np.ones(gappy.shape[1])
    for _ in range(30):
        left = values @ right / np.maximum(known @ right**2, 1e-30)
        right = left @ values / (left**2 @ known)
    return np.outer(left, right)


def errors(truth, share_known, seed=0):
    """Of column means, a rank-1 fit and `complete`."""
    gappy = hidden(truth, share_known, seed)
    estimates = np.nanmean(gappy, axis=0), rank_one_fit(gappy), complete(gappy).filled
    return [error(estimate, truth, gappy) for estimate in estimates]


def main(path):
    truth = np.loadtxt(path)
    print("| Cells known | Column means | Rank 1 | `complete` |\n|---|---|---|---|")
    for share in (0.05, 0.3, 0.8):
        means = np.mean([errors(truth, share, seed) for seed in range(3)], axis=0)
        print(f"| {share:.0%} | {' | '.join(f'{mean:.1%}' for mean in means)} |")


if __name__ == "__main__":
    main(sys.argv[1])
