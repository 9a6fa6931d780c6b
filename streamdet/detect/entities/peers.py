"""Hosts against their peers, for what a host's own past cannot show: it has misbehaved since it was first seen.

Each host is a row of its habits. A few components describe how clients, servers and resolvers behave; what is left
of a host's unanswered attempts after that fit is compared with what is left of other hosts'.
"""

from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats, Ints
from streamdet.detect.entities.baselines import Baselines
from streamdet.detect.entities.measures import FLOORS, FLOWS, PEERS
from streamdet.models.svd import IncrementalSVD
from streamdet.slicing import keys
from streamdet.slicing.hashing import group, hash_pairs

_FEWEST_HOSTS = 30
_ROWS_LEARNED = 256
_RUNNERS_UP = 2  # this many hosts may be as odd without making it normal
_WATCHED = (keys.TCP_PROBE, keys.UDP_UNANSWERED)
_MEASURES = [PEERS, FLOWS]


@dataclass
class PeerModel:
    svd: IncrementalSVD = field(default_factory=lambda: IncrementalSVD(max_rank=8, fixed_rank=3, half_life=64))

    def step(self, baselines: Baselines, learn: bool) -> tuple[Ints, Floats]:
        """The baseline rows whose count of peers exceeds what other hosts leave unexplained, and by what ratio."""
        rows, hosts, columns, habits = _habits(baselines)
        if len(habits) < _FEWEST_HOSTS:
            return rows[:0], np.zeros(0)
        odd, ratios = [rows[:0]], [np.zeros(0)]
        if self.svd.weight:
            centred = habits - self.svd.mean
            for column in _WATCHED:
                residual = centred[:, column] - centred @ (self.svd.basis.T @ self.svd.basis[:, column])
                usual = max(0.0, float(np.partition(residual, -1 - _RUNNERS_UP)[-1 - _RUNNERS_UP]))
                chosen = np.flatnonzero((columns == column) & (residual[hosts] > usual))
                odd.append(rows[chosen])
                ratios.append(np.exp(residual[hosts[chosen]] - usual))
        if learn:
            trusted = np.ones(len(habits))
            trusted[hosts[baselines.tainted[rows] > 0]] = 0
            stride = -(-len(habits) // _ROWS_LEARNED)
            self.svd.learn(habits[::stride], trusted[::stride], elapsed=1)
        return np.concatenate(odd), np.concatenate(ratios)


def _habits(baselines: Baselines) -> tuple[Ints, Ints, Ints, Floats]:
    """The baseline rows of active hosts, each one's place in the matrix of habits, and that matrix."""
    # Only what a host has done for a while and still does.
    rows = np.flatnonzero(baselines.mean[:, FLOWS] >= 1)
    rows = rows[keys.split_tags(baselines.key[rows, 2])[0] == keys.HOST]
    rows = rows[np.argsort(baselines.id[rows])]
    levels = np.minimum(baselines.mean[rows], baselines.recent[rows].mean(axis=1))[:, _MEASURES]
    _, directions, classes = keys.split_tags(baselines.key[rows, 2])
    hosts, first = group(hash_pairs(baselines.key[rows, 0], baselines.key[rows, 1]))
    columns = directions * len(keys.CLASSES) + classes
    habits = np.zeros((len(first), len(_MEASURES), 2 * len(keys.CLASSES)))
    habits[hosts, :, columns] = np.log1p(levels / FLOORS[_MEASURES])
    return rows, hosts, columns, habits.reshape(len(first), len(_MEASURES) * 2 * len(keys.CLASSES))
