"""Which tests run on which view, and how they share the alert budget."""

import math
from functools import lru_cache

from streamdet.detect.entities import EntitiesView
from streamdet.detect.network import NetworkView
from streamdet.detect.records import RecordsView
from streamdet.times import DAY

# view: its share of the budget, and how its tests divide that share
TRAFFIC_TESTS = {
    "entities": (0.7, EntitiesView.TESTS),
    "network": (0.15, NetworkView.TRAFFIC_TESTS),
    "records": (0.15, RecordsView.TESTS),
}
COUNT_TESTS = {"network": (1.0, NetworkView.COUNT_TESTS)}


def threshold_for(budget: float, length: int) -> float:
    """The surprise that a normal slice reaches `budget` times a day, and at most once in 20 slices."""
    return -math.log10(min(budget * length / DAY, 0.05))


@lru_cache(maxsize=64)
def limits_for(counts: bool, budget: float, length: int) -> dict[tuple[str, str], float]:
    return {
        (view, test): threshold_for(budget, length) - math.log10(view_share * share / sum(tests.values()))
        for view, (view_share, tests) in (COUNT_TESTS if counts else TRAFFIC_TESTS).items()
        for test, share in tests.items()
    }
