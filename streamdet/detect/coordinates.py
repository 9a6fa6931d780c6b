"""The named coordinates of a packet or flow, in which regions of the records view are written."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamdet.arrays import Floats, Ints
from streamdet.network import ACK, FIN, PSH, RST, SYN, URG, protocol_name, service_name
from streamdet.slicing.keys import CLASSES, WELL_KNOWN
from streamdet.slicing.shapes import REGISTERED_PORTS, ShapeFields

FLAGS = {"SYN": SYN, "ACK": ACK, "PSH": PSH, "FIN": FIN, "RST": RST, "URG": URG}
MEASURES: dict[str, Callable[[ShapeFields], Floats]] = {
    "log10_packet_bytes": lambda shapes: np.log10(np.maximum(shapes.packet_size, 1)),
    "log10_packets": lambda shapes: np.log10(np.maximum(shapes.packets, 1)),
    "log10_seconds": lambda shapes: np.log10(1 + shapes.duration),
}
_PROTOCOLS = {protocol_name(number): number for number in range(256)}
_HIGH = "high"  # any port that is not a well-known service


def check_name(name: str) -> None:
    if name not in FLAGS and name not in MEASURES and name not in CLASSES and _service(name) is None:
        raise ValueError(
            f"{name[:60]!r} is not a coordinate of records, such as tcp/445, icmp, tcp_probe, SYN or log10_packets"
        )


@dataclass
class Coordinates:
    """Those of shapes, or of records if their exact service `ports` are given.

    A shape has only the class of a port that is not well known, so it counts as being on every such port.
    """

    shapes: ShapeFields
    ports: Ints | None = None

    def __call__(self, name: str) -> Floats:
        shapes = self.shapes
        if name in MEASURES:
            return MEASURES[name](shapes)
        if name in FLAGS:
            return (shapes.flags & FLAGS[name] > 0).astype(np.float64)
        if (service := _service(name)) is None:
            return np.asarray(shapes.traffic_class == CLASSES.index(name), np.float64)
        proto, port = service
        matches = shapes.proto == proto
        if port == _HIGH or (port and self.ports is None and not WELL_KNOWN[int(port)]):
            matches &= (shapes.port >= REGISTERED_PORTS) & ~WELL_KNOWN[shapes.port]
        elif port:
            matches &= (shapes.port if self.ports is None else self.ports) == int(port)
        return np.asarray(matches, np.float64)

    def ball(self) -> tuple[dict[str, float], float]:
        """A centre and radius that hold nearly all these records. Only the categories that all share are named."""
        proto, ports = int(self.shapes.proto[0]), self.shapes.port if self.ports is None else self.ports
        services = [service_name(proto, int(ports[0])), f"{protocol_name(proto)}/{_HIGH}", protocol_name(proto)]
        centre = dict.fromkeys([name for name in services if self(name).all()][:1], 1.0)
        if self(kind := CLASSES[self.shapes.traffic_class[0]]).all() and kind not in _PROTOCOLS:
            centre[kind] = 1.0
        if self.shapes.flags.any():
            centre |= {name: float(values[0]) for name in FLAGS if not np.ptp(values := self(name))}
        middle = {name: float(np.median(self(name))) for name in MEASURES}
        distances = np.sqrt(sum((self(name) - value) ** 2 for name, value in middle.items()))
        # Under 1, so that no record of another category lies inside.
        return centre | middle, float(np.clip(np.quantile(distances, 0.95) + 0.3, 0.3, 0.95))


def _service(name: str) -> tuple[int, str] | None:
    match = re.fullmatch(rf"(\w+)(?:/({_HIGH}|[1-9][0-9]{{0,4}}))?", name)
    if not match or match[1] not in _PROTOCOLS or (match[2] not in (None, _HIGH) and int(match[2]) > 65535):
        return None
    return _PROTOCOLS[match[1]], match[2] or ""
