"""A bounded sample of weighted rows that stands for all of them."""

from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats


@dataclass(eq=False)
class Reservoir:
    """Priority sampling: a sum over `rows` with `weights` is an unbiased estimate of that over every row added."""

    capacity: int
    seed: int = 0

    rows: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    own_weights: Floats = field(default_factory=lambda: np.zeros(0))
    priorities: Floats = field(default_factory=lambda: np.zeros(0))
    threshold: float = 0.0  # the highest priority dropped so far
    added: int = 0  # rows

    @property
    def weights(self) -> Floats:
        return np.maximum(self.own_weights, self.threshold)

    def add(self, rows: Floats, weights: Floats, kept: float = 1.0) -> None:
        """Earlier rows keep the share `kept` of their weight."""
        draws = 1 - np.random.default_rng([self.seed, self.added]).random(len(rows))
        self.added += len(rows)
        priorities = np.concatenate([self.priorities * kept, weights / draws])
        self.threshold *= kept
        if len(priorities) > self.capacity:
            self.threshold = max(self.threshold, float(-np.partition(-priorities, self.capacity)[self.capacity]))
        stays = priorities > self.threshold
        old, new = stays[: len(self.rows)], stays[len(self.rows) :]
        self.rows = np.vstack([self.rows[old].reshape(-1, rows.shape[1]), rows[new]])
        self.own_weights = np.concatenate([self.own_weights[old] * kept, weights[new]])
        self.priorities = priorities[stays]
