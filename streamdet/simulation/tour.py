"""The demo's traffic: a quiet spell to learn from, then one attack after another, without end."""

from collections.abc import Iterator
from itertools import count

from streamdet.config import Config
from streamdet.ingest.records import Decoded
from streamdet.simulation.scenario import MONDAY_MORNING, Attack, Scenario
from streamdet.simulation.simulator import Simulation
from streamdet.times import MINUTE

# Sizes are in flows a slice and times in slices, so the tour is the same at any slice length.
_ORDINARY_FLOWS = 2_000
_ATTACKS = (
    ("syn_flood", 3_000),
    ("port_scan", 300),
    ("exfiltration", 25),
    ("worm", 400),
    ("outage", 0),
    ("brute_force", 100),
    ("amplification", 250),
    ("host_scan", 300),
    ("carpet_bombing", 200),
    ("flood", 150),
)
_OPENING_ATTACKS = 7
_SETTLING = 20  # after the warm-up
_SPACING = 12
_LENGTH = 5


class Tour:
    """The opening is meant to be played at once, and ends just as an attack does. The sequel is meant to be paced."""

    def __init__(self, config: Config, seed: int, now: int | None = None) -> None:
        """With `now`, the opening ends at about that time."""
        self.slice = length = int(config.slicing.traffic_slice)
        self._quiet = config.detection.warm_up + _SETTLING + config.slicing.flow_spread // length
        self.opening_slices = self._quiet + (_OPENING_ATTACKS - 1) * _SPACING + _LENGTH
        start = MONDAY_MORNING if now is None else now - self.opening_slices * length
        scenario = Scenario(
            flows_per_minute=_ORDINARY_FLOWS * MINUTE / length,
            seed=seed,
            start=start // length * length,
            timezone=config.detection.timezone,
        )
        self.simulation = Simulation(scenario)
        self.position = scenario.start  # the end of the batch yielded last

    def opening(self) -> Iterator[Decoded]:
        for index in range(self.opening_slices):
            yield from self._play(index, 1)

    def sequel(self, batches_per_slice: int = 1) -> Iterator[Decoded]:
        for index in count(self.opening_slices):
            yield from self._play(index, batches_per_slice)

    def _play(self, index: int, batches: int) -> Iterator[Decoded]:
        number, phase = divmod(index - self._quiet, _SPACING)
        if number >= 0 and phase == 0:
            kind, flows = _ATTACKS[number % len(_ATTACKS)]
            self.simulation.schedule(
                Attack(kind, index * self.slice, _LENGTH * self.slice, flows * MINUTE / self.slice)
            )
        slice_start = self.position
        for batch in range(1, batches + 1):
            start, self.position = self.position, slice_start + self.slice * batch // batches
            yield self.simulation.between(start, self.position)
