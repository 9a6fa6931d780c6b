"""Says what a structural change consists of, in terms of the traffic behind the components."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from streamdet.alerts.describe import quantity, rounded
from streamdet.alerts.message import Subject
from streamdet.arrays import Floats, Ints, Mask
from streamdet.detect.findings import Finding, Fit
from streamdet.detect.records.normal import Normal
from streamdet.detect.records.space import Census, embed, look_up, services
from streamdet.detect.records.structure import Comparison
from streamdet.detect.records.traffic import Traffic
from streamdet.models.matching import Matching
from streamdet.network import service_name
from streamdet.slicing.keys import WELL_KNOWN
from streamdet.slicing.shapes import describe_shape, unpack_shapes
from streamdet.slicing.summary import TrafficSummary

_SHOWN = 8  # components on the page
_USUAL_SHAPES = 1024  # the heaviest, among which vanished traffic is sought
_MOVED = 2.0  # times its usual amount, or that much less
_ALONG = 0.6  # as far along a component as its main shape, to be part of the same change

_describe = lru_cache(maxsize=1024)(describe_shape)


def present_fit(comparison: Comparison) -> Fit:
    """The slice's leading components, paired with those of the slice before."""
    fit, matching = comparison.fit, comparison.with_last or comparison.matching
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
    along = vectors @ images.T
    along -= (along @ weights / weights.sum())[:, None]
    main: Ints = (along**2 * weights).argmax(axis=1)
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

    def cause(self, direction: Floats) -> tuple[Mask, bool]:
        """The shapes that changed the variance in this direction, and whether they rose.

        Shares are relative, so a flood makes everything else shrink: only shapes whose own count moved are blamed.
        """
        now, usual, along = self.now, self.usual, self.images @ direction
        gain = now.weight / now.weight.sum() - usual.weight / usual.weight.sum()
        rose = (gain > 0) & (now.count > _MOVED * usual.count)
        fell = (gain < 0) & (now.count * _MOVED < usual.count)
        blame = np.abs(gain) * along**2
        if not (rose | fell).any():
            rose, fell = gain >= 0, gain < 0
        rise = bool(blame @ rose >= blame @ fell and rose.any())
        moved = rose if rise else fell
        main = np.where(moved, blame, -1).argmax()
        return moved & (along * along[main] >= _ALONG * along[main] ** 2), rise


def change_finding(summary: TrafficSummary, comparison: Comparison, normal: Normal, surprise: float) -> Finding:
    shift = _Shift.of(comparison.shapes, normal)
    cause, rise = shift.cause(_most_changed(comparison))
    now, usual = shift.now.take(cause), shift.usual.take(cause)
    finding = _rise(summary, now, usual, surprise) if rise else _drop(summary, now, usual, surprise)
    finding.evidence["components"] = _components(comparison, shift)
    return finding


def _most_changed(comparison: Comparison) -> Floats:
    matching, reference = comparison.matching, comparison.reference
    if matching.later_change.max() < matching.earlier_change.max(initial=0):
        return np.asarray(reference.vectors[matching.earlier_change.argmax()])
    # Leave out what the reference already had of this direction, as far as it had it.
    vector = comparison.fit.vectors[matching.later_change.argmax()]
    familiar = 1 - (reference.noise + comparison.floor) / (reference.variances + comparison.floor)
    return np.asarray(vector - (reference.vectors @ vector * familiar) @ reference.vectors)


def _rise(summary: TrafficSummary, now: Census, usual: Census, surprise: float) -> Finding:
    traffic = Traffic.of(summary, summary.shapes.key.searchsorted(now.key)).on_main_port()
    senders, (sender, receiver) = traffic.senders(), traffic.main_hosts()
    source = sender.value if sender and senders == 1 else f"{senders:,} hosts"
    text = (
        f"The mix of traffic has changed: {traffic.amount()} from {source} ({traffic.words()}) make up "
        f"{quantity(100 * traffic.share)}% of this slice; {quantity(usual.count.sum())} of that shape are usual"
    )
    finding = _finding(summary, traffic.main_port(), text, traffic.evidence(), surprise)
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
    finding = _finding(summary, subject, text, {"records": round(now.count.sum())}, surprise)
    finding.rise = False
    return finding


def _finding(
    summary: TrafficSummary, port: Subject | None, text: str, evidence: dict[str, Any], surprise: float
) -> Finding:
    subject = port or Subject("stream", summary.stream)
    return Finding("records", "structure", surprise, "structural_change", subject, text, evidence)


def _components(comparison: Comparison, shift: _Shift) -> dict[str, Any]:
    matching, fit, reference = comparison.matching, comparison.fit, comparison.reference

    def listed(indices: Ints, vectors: Floats, shares: Floats, census: Census) -> list[dict[str, Any]]:
        keys = census.key[_main_shapes(shift.images, census.weight, vectors[indices])].tolist()
        return [
            {"component": index, "share_of_variance": rounded(shares[index]), "consists_of": _describe(key)}
            for index, key in zip(indices.tolist(), keys, strict=True)
        ]

    return {
        "appeared": listed(matching.born, fit.vectors, fit.variances / (fit.total or 1.0), shift.now),
        "vanished": listed(
            matching.died, reference.vectors, reference.variances / (reference.total or 1.0), shift.usual
        ),
        "against_reference": _pairs(matching),
        "against_last_slice": comparison.with_last and _pairs(comparison.with_last),
    }


def _pairs(matching: Matching) -> dict[str, Any]:
    angles = matching.angles.round(1).tolist()
    return {"change": rounded(matching.change), "pairing": matching.pairing.tolist(), "angles_degrees": angles}
