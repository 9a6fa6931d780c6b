"""How far cells of each sort usually overshoot their ceilings, so that unlike measures can be compared."""

from dataclasses import dataclass, field

import numpy as np

from streamdet.arrays import Floats, Ints
from streamdet.detect.entities.measures import MEASURES, SPANS

SORTS = 3 * 2 * 9


@dataclass
class Noise:
    scale: Floats = field(default_factory=lambda: np.ones((SORTS, len(SPANS), len(MEASURES))))

    def standardise(self, sorts: Ints, ratios: Floats) -> Floats:
        return np.log(np.maximum(ratios, 1)) / self.scale[sorts] * np.array([0.5, 1, 1])[:, None]

    def learn(self, sorts: Ints, ratios: Floats) -> None:
        pass
