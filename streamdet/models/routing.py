"""Which origin-destination flow explains an anomaly in link counts (Lakhina, Crovella and Diot, 2004)."""

from dataclasses import dataclass

import numpy as np

from streamdet.arrays import Floats


@dataclass
class FlowMatch:
    flow: int  # a column of the routing matrix
    size: float  # the traffic it gained, or lost if negative
    explained: float  # the share of the squared residual that this accounts for


def identify_flow(departure: Floats, routing: Floats, basis: Floats) -> FlowMatch:
    """The one flow whose change best explains a row's `departure` from the usual link counts.

    `routing` has a row per link and a column per flow. What lies along the rows of `basis`, the normal subspace,
    is left out of the comparison.
    """
    signatures = routing - basis.T @ (basis @ routing)
    residual = departure - basis.T @ (basis @ departure)
    lengths = np.einsum("ij,ij->j", signatures, signatures)
    overlaps = residual @ signatures
    sizes = np.divide(overlaps, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    flow = int(np.argmax(sizes * overlaps))
    return FlowMatch(flow, float(sizes[flow]), float(sizes[flow] * overlaps[flow] / (residual @ residual or 1.0)))
