"""Puts departures into an operator's words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamdet.alerts.describe import quantity, rates, rounded, with_prefix
from streamdet.alerts.message import Subject
from streamdet.arrays import Floats, Ints, Mask
from streamdet.config.detection import DetectionConfig
from streamdet.detect.findings import Finding
from streamdet.detect.network.columns import OFF, Departures
from streamdet.detect.network.rows import VOLUMES
from streamdet.detect.network.structure import RUN, Comparison
from streamdet.slicing.summary import BYTES, FLOWS, PACKETS

_COLUMNS_LISTED = 20
_OUTAGE = 0.25  # of the expected value
# A shift of all traffic is a warning only on a stream busy enough that no one user or download can cause it.
_BUSY_FLOWS = 300  # a slice
_FLOOD_OF_FLOWS, _FLOOD_OF_PACKETS = 3, 10  # times the expected value
_LEAST_CORRELATION = 0.5


@dataclass(eq=False)
class Scene:
    """A slice as it is reported."""

    stream: str
    length: int
    counts: bool
    names: list[str]
    slice_: Departures

    def count_finding(self, off: Mask, surprise: float, flow: dict[str, Any] | None) -> Finding:
        places, usual = self._strongest_first(off), self.slice_.usual
        observed, expected = self.slice_.values[places[0]], usual[places[0]]
        if observed > expected:
            kind = "surge" if abs(self.slice_.strengths[places[0]]) >= OFF else "unusual"
        else:
            kind = "outage" if 0 <= observed <= _OUTAGE * expected else "unusual"
        text = f"{self.names[places[0]]} is {_amount(observed)} where {_amount(expected)} is expected"
        if len(places) > 1:
            text += f"; {_listed([self.names[place] for place in places[1:]])} also off"
        evidence = self._evidence(places)
        if flow:
            change = f"{'gaining' if flow['size'] > 0 else 'losing'} {_amount(abs(flow['size']))}"
            text, evidence = f"{text}; the flow {flow['name']} {change} explains it", evidence | {"flow": flow}
        subject, rise = Subject("counter", self.names[places[0]]), bool(observed > expected)
        return Finding("network", "residual", surprise, kind, subject, text, evidence, rise=rise, size=self._size(off))

    def traffic_finding(self, off: Mask, surprise: float, settings: DetectionConfig) -> Finding | None:
        """None if the change is smaller than the operator's minimum sizes."""
        observed, expected = self.slice_.values[: len(VOLUMES)], self.slice_.usual[: len(VOLUMES)]
        change = self._rates_of(np.abs(observed - expected))
        if any(size < getattr(settings, f"min_{name}") for name, size in change.items()):
            return None
        places, now, usually = self._strongest_first(off), self._rates_of(observed), self._rates_of(expected)
        volumes = [place for place in places if place < len(VOLUMES)]
        lead = volumes[0] if volumes else places[0]
        rise = bool(self.slice_.values[lead] > self.slice_.usual[lead])
        kind = _traffic_kind(observed / np.maximum(expected, 1), off, rise)
        if volumes:
            text = f"Traffic on {self.stream} is {_rates(now)} where {_rates(usually)} is expected"
        else:
            usual = min(self.slice_.usual[lead], 100)  # a forecast knows nothing of percentages
            text = (
                f"The mix of traffic on {self.stream} changed: {self.names[lead]} is "
                f"{quantity(self.slice_.values[lead])} where {quantity(usual)} is expected"
            )
        evidence = {"observed": now, "expected": usually} | self._evidence(places)
        finding = Finding("network", "residual", surprise, kind, Subject("stream", self.stream), text, evidence)
        finding.severity = "warning" if kind in ("flood", "outage") and expected[FLOWS] >= _BUSY_FLOWS else "info"
        finding.rise, finding.size = rise, self._size(off)
        return finding

    def structure_finding(self, comparison: Comparison, members: list[str], surprise: float) -> Finding:
        matching = comparison.matching
        later, earlier = component_labels(comparison.later, members), component_labels(comparison.earlier, members)
        if matching.later_change.max() >= matching.earlier_change.max():
            changed, wording = comparison.later[matching.later_change.argmax()], "have begun to move together as {}"
        else:
            changed, wording = comparison.earlier[matching.earlier_change.argmax()], "no longer move together as {}"
        places = {name: place for place, name in enumerate(self.names)}
        label = component_labels(changed[None], members)[0]
        evidence = self._evidence(np.array([places[members[member]] for member in _loaded(changed)])) | {
            "components": [
                {"consists_of": label, "continues": int(partner), "angle": round(float(angle), 1)}
                for label, partner, angle in zip(later, matching.pairing, matching.angles, strict=True)
            ],
            "earlier_components": earlier,
            "appeared": [later[index] for index in matching.born],
            "vanished": [earlier[index] for index in matching.died],
        }
        text = f"Over the last {RUN} windows, counters of {self.stream} {wording.format(label)}"
        subject = Subject("stream", self.stream)
        return Finding("network", "structure", surprise, "structural_change", subject, text, evidence)

    def _rates_of(self, volumes: Floats) -> dict[str, float]:
        return rates(volumes[FLOWS], volumes[PACKETS], volumes[BYTES], self.length)

    def _strongest_first(self, off: Mask) -> Ints:
        places = np.flatnonzero(off)
        return places[np.argsort(-np.abs(self.slice_.strengths[places]), kind="stable")]

    def _size(self, off: Mask) -> float:
        return float(np.abs(self.slice_.strengths[off]).max())

    def _evidence(self, places: Ints) -> dict[str, Any]:
        values, usual, strengths = self.slice_.values, self.slice_.usual, self.slice_.strengths
        columns = [
            {
                "name": self.names[place],
                "observed": float(values[place]) if self.slice_.known[place] else None,
                "expected": float(f"{usual[place]:.6g}"),
                "spreads": rounded(strengths[place]),
            }
            for place in places[:_COLUMNS_LISTED]
        ]
        return {"columns": columns, "columns_off": len(places)}


