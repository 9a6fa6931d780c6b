"""Hand-made records for tests."""

import numpy as np

from streamdet.ingest.records import Batch, Decoded, Records
from streamdet.network import TCP, pack_address
from streamdet.times import MINUTE, SECOND

T0 = 1_700_000_040 * SECOND  # on a minute


def flows(seconds, src="10.0.0.1", dst="192.0.2.1", duration=0, origin=T0, **columns):
    """Records that end at these seconds after `origin`. Each other argument is one value or one for each."""
    ends = origin + (np.atleast_1d(seconds) * SECOND).astype(np.int64)
    records = Records.zeros(len(ends))
    records.end[:], records.start[:] = ends, ends - (np.asarray(duration) * SECOND).astype(np.int64)
    for column, addresses in (records.src, src), (records.dst, dst):
        column[:] = np.array(
            [pack_address(a) for a in ([addresses] if isinstance(addresses, str) else addresses)], np.uint64
        )
    usual = {"proto": TCP, "src_port": 50000, "dst_port": 443, "flags": 27, "flows": 1, "packets": 10, "bytes": 5000}
    for name, value in (usual | columns).items():
        getattr(records, name)[:] = value
    return records


def decoded(rows, stream="default", lateness=MINUTE):
    return Decoded([Batch(stream, rows, lateness)])


def in_end_order(*batches):
    records = Records.concatenate(batches)
    return records.take(np.argsort(records.end, kind="stable"))
