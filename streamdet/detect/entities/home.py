"""Which addresses are the operator's own. Own hosts and the rest of the world vary in very different ways."""

from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_network

import numpy as np

from streamdet.arrays import U64, Mask
from streamdet.network import Network, within
from streamdet.slicing import keys
from streamdet.slicing.summary import Cells

_LEARN_EVERY = 8  # slices
_HOME_SHARE = 0.2  # of all flows, for a block to be taken as the operator's
_RATE = 0.05


@dataclass
class Home:
    """Where no networks are declared, these are the /16 and /32 blocks that much of the traffic starts or ends in."""

    shares: dict[int, float] = field(default_factory=dict)  # by block
    lessons: int = 0

    def holds(self, row_keys: U64, own_networks: tuple[str, ...]) -> Mask:
        inside = np.zeros(len(row_keys), np.bool_)
        if own_networks:
            for network in _parsed(own_networks):
                inside |= within(row_keys[:, :2], network)
        else:
            blocks = _blocks(row_keys)
            for block in (block for block, share in self.shares.items() if share >= _HOME_SHARE):
                inside |= blocks == block
        return inside

    def learn(self, cells: Cells, tick: int) -> None:
        if tick % _LEARN_EVERY or not len(cells.id):
            return
        prefixes = keys.split_tags(cells.key[:, 2])[0] == keys.PREFIX
        blocks, member = np.unique(_blocks(cells.key[prefixes]), return_inverse=True)
        flows = np.bincount(member, np.maximum(cells.volume[prefixes, 0], 1))
        shares = 2 * flows / max(flows.sum(), 1)  # each flow has two ends
        self.lessons += 1
        rate = max(_RATE, 1 / self.lessons)
        self.shares = {block: share * (1 - rate) for block, share in self.shares.items() if share > 0.002}
        for block, share in zip(blocks[shares > 0.02].tolist(), shares[shares > 0.02].tolist(), strict=True):
            self.shares[block] = self.shares.get(block, 0) + rate * share


def _blocks(row_keys: U64) -> U64:
    high, low = row_keys[:, 0], row_keys[:, 1]
    return np.where(high > 0, high >> np.uint64(32) << np.uint64(32), low >> np.uint64(16))


@lru_cache(maxsize=8)
def _parsed(networks: tuple[str, ...]) -> list[Network]:
    return [ip_network(network, strict=False) for network in networks]
