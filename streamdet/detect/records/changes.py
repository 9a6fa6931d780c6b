"""Says what a structural change consists of, in terms of the traffic behind the components."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from streamdet.alerts.describe import quantity, rounded, subject_filter
from streamdet.alerts.message import Subject
from streamdet.arrays import U64, Floats, Ints, Mask
from streamdet.detect.findings import Finding, Fit
from streamdet.detect.records.normal import Normal
from streamdet.detect.records.present import Slice
from streamdet.detect.records.space import Census, embed, look_up, services
from streamdet.detect.records.structure import Comparison
from streamdet.detect.records.traffic import Traffic
from streamdet.models.matching import Components, Matching, match_components
from streamdet.network import service_name
from streamdet.slicing.keys import WELL_KNOWN
from streamdet.slicing.shapes import describe_shape, unpack_shapes
from streamdet.slicing.summary import TrafficSummary

_SHOWN = 8  # components on the page
_USUAL_SHAPES = 1024  # the heaviest, among which vanished traffic is sought
_MOVED = 3.0  # times its usual amount, or that much less
_BEYOND_CHANCE = 4.0  # between the roots of two counts: eight deviations of independent arrivals, which bursts are not
_ALONG = 0.6  # as far along a component as its main shape, to be part of the same change

_describe = lru_cache(maxsize=1024)(describe_shape)


def present_fit(comparison: Comparison) -> Fit:
    """The slice's leading components, paired with those of the reference."""
    fit, matching = comparison.fit, comparison.matching
    shown = min(_SHOWN, int(np.count_nonzero(fit.variances > comparison.floor)))
    main = _main_shapes(comparison.images, comparison.shapes.weight, fit.vectors[:shown])
    return Fit(
        spectrum=(fit.variances / (fit.total or 1.0)).round(5).tolist(),
        rank=shown,
        drift=matching.angles[:shown].round(1).tolist(),
        pairing=matching.pairing[:shown].tolist(),
        labels=[_describe(key) for key in comparison.shapes.key[main].tolist()],
    )


def _main_shapes(images: Floats, weights: Floats, vectors: Floats) -> Ints:
    """The shape that gives each component the most of its variance."""
    along = images @ vectors.T
    along -= weights @ along / weights.sum()
    main: Ints = (along**2 * weights[:, None]).argmax(axis=0)
    return main


@dataclass(eq=False)
class _Shift:
    """The present and the usual amount of every shape that matters to either fit."""

    now: Census
    usual: Census
    images: Floats  # about the reference's mean

    @classmethod
    def of(cls, shapes: Census, normal: Normal) -> "_Shift":
        heaviest = np.argsort(-normal.recent.weight, kind="stable")[:_USUAL_SHAPES]
        keys = np.union1d(shapes.key, normal.recent.key[heaviest])
        now = Census(keys, look_up(shapes.key, shapes.count, keys), look_up(shapes.key, shapes.weight, keys))
        manifold = normal.model.manifold
        return cls(now, normal.usual(keys), manifold.images(embed(keys)) - manifold.svd.mean)

    @property
    def gain(self) -> Floats:
        """In each shape's share of the weight."""
        return np.asarray(self.now.weight / self.now.weight.sum() - self.usual.weight / self.usual.weight.sum())

    def main_shapes(self, vectors: Floats, gained: bool) -> U64:
        """The shape that added the most variance along each vector, or took the most away."""
        places = np.flatnonzero((self.now if gained else self.usual).weight)
        change = (vectors @ self.images[places].T) ** 2 * self.gain[places]
        return np.asarray(self.now.key[places[change.argmax(axis=1) if gained else change.argmin(axis=1)]])

    def cause(self, direction: Floats) -> tuple[Mask, bool] | None:
        """The shapes that changed the variance in this direction, and whether they rose.

        Shares are relative: a flood, or just the morning, makes all else shrink. So there is a cause only where the
        records at one end of the direction moved in number too, by more than chance and general growth explain.
        """
        now, usual, gain, along = self.now.count, self.usual.count, self.gain, self.images @ direction
        blame = np.abs(gain) * along**2
        sides = [((gain > 0) & (now > _MOVED * usual), True), ((gain < 0) & (now * _MOVED < usual), False)]
        for moved, rise in sorted(sides, key=lambda side: -blame @ side[0]):
            main = np.where(moved, blame, -1).argmax()
            end = along * along[main] >= _ALONG * along[main] ** 2
            growth = (now @ ~end + 1) / (usual @ ~end + 1)
            expected = usual @ end * (max(growth, 1) if rise else min(growth, 1))
            more, less = (now @ end, expected) if rise else (expected, now @ end)
            if moved.any() and more >= _MOVED * less and more**0.5 - less**0.5 >= _BEYOND_CHANCE:
                return moved & end, rise
        return None


