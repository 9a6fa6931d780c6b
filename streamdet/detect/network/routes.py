"""The routing matrix, and the origin-destination flow that it names behind an anomaly on links."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from streamdet.alerts.describe import rounded
from streamdet.arrays import Floats, Mask
from streamdet.detect.network.columns import Departures
from streamdet.detect.network.subspace import Subspace
from streamdet.errors import UserError
from streamdet.ingest.tables import open_table, parse_number
from streamdet.models.routing import identify_flow

_LEAST_EXPLAINED = 0.5


@dataclass(eq=False)
class Routing:
    links: dict[str, int]  # rows of `shares`
    flows: tuple[str, ...]
    shares: Floats  # of each flow that crosses each link

    def flow_behind(self, slice_: Departures, subspace: Subspace, off: Mask) -> dict[str, Any] | None:
        """The flow that best explains the columns that are `off`, unless no single flow explains most of it."""
        places, rows = subspace.places, np.array([self.links.get(name, -1) for name in subspace.members])
        used = (rows >= 0) & slice_.known[places]
        if not (used & off[places]).any():
            return None
        weights = used / slice_.spread[places]
        departure = (slice_.values - slice_.expected)[places] * weights
        # Little is left to tell flows apart by once the normal subspace is a large part of the whole.
        basis = subspace.linear.svd.basis[: used.sum() // 8].reshape(-1, len(places))
        match = identify_flow(departure, self.shares[rows] * weights[:, None], basis)
        if match.explained < _LEAST_EXPLAINED or not self.shares[rows[used & off[places]], match.flow].any():
            return None
        return {"name": self.flows[match.flow], "size": rounded(match.size), "explained": round(match.explained, 2)}


@lru_cache(maxsize=4)
def load_routing(path: str) -> Routing:
    """A table whose header names the flows and whose first column names the links."""
    with open_table(path) as table:
        header, rows = table.layout.header, list(table.rows)
    if header is None or len(header) < 2:
        raise UserError(f"{path}: a routing matrix needs a header that names the flows, after a column of link names")
    links: dict[str, int] = {}
    shares = np.zeros((len(rows), len(header) - 1))
    for row, (line, (link, *cells)) in enumerate(rows):
        if len(cells) != shares.shape[1]:
            raise UserError(f"{path}, line {line}: has {len(cells) + 1} cells, but the header has {len(header)}")
        if links.setdefault(link.strip(), row) != row:
            raise UserError(f"{path}, line {line}: the link {link.strip()!r} is listed twice")
        for column, cell in enumerate(cells):
            share = parse_number(cell, table.layout.decimal_mark)
            if share is None or share < 0 or share > 1:
                raise UserError(f"{path}, line {line}: {cell!r} is not a share between 0 and 1")
            shares[row, column] = share
    return Routing(links, header[1:], np.nan_to_num(shares))
