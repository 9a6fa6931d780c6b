"""From flagged cells to the traffic behind them.

One event lights up a host, its peer, their prefixes, a port and the replies. The largest flagged cell is traced to
its traffic, every cell which that traffic accounts for is set aside, and so on until none is left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamdet.arrays import Floats, Ints, Mask
from streamdet.detect.entities import measures
from streamdet.detect.entities.traffic import (
    DESTINATION,
    DESTINATION_PREFIX,
    SERVICE,
    SOURCE,
    SOURCE_PREFIX,
    IndexedTraffic,
    facet_of,
)
from streamdet.slicing import keys

MAX_CULPRITS = 24  # a slice

_DOMINANT = 0.7
_STANDS_OUT = 0.35  # of a prefix or port, for a host to be the better lead
_EXPLAINED = 0.4
_UNSOLICITED = (keys.TCP_PROBE, keys.UDP_UNANSWERED, keys.UDP_REFLECTED, keys.ANY_ICMP)


@dataclass
class Flag:
    """A cell that departs from its past or from its peers."""

    row: int  # in the baselines
    cell: int  # in the summary; -1 if it has no traffic now
    entity_type: int
    direction: int
    traffic_class: int
    measure: int
    basis: str  # a span of time, or `peers`
    ratio: float  # to its ceiling
    surprise: float


@dataclass
class Culprit:
    flags: list[Flag]  # the one it was traced from, then those it accounts for
    core: Ints  # sample rows: the traffic itself, in one direction
    reach: Mask  # with the replies and side effects
    weights: Floats  # of every sample row, in the flagged measure
    fixed: dict[int, int]  # facet: a record with the value that nearly all of the core has


def trace(flags: Sequence[Flag], traffic: IndexedTraffic, cell_count: int) -> Iterator[Culprit]:
    """A flag whose traffic is not in the sample gives a culprit with an empty core."""
    by_measure = np.stack([traffic.occurrences, traffic.volume[:, 1], traffic.volume[:, 2]]) * traffic.novelty
    units = np.array([_unit(flag) for flag in flags])
    flag_of_cell = np.full(cell_count + 1, -1)
    flag_of_cell[[flag.cell for flag in flags]] = np.arange(len(flags))
    flag_of_cell[-1] = -1
    facets, records = np.nonzero(flag_of_cell[traffic.cells] >= 0)
    owners = flag_of_cell[traffic.cells[facets, records]]
    amounts = by_measure[units[owners], records]
    totals = np.bincount(owners, amounts, len(flags))

    sizes = np.bincount(owners, by_measure[0, records] + by_measure[2, records] / 65536, len(flags))
    order = sorted(range(len(flags)), key=lambda i: (*_precedence(flags[i]), totals[i] == 0, -sizes[i]))
    left, claimed, found = np.ones(len(flags), np.bool_), np.zeros(len(traffic.classes), np.bool_), 0
    for index in order:
        if not left[index] or found == MAX_CULPRITS:
            continue
        rows = records[owners == index]
        culprit = _follow(flags[index], rows[~claimed[rows]], by_measure[units[index]] * ~claimed, traffic)
        claimed |= culprit.reach
        left[index], found = False, found + 1
        explained = left & (np.bincount(owners, amounts * claimed[records], len(flags)) > _EXPLAINED * totals)
        culprit.flags += [flags[i] for i in np.flatnonzero(explained).tolist()]
        left &= ~explained
        yield culprit


def _unit(flag: Flag) -> int:
    return flag.measure if flag.measure in (measures.PACKETS, measures.BYTES) else measures.FLOWS


def _precedence(flag: Flag) -> tuple[bool, int]:
    """Causes before effects, and hosts before what contains them."""
    return flag.traffic_class in (keys.TCP_REPLY, keys.UDP_REPLY), flag.entity_type


def _follow(flag: Flag, rows: Ints, weights: Floats, traffic: IndexedTraffic) -> Culprit:
    if not weights[rows].any():
        return Culprit([flag], rows[:0], np.zeros(len(weights), np.bool_), weights, {})
    if flag.entity_type != keys.HOST:
        facet, host = max(
            ((f, traffic.leader(f, rows, weights)) for f in (SOURCE, DESTINATION)), key=lambda x: x[1].share
        )
        if host.share >= _STANDS_OUT:
            rows = rows[traffic.facets[facet, rows] == host.value]
    core, fixed = _narrow(rows, weights, traffic)
    wider = _widen(core, fixed, weights, traffic)
    if wider is not None:
        core, fixed = _narrow(wider, weights, traffic)
    if not fixed:
        fixed = {facet_of(flag.entity_type, flag.direction): int(rows[0])}
    return Culprit([flag], core, _reach(core, fixed, traffic) | _as_mask(rows, len(weights)), weights, fixed)


def _narrow(rows: Ints, weights: Floats, traffic: IndexedTraffic) -> tuple[Ints, dict[int, int]]:
    """Drop the background: keep the records that agree in every facet where one value dominates."""
    fixed = {}
    for facet in (DESTINATION, SOURCE, SERVICE, DESTINATION_PREFIX, SOURCE_PREFIX):
        leader = traffic.leader(facet, rows, weights)
        if leader.share >= _DOMINANT:
            rows, fixed[facet] = rows[traffic.facets[facet, rows] == leader.value], leader.record
    return rows, dict.fromkeys(fixed, int(rows[0]))


def _widen(core: Ints, fixed: dict[int, int], weights: Floats, traffic: IndexedTraffic) -> Ints | None:
    """The larger event that this traffic is a part of, if there is one."""
    record, own = int(core[0]), weights[core].sum()
    service = [SERVICE] if SERVICE in fixed else []
    if SOURCE in fixed and DESTINATION in fixed:  # one of many bots, or one of a scanner's many targets
        options = [np.flatnonzero(traffic.sharing(record, side, *service)) for side in (DESTINATION, SOURCE)]
        widest = max(options, key=lambda rows: weights[rows].sum())
        return widest if weights[widest].sum() >= 2 * own else None
    if traffic.classes[record] not in _UNSOLICITED or not service:
        return None
    if SOURCE in fixed:
        return _fellow_scanners(record, own, weights, traffic)
    for facets in (
        ([SERVICE], [DESTINATION_PREFIX, SERVICE]) if DESTINATION not in fixed else ([DESTINATION_PREFIX, SERVICE],)
    ):
        rows = np.flatnonzero(traffic.sharing(record, *facets))
        spread_thin = sum(host.share for host in traffic.ranking(DESTINATION, rows, weights, 3)) < 0.5
        if spread_thin and weights[rows].sum() >= 1.8 * own:
            return rows
    return None


def _fellow_scanners(record: int, own: float, weights: Floats, traffic: IndexedTraffic) -> Ints | None:
    rows = np.flatnonzero(traffic.sharing(record, SERVICE))
    senders = traffic.facets[SOURCE, rows]
    targets = np.bincount(senders[np.unique(traffic.pairs[rows], return_index=True)[1]], minlength=senders.max() + 1)
    scanning = (targets >= 3) & (np.bincount(senders, weights[rows]) >= own / 10)
    return rows[scanning[senders]] if np.count_nonzero(scanning) > 1 else None


def _reach(core: Ints, fixed: dict[int, int], traffic: IndexedTraffic) -> Mask:
    reach = traffic.between_same_hosts(core)
    record, facets = int(core[0]), traffic.facets
    same_service = facets[SERVICE] == facets[SERVICE, record]
    for side in (side for side in (SOURCE, DESTINATION) if side in fixed):
        involved = (facets[SOURCE] == facets[side, record]) | (facets[DESTINATION] == facets[side, record])
        if SERVICE in fixed and not (SOURCE in fixed and DESTINATION in fixed):  # the attempts that were answered
            reach |= involved & same_service & (traffic.novelty > 0.5)
        if traffic.classes[record] in _UNSOLICITED:  # the errors that routers send back
            reach |= involved & (traffic.classes == keys.ANY_ICMP)
    if (
        SOURCE not in fixed
        and DESTINATION not in fixed
        and SERVICE in fixed
        and traffic.classes[record] in _UNSOLICITED
    ):
        reach |= traffic.sharing(record, *(facet for facet in fixed if facet != SOURCE_PREFIX))
    return reach


def _as_mask(rows: Ints, size: int) -> Mask:
    mask = np.zeros(size, np.bool_)
    mask[rows] = True
    return mask
