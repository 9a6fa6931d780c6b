"""Fits each slice, and tests its components against those of a slow reference."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from streamdet.arrays import Floats
from streamdet.detect.records.normal import Normal
from streamdet.detect.records.scale import Scale
from streamdet.detect.records.space import Census, embed
from streamdet.models.matching import Components, Matching, match_components
from streamdet.times import DAY, HOUR

RANK = 20
# Records come in bursts, so a larger slice is hardly steadier than one of this many independent records.
_MOST_SAMPLES = 2000
_FLOOR_RECORDS = 2  # changes in directions that hold less than so many records' share of the variance are ignored
_LOSS_SHARE = 0.2  # of the test's alert budget
_MOST_ONSETS = 128
_ONGOING = 0.6  # of the limit: a change that has been flagged goes on while its surprise is above this


@dataclass(eq=False)
class Comparison:
    shapes: Census
    images: Floats  # of the shapes, in the space of the components
    reference: Components
    fit: Components
    matching: Matching  # with the reference
    last: Components | None  # the fit of the slice before
    floor: float

    @property
    def gain(self) -> float:
        """How far the slice's components are from being the reference's."""
        return float(self.matching.later_change.max(initial=0))

    @property
    def loss(self) -> float:
        """How far the reference's components are from being the slice's."""
        return float(self.matching.earlier_change.max(initial=0))


@dataclass(eq=False)
class StructureTest:
    gains: Scale = field(default_factory=lambda: Scale.bounded(max_shape=0.15))
    losses: Scale = field(default_factory=lambda: Scale.bounded(max_shape=0.15))
    last: Components | None = None
    last_generation: int = 0
    since: int | None = None  # when the ongoing change began
    onsets: list[tuple[str, int]] = field(default_factory=list)  # the subject and start of earlier changes

    def compare(self, shapes: Census, normal: Normal) -> Comparison:
        manifold, errors = normal.model.manifold, normal.model.errors
        images = manifold.images(embed(shapes.key))
        reference = manifold.components(RANK, samples=_MOST_SAMPLES)
        fit = Components.fit(images, shapes.weight, rank=RANK)
        fit = replace(fit, samples=min(float(shapes.weight.sum()), _MOST_SAMPLES))
        if errors is not None:  # they are those of one record, and a fit averages over many
            reference.errors = np.append(errors.variances, np.zeros(RANK))[: len(reference.variances)] / fit.samples
        floor = _FLOOR_RECORDS / fit.samples * max(manifold.total_variance, 1e-3)
        last = self.last if self.last_generation == manifold.generation else None
        self.last, self.last_generation = fit, manifold.generation
        return Comparison(shapes, images, reference, fit, match_components(reference, fit, floor), last, floor)

    def surprise(self, comparison: Comparison) -> float:
        gain = self.gains.surprise(comparison.gain) + math.log10(1 - _LOSS_SHARE)
        return max(0.0, gain, self.losses.surprise(comparison.loss) + math.log10(_LOSS_SHARE))

    def learn(self, comparison: Comparison) -> None:
        for scale, score in (self.gains, comparison.gain), (self.losses, comparison.loss):
            if self.since is None:
                scale.learn(score)
            else:
                scale.drop_lead_in()

    def is_habit(self, subject: str, since: int) -> bool:
        """Note this change, and tell whether one like it began at about this hour on an earlier day."""
        if (subject, since) not in self.onsets:
            self.onsets = [*self.onsets[-_MOST_ONSETS:], (subject, since)]
        ages = (since - start + HOUR for earlier, start in self.onsets if earlier == subject)
        return any(DAY <= age <= 8 * DAY and age % DAY <= 2 * HOUR for age in ages)

    def needed(self, limit: float) -> float:
        """The surprise at which a change begins or goes on."""
        return limit if self.since is None else limit * _ONGOING

    def follow(self, changed: bool, now: int) -> None:
        if not changed:
            self.since = None
        elif self.since is None or self.since > now:  # a clock that was put right goes back
            self.since = now
