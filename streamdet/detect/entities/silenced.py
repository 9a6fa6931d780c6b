"""The cells that a "do not learn" silence covers."""

from collections.abc import Sequence
from ipaddress import ip_network

import numpy as np

from streamdet.alerts.silences import Silence
from streamdet.arrays import U64, Ints
from streamdet.network import within
from streamdet.slicing import keys


def rows_not_to_learn(row_keys: U64, silences: Sequence[Silence]) -> Ints:
    """A silence that names a kind covers findings, not cells, and is applied to those."""
    covered = np.zeros(len(row_keys), np.bool_)
    for silence in silences:
        if silence.learn or silence.kind or not (silence.prefix or silence.port):
            continue
        is_port = keys.split_tags(row_keys[:, 2])[0] == keys.PORT
        if silence.prefix:
            covered |= ~is_port & within(row_keys[:, :2], ip_network(silence.prefix))
        else:
            covered |= is_port & (row_keys[:, 1] & np.uint64(0xFFFF) == silence.port_number)
    return np.flatnonzero(covered)
