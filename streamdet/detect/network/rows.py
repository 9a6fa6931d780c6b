"""A slice as one row of named numbers."""

from dataclasses import dataclass
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from streamdet.arrays import Floats
from streamdet.slicing.keys import CLASSES
from streamdet.slicing.summary import HISTOGRAMS, PACKETS, CountSummary, TrafficSummary
from streamdet.times import SECOND, to_datetime

VOLUMES = ("flows", "packets", "bytes")
TRAFFIC_COLUMNS = (*VOLUMES, *(f"{name}_percent" for name in CLASSES), *(f"{name}_entropy" for name in HISTOGRAMS))
_TRAFFIC_GRAIN = np.array([1, 1, 100, *[0.5] * len(CLASSES), *[0.05] * len(HISTOGRAMS)])
_FEWEST_RECORDS = 50  # for a mix or an entropy to mean anything
_LARGEST = 1e30  # keeps fourth powers, and the seasons' single precision, finite


@dataclass(eq=False)
class Row:
    names: tuple[str, ...]
    values: Floats  # NaN where missing
    grain: Floats  # the least difference that means anything in each column


def row_of(summary: TrafficSummary | CountSummary, partial: bool) -> Row:
    if isinstance(summary, CountSummary):
        values = np.where(np.isfinite(summary.values), summary.values, np.nan).clip(-_LARGEST, _LARGEST)
        return Row(summary.names, values, np.where(values % 1 > 0, 0.0, 1.0))
    volumes = summary.totals.sum(axis=0)
    values = np.full(len(TRAFFIC_COLUMNS), np.nan)
    values[: len(VOLUMES)] = volumes
    if not partial and volumes[PACKETS] and (records := summary.histograms.sum(axis=1)).min() >= _FEWEST_RECORDS:
        shares = summary.histograms / records[:, None]
        entropies = -(shares * np.log2(np.maximum(shares, 1e-30))).sum(axis=1)
        values[len(VOLUMES) :] = np.concatenate([100 * summary.totals[:, PACKETS] / volumes[PACKETS], entropies])
    return Row(TRAFFIC_COLUMNS, values, _TRAFFIC_GRAIN)


def local_clock(time: int, timezone: str) -> int:
    """`time` as the wall clocks of that zone show it."""
    offset = to_datetime(time).astimezone(ZoneInfo(timezone)).utcoffset() or timedelta()
    return time + int(offset.total_seconds()) * SECOND
