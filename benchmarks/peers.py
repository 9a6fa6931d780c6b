"""Other streaming detectors behind one interface, each with its package's default settings.

    peer = PEERS["half-space trees"](history)       # learns these rows first
    peer.score(rows)                                # larger is stranger; learns nothing
    peer.score_then_learn(rows)                     # row by row, as on a stream

They need the `bench` extra. Pass rows whose columns are on comparable scales, such as z-scores.
"""

import numpy as np


class Peer:
    def learn(self, rows):
        for row in self.points(rows):
            self.learn_one(row)

    def score(self, rows):
        return np.array([self.score_one(row) for row in self.points(rows)])

    def score_then_learn(self, rows):
        scores = []
        for row in self.points(rows):
            scores.append(self.score_one(row))
            self.learn_one(row)
        return np.array(scores)


class HalfSpaceTrees(Peer):
    """River's. It must be told each column's range, which is taken from `history`. It scores 0 until row 250."""

    def __init__(self, history, seed=0):
        from river.anomaly import HalfSpaceTrees

        ranges = zip(history.min(axis=0).tolist(), history.max(axis=0).tolist(), strict=True)
        limits = {column: (low, high if high > low else low + 1) for column, (low, high) in enumerate(ranges)}
        trees = HalfSpaceTrees(limits=limits, seed=seed)
        self.score_one, self.learn_one = trees.score_one, trees.learn_one
        self.learn(history)

    def points(self, rows):
        return (dict(enumerate(row)) for row in rows.tolist())


class RandomCutForest(Peer):
    """AWS's Rust implementation, through krcf."""

    def __init__(self, history, seed=0):
        from krcf import RandomCutForest

        forest = RandomCutForest({"dimensions": history.shape[1], "shingle_size": 1, "random_seed": seed})
        self.score_one, self.learn_one = forest.score, forest.update
        self.learn(history)

    def points(self, rows):
        return rows.tolist()


class KitNet(Peer):
    """PySAD's. By design it trains only at the start of a stream: here, on all of `history`."""

    def __init__(self, history, seed=0):
        from pysad.models import KitNet

        mapping = max(1, len(history) // 11)
        net = KitNet(grace_feature_mapping=mapping, grace_anomaly_detector=len(history) - mapping, random_state=seed)
        self.score_one, self.learn_one = net.score_partial, net.fit_partial
        self.learn(history)

    def points(self, rows):
        return rows


PEERS = {"half-space trees": HalfSpaceTrees, "Random Cut Forest": RandomCutForest, "KitNET": KitNet}
