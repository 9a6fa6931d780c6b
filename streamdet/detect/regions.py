"""Regions of a view's space that an operator has marked as known-bad or known-good.

A region is a ball in named coordinates, not in the coordinates of the fitted components, so it means the same
traffic however the model moves. Coordinates that it does not name are free: deleting one widens the region.
"""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.detect.coordinates import check_name

View = Literal["network", "records"]

_MOST_COORDINATES = 1000
_DEPARTURES_NAMED = 12
_SMALLEST_DEPARTURE = 0.25  # of the largest one
_DEPARTURE_RADIUS = 0.5  # of the distance from normal, so a region never holds normal traffic


class Region(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    verdict: Literal["bad", "good"]
    view: View
    centre: Annotated[dict[str, float], msgspec.Meta(min_length=1, max_length=_MOST_COORDINATES)]
    radius: Annotated[float, msgspec.Meta(gt=0)]
    stream: str | None = None
    comment: str = ""

    def __post_init__(self) -> None:
        if not all(abs(value) < 1e100 for value in (self.radius, *self.centre.values())):
            raise ValueError("`centre` and `radius` must be finite numbers")
        if self.view == "records":
            for name in self.centre:
                check_name(name)

    def holds(self, coordinate: Callable[[str], Floats | float]) -> Mask:
        """Which points lie inside. `coordinate(name)` gives that coordinate of every point."""
        squared = sum((coordinate(name) - value) ** 2 for name, value in self.centre.items())
        return np.asarray(squared <= self.radius**2)

    def label(self) -> str:
        """How an alert's summary refers to the region."""
        return f"the known-{self.verdict} region" + (f' "{self.comment[:200]}"' if self.comment else "")


def regions_of(regions: Iterable[Region], view: View, stream: str, verdict: str | None = None) -> list[Region]:
    return [r for r in regions if r.view == view and r.stream in (None, stream) and verdict in (None, r.verdict)]


def region_evidence(view: View, stream: str, centre: dict[str, float], radius: float) -> dict[str, Any]:
    """The entries of an alert's evidence that let an operator mark it: as values, and as text for the rules file."""
    centre = {name: _rounded(value) for name, value in centre.items()}
    radius = _rounded(radius)
    pairs = ", ".join(f"{_quoted(name)} = {value}" for name, value in centre.items())
    text = (
        f'[[region]]\nverdict = "good"  # or "bad"\nview = "{view}"\nstream = {_quoted(stream)}\n'
        f"centre = {{ {pairs} }}\nradius = {radius}\n"
    )
    return {"region": {"view": view, "stream": stream, "centre": centre, "radius": radius}, "region_toml": text}


def departure_evidence(stream: str, names: Sequence[str], departures: Floats) -> dict[str, Any]:
    """`region_evidence` for a slice of the network view, given how far each column is from its forecast."""
    sizes = np.abs(np.nan_to_num(departures))
    if not sizes.any():
        return {}
    largest = np.argsort(-sizes, kind="stable")[:_DEPARTURES_NAMED]
    centre = {names[i]: float(departures[i]) for i in largest if sizes[i] >= _SMALLEST_DEPARTURE * sizes.max()}
    return region_evidence("network", stream, centre, _DEPARTURE_RADIUS * math.hypot(*centre.values()))


def marked_departure(regions: Iterable[Region], stream: str, names: Sequence[str], departures: Floats) -> Region | None:
    """The network-view region that a slice lies in; known-bad wins.

    A known-good region counts only if it names the slice's largest departure, so it hides nothing larger than itself.
    """
    regions = regions_of(regions, "network", stream)
    if not regions or not len(names):
        return None
    departures = np.nan_to_num(departures)
    point = dict(zip(names, departures.tolist(), strict=True))
    largest = names[int(np.abs(departures).argmax())]
    inside = [region for region in regions if region.holds(lambda name: point.get(name, 0.0))]
    bad = (region for region in inside if region.verdict == "bad")
    good = (region for region in inside if largest in region.centre)
    return next(bad, None) or next(good, None)


def known_bad_surprise(limit: float) -> float:
    """The surprise given to traffic in a known-bad region, whatever the model makes of it."""
    return limit + 1


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _quoted(text: str) -> str:
    # JSON's escapes are valid TOML, but JSON leaves DEL bare.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
