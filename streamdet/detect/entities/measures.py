"""What is measured of each cell, and over which spans of time."""

import numpy as np

from streamdet.arrays import Floats
from streamdet.slicing.hashing import count_distinct
from streamdet.slicing.summary import Cells

MEASURES = ("flows", "packets", "bytes", "peers", "variety", "shortfall")
FLOWS, PACKETS, BYTES, PEERS, VARIETY, SHORTFALL = range(6)

# A burst is one slice; a sustained level is the least of three in a row; a trend is a slow average,
# which pulses add up in.
SPANS = ("burst", "sustained", "trend")
BURST, SUSTAINED, TREND = range(3)
AMONG_PEERS = "peers"  # in place of a span, where the comparison is with other hosts

# Per slice, what any entity may do without it counting as a change. The shortfall is a ratio.
FLOORS = np.array([3, 1000, 500_000, 3, 3, 1.0])


def measure(cells: Cells) -> Floats:
    """A row per cell. The shortfall needs history, so it is left at zero."""
    values = np.zeros((len(cells.id), len(MEASURES)))
    values[:, :PEERS] = cells.volume
    values[:, PEERS:SHORTFALL] = count_distinct(cells.sketches)
    # UDP packets carry no count of flows, but there are at least as many flows as peers.
    uncounted = values[:, FLOWS] == 0
    values[uncounted, FLOWS] = values[uncounted, PEERS]
    return values
