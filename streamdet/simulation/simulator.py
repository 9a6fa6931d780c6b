"""Lays a scenario's attacks over its ordinary traffic, batch by batch."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from streamdet.ingest.records import ROLE_UNKNOWN, Batch, Decoded, Records, Tally
from streamdet.simulation.attacks import KINDS, SCRIPTS, Script
from streamdet.simulation.background import Background, arrivals
from streamdet.simulation.population import populate
from streamdet.simulation.rhythm import Rhythm
from streamdet.simulation.scenario import Attack, Scenario, Truth
from streamdet.times import HOUR, MINUTE, SECOND

_BATCH_RECORDS = 50_000
_WORLD, _CAST, _BACKGROUND, _ATTACK = range(4)


class Simulation:
    """Iterating gives `Decoded` batches in order of end time, the same ones every time.

    Attacks draw their own random numbers, so adding one leaves the rest of the traffic as it was.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        rng = self._rng(_WORLD)
        self._population = populate(scenario.hosts, rng)
        self._background = Background(self._population, rng)
        self._rhythm = Rhythm(scenario.timezone, rng)
        self._attacks: list[Attack] = []
        self.truth: list[Truth] = []
        for attack in scenario.attacks:
            self.schedule(attack)

    def schedule(self, attack: Attack) -> None:
        """Add an attack to the scenario's own."""
        if attack.kind not in SCRIPTS:
            raise ValueError(f"{attack.kind!r} is not one of {', '.join(KINDS)}")
        self._attacks.append(attack)
        start, subjects = self.scenario.start + attack.at, self._script(len(self.truth)).subjects
        self.truth.append(Truth(attack.kind, start, start + attack.duration, tuple(subjects)))

    def __iter__(self) -> Iterator[Decoded]:
        scenario = self.scenario
        fitting = int(60 * _BATCH_RECORDS / max(scenario.flows_per_minute, 1)) * SECOND
        step = scenario.step or min(max(fitting, SECOND), 6 * HOUR)
        end = scenario.start + scenario.duration
        for start in range(scenario.start, end, step):
            yield self.between(start, min(start + step, end))

    def records(self) -> Records:
        """The whole scenario at once."""
        return Records.concatenate([b.rows for d in self for b in d.batches if isinstance(b.rows, Records)])

    def between(self, start: int, end: int) -> Decoded:
        """The records that end in this span."""
        records = self._ordinary(start, end)
        for number, truth in enumerate(self.truth):
            if truth.start < end and start < truth.end:
                records = self._attacked(records, number, start, end)
        records = records.take(np.argsort(records.end, kind="stable"))
        if not self.scenario.two_way:
            records.role[:] = ROLE_UNKNOWN
        batches = [Batch(self.scenario.stream, records, lateness=MINUTE)] if len(records) else []
        return Decoded(batches, Tally(accepted={"simulated": len(records)}))

    def _ordinary(self, start: int, end: int) -> Records:
        edges = np.append(np.arange(start, end, MINUTE), end)
        flows = self.scenario.flows_per_minute * np.diff(edges) / MINUTE
        rng = self._rng(_BACKGROUND, start - self.scenario.start)
        return Records.concatenate(self._background.between(edges, flows, self._rhythm.at(edges[:-1]), rng))

    def _attacked(self, records: Records, number: int, start: int, end: int) -> Records:
        script, truth = self._script(number), self.truth[number]
        if script.play is None:
            involved = (records.src == script.silenced).all(axis=1) | (records.dst == script.silenced).all(axis=1)
            return records.take(~(involved & (truth.start <= records.end) & (records.end < truth.end)))
        edges = np.array([max(start, truth.start), min(end, truth.end)])
        rng = self._rng(_ATTACK, number, start - self.scenario.start)
        times = arrivals(edges, self._attacks[number].flows_per_minute * np.diff(edges) / MINUTE, rng)
        hostile = script.play(times, (times - truth.start) / (truth.end - truth.start), rng)
        np.maximum(hostile.start, truth.start, out=hostile.start)
        return Records.concatenate([records, hostile])

    def _script(self, number: int) -> Script:
        return SCRIPTS[self._attacks[number].kind](self._population, self._rng(_CAST, number))

    def _rng(self, *purpose: int) -> Generator:
        return np.random.default_rng([self.scenario.seed, *purpose])