def change_finding(now: Slice, comparison: Comparison, surprise: float) -> Finding | None:
    """None if no traffic can be blamed for the difference between the fits."""
    shift, summary = _Shift.of(now.shapes, now.normal), now.summary
    if (found := shift.cause(_most_changed(comparison))) is None:
        return None
    cause, rise = found
    present, usual = shift.now.take(cause), shift.usual.take(cause)
    if rise:
        finding = _rise(now.traffic(present.key).on_main_port(), usual, surprise)
    else:
        finding = _drop(summary, present, usual, surprise)
    finding.evidence |= {"expected": usual.rates(summary.length), "components": _components(now, comparison, shift)}
    return finding


def _most_changed(comparison: Comparison) -> Floats:
    matching, reference = comparison.matching, comparison.reference
    if matching.later_change.max() < matching.earlier_change.max(initial=0):
        return np.asarray(reference.vectors[matching.earlier_change.argmax()])
    # Leave out what the reference already had of this direction, as far as it had it.
    vector = comparison.fit.vectors[matching.later_change.argmax()]
    familiar = 1 - (reference.noise + comparison.floor) / (reference.variances + comparison.floor)
    return np.asarray(vector - (reference.vectors @ vector * familiar) @ reference.vectors)


def _rise(traffic: Traffic, usual: Census, surprise: float) -> Finding:
    senders, (sender, receiver) = traffic.senders(), traffic.main_hosts()
    source = sender.value if sender and senders == 1 else f"{senders:,} hosts"
    text = (
        f"The mix of traffic has changed: {traffic.amount()} from {source} ({traffic.words()}) make up "
        f"{quantity(100 * traffic.share)}% of this slice; the usual number is {quantity(usual.count.sum())}"
    )
    finding = _finding(traffic.summary, traffic.main_port(), text, traffic.evidence(), surprise)
    finding.traffic, finding.size = traffic.sample_mask(), traffic.total
    finding.parties = [party for party in (sender, receiver) if party]
    return finding


def _drop(summary: TrafficSummary, now: Census, usual: Census, surprise: float) -> Finding:
    main, shapes = int(usual.count.argmax()), unpack_shapes(usual.key)
    stands_out = usual.count @ (services(shapes) == services(shapes)[main]) >= _ALONG * usual.count.sum()
    proto, port = int(shapes.proto[main]), int(shapes.port[main])
    subject = Subject("port", service_name(proto, port)) if stands_out and WELL_KNOWN[port] else None
    text = (
        f"The mix of traffic has changed: records such as {_describe(int(usual.key[main]))} fell to "
        f"{quantity(now.count.sum())} in this slice; {quantity(usual.count.sum())} are usual"
    )
    evidence = {"records": round(now.count.sum()), "observed": now.rates(summary.length)}
    evidence["capture_filter"] = subject_filter(subject) if subject else ""
    finding = _finding(summary, subject, text, evidence, surprise)
    finding.rise = False
    return finding


def _finding(
    summary: TrafficSummary, port: Subject | None, text: str, evidence: dict[str, Any], surprise: float
) -> Finding:
    subject = port or Subject("stream", summary.stream)
    return Finding("records", "structure", surprise, "structural_change", subject, text, evidence)


def _components(now: Slice, comparison: Comparison, shift: _Shift) -> dict[str, Any]:
    matching, fit, reference, last = comparison.matching, comparison.fit, comparison.reference, comparison.last
    born = shift.main_shapes(fit.vectors[matching.born], gained=True)
    died = shift.main_shapes(reference.vectors[matching.died], gained=False)
    return {
        "appeared": _listed(fit, matching.born, [now.traffic(key[None]).on_main_port().words() for key in born]),
        "vanished": _listed(reference, matching.died, [_describe(key) for key in died.tolist()]),
        "against_reference": _pairs(matching),
        "against_last_slice": last and _pairs(match_components(last, fit, comparison.floor)),
    }


def _listed(components: Components, indices: Ints, words: list[str]) -> list[dict[str, Any]]:
    shares = components.variances / (components.total or 1.0)
    return [
        {"component": index, "share_of_variance": rounded(shares[index]), "consists_of": text}
        for index, text in zip(indices.tolist(), words, strict=True)
    ]


def _pairs(matching: Matching) -> dict[str, Any]:
    angles = matching.angles.round(1).tolist()
    return {"change": rounded(matching.change), "pairing": matching.pairing.tolist(), "angles_degrees": angles}