def component_labels(directions: Floats, members: list[str]) -> list[str]:
    """`requests + replies - errors`: what each component consists of."""
    labels = []
    for direction in directions:
        first, *others = _loaded(direction)
        terms = (f" {'+' if direction[other] * direction[first] > 0 else '-'} {members[other]}" for other in others)
        labels.append(members[first] + "".join(terms))
    return labels


def _loaded(direction: Floats) -> list[int]:
    sizes = np.abs(direction)
    largest = np.argsort(-sizes, kind="stable")[:6]
    return [int(member) for member in largest if sizes[member] >= _LEAST_CORRELATION * sizes.max()]


def _traffic_kind(ratios: Floats, off: Mask, rise: bool) -> str:
    if not off[: len(VOLUMES)].any():
        return "unusual"
    if not rise:
        return "outage" if max(ratios[FLOWS], ratios[PACKETS]) <= _OUTAGE else "unusual"
    # A download multiplies bytes at least as much as packets.
    of_packets = off[PACKETS] and ratios[PACKETS] >= max(_FLOOD_OF_PACKETS, 2 * ratios[BYTES])
    return "flood" if of_packets or (off[FLOWS] and ratios[FLOWS] >= _FLOOD_OF_FLOWS) else "surge"


def _rates(rates: dict[str, float]) -> str:
    bits, packets = with_prefix(rates["bits_per_second"], "bit/s"), quantity(rates["packets_per_second"])
    return f"{bits}, {packets} packets/s and {quantity(rates['flows_per_second'])} flows/s"


def _amount(value: float) -> str:
    return with_prefix(value, "").replace(" ", "") if abs(value) >= 1e6 else quantity(value)


def _listed(names: list[str]) -> str:
    if len(names) > 3:
        return f"{names[0]}, {names[1]} and {len(names) - 2:,} more are"
    return f"{', '.join(names[:-1])} and {names[-1]} are" if len(names) > 1 else f"{names[0]} is"
