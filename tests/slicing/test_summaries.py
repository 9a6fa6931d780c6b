from collections import Counter

import numpy as np
import pytest

from streamdet import codec
from streamdet.config import SlicingConfig
from streamdet.ingest.records import ROLE_PACKET, ROLE_REPLY, ROLE_REQUEST, ROLE_UNANSWERED, ROLE_UNKNOWN, Windows
from streamdet.network import ACK, ICMP, IPV4_MAPPED, RST, SYN, TCP, UDP, pack_address
from streamdet.simulation import Scenario, Simulation
from streamdet.slicing import keys
from streamdet.slicing.counts import merge_counts, summarise_windows
from streamdet.slicing.hashing import count_distinct, group, mix
from streamdet.slicing.shapes import describe_shape
from streamdet.slicing.slicer import Slicer
from streamdet.slicing.traffic import merge_traffic
from streamdet.times import DAY, HOUR, MINUTE, Duration
from tests.support.flows import T0, decoded, flows, in_end_order

UNHURRIED = SlicingConfig(lateness=Duration(DAY), spread=Duration(MINUTE))


def cut(records, config=UNHURRIED):
    slicer = Slicer(config, "test")
    slicer.add(decoded(records))
    return slicer.cut()


def by_start(parts, config=UNHURRIED):
    pieces = {}
    for summary in (summary for part in parts for summary in part.traffic):
        pieces.setdefault(summary.start, []).append(summary)
    return {start: merge_traffic(same, config) for start, same in sorted(pieces.items())}


def cell(summary, address, direction, traffic_class, entity_type=keys.HOST):
    wanted = np.array([*pack_address(address), keys.tag(entity_type, direction, traffic_class)], np.uint64)
    (row,) = np.flatnonzero((summary.cells.key == wanted).all(axis=1))
    return row


@pytest.fixture(scope="module")
def traffic():
    return in_end_order(*(piece.batches[0].rows for piece in Simulation(Scenario(duration=3 * MINUTE))))


@pytest.mark.parametrize("seed", range(4))
def test_any_division_merges_to_the_same_bytes(traffic, seed):
    rng = np.random.default_rng(seed)
    partition = rng.integers(0, 2 + 2 * seed, len(traffic))
    parts = [cut(traffic.take(partition == each)) for each in rng.permutation(2 + 2 * seed)]
    assert codec.encode(by_start(parts)) == codec.encode(by_start([cut(traffic)]))


def test_cells_agree_with_counting_by_hand(traffic):
    summary = list(by_start([cut(traffic)]).values())[2]
    ended = traffic.take((traffic.end >= summary.start) & (traffic.end < summary.start + MINUTE))
    entity_types, directions, _ = keys.split_tags(summary.cells.key[:, 2])
    counted = Counter()
    for row in np.flatnonzero((entity_types == keys.HOST) & (directions == keys.SENDS)):
        counted[tuple(summary.cells.key[row, :2].tolist())] += int(summary.cells.volume[row, 0])
    assert +counted == Counter(map(tuple, ended.src.tolist()))
    assert summary.shapes.count.sum() == summary.totals[:, 0].sum() == len(ended)


def test_every_byte_is_placed_or_reported(traffic):
    part = cut(traffic)
    placed = sum(summary.totals.sum(axis=0) for summary in part.traffic)
    assert placed.tolist() == [
        len(traffic),
        traffic.packets.sum() - part.unplaced_packets,
        traffic.bytes.sum() - part.unplaced_bytes,
    ]


def test_a_flow_is_spread_evenly_and_counted_where_it_ends():
    summaries = by_start([cut(flows(70, duration=40, packets=400, bytes=4000))])
    assert {start - T0: s.totals.sum(axis=0).tolist() for start, s in summaries.items()} == {
        0: [0, 300, 3000],
        MINUTE: [1, 100, 1000],
    }


def test_the_old_share_of_a_long_flow_is_not_piled_into_the_present():
    part = cut(flows(59, duration=22 * 3600, bytes=22 * 3600 * 16_000))
    assert sum(summary.totals[:, 2].sum() for summary in part.traffic) == 60 * 16_000
    assert part.unplaced_bytes == (22 * 3600 - 60) * 16_000


def test_past_the_caps_totals_stay_exact_and_a_small_attack_stays_visible():
    config = SlicingConfig(max_entities=512, max_examples=512)
    flood = flows(np.linspace(0, 59, 40_000), flags=SYN, packets=1, bytes=60)
    flood.src[:, 1] = IPV4_MAPPED + np.random.default_rng(1).integers(1 << 24, 1 << 32, len(flood))
    scan = flows(
        np.arange(60), "2001:db8::9", [f"2001:db8:1::{n:x}" for n in range(60)], flags=SYN, packets=1, bytes=80
    )
    records = in_end_order(flood, scan)
    (summary,) = by_start([cut(records.take(np.arange(n, len(records), 4)), config) for n in range(4)], config).values()

    assert len(summary.cells.id) == len(summary.sample.chance) == 512
    assert summary.totals.sum(axis=0).tolist() == [40_060, 40_060, 40_000 * 60 + 60 * 80]
    victim, scanner = (
        cell(summary, "192.0.2.1", keys.RECEIVES, keys.TCP_PROBE),
        cell(summary, "2001:db8::9", keys.SENDS, keys.TCP_PROBE),
    )
    assert summary.cells.volume[[victim, scanner], 0].tolist() == [40_000, 60]
    assert count_distinct(summary.cells.sketches)[[victim, scanner], 0] == pytest.approx([40_000, 60], rel=0.5)
    assert np.count_nonzero(summary.sample.records.src[:, 0]) >= 10
    assert (1 / summary.sample.chance).sum() == pytest.approx(40_060, rel=0.2)


@pytest.mark.parametrize(
    ("proto", "ports", "flags", "role", "packets", "size", "expected"),
    [
        (TCP, (40000, 445), SYN, ROLE_UNKNOWN, 1, 60, ("tcp_probe", 445)),
        (TCP, (2000, 9999), SYN, ROLE_REQUEST, 1, 60, ("tcp_probe", 9999)),
        (TCP, (40000, 445), 0, ROLE_UNKNOWN, 2, 120, ("tcp_probe", 445)),
        (TCP, (445, 40000), RST | ACK, ROLE_UNKNOWN, 1, 40, ("tcp_reply", 445)),
        (TCP, (1500, 3389), 27, ROLE_UNKNOWN, 20, 3000, ("tcp_login", 3389)),
        (TCP, (50000, 443), 27, ROLE_REQUEST, 900, 54_000, ("tcp_request", 443)),
        (TCP, (50000, 443), 27, ROLE_REQUEST, 90, 120_000, ("tcp_upload", 443)),
        (TCP, (50000, 40000), SYN | ACK, ROLE_PACKET, 1, 60, ("tcp_reply", 50000)),
        (UDP, (123, 40000), 0, ROLE_UNKNOWN, 10, 4680, ("udp_reflected", 123)),
        (UDP, (11211, 2000), 0, ROLE_UNANSWERED, 1, 90, ("udp_reflected", 11211)),
        (UDP, (53, 40000), 0, ROLE_REPLY, 1, 900, ("udp_reply", 53)),
        (UDP, (443, 40000), 0, ROLE_UNKNOWN, 100, 120_000, ("udp_reply", 443)),
        (UDP, (40000, 53), 0, ROLE_UNANSWERED, 1, 70, ("udp_unanswered", 53)),
        (ICMP, (0, 0), 0, ROLE_UNKNOWN, 1, 84, ("icmp", 0)),
    ],
)
def test_classes(proto, ports, flags, role, packets, size, expected):
    traffic_class, port = keys.classify(proto, *ports, flags, role, packets, size)
    assert (keys.CLASSES[traffic_class], port) == expected


def test_a_shape_reads_as_words():
    (summary,) = cut(flows(1, dst_port=445, flags=SYN, packets=1, bytes=60)).traffic
    assert describe_shape(summary.shapes.key[0]) == "tcp/445, SYN only, about 56 bytes"


def test_the_hash_is_splitmix64_so_it_is_the_same_in_every_release():
    assert mix(np.uint64(0), np.uint64(0)) == 0xE220A8397B1DCDAF


def test_counters_of_one_window_merge_from_several_messages():
    times = np.array([T0 + HOUR])
    (first,) = summarise_windows("s", Windows(times, ("b", "a", "gone"), np.array([[2.0, 1.0, np.nan]])), 0)
    (second,) = summarise_windows("s", Windows(times, ("c", "b"), np.array([[5.0, 0.5]])), 0)
    merged = merge_counts([second, first])
    assert dict(zip(merged.names, merged.values, strict=True)) == {"a": 1, "b": 2.5, "c": 5}


@pytest.mark.parametrize("distinct", [1, 50, 5000])
def test_groups_are_numbered_in_order_of_appearance(distinct):
    keys = np.random.default_rng(distinct).integers(distinct, size=6000).astype(np.uint64)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.tolist()))}
    groups, first = group(keys)
    assert groups.tolist() == [numbers[key] for key in keys.tolist()]
    assert first.tolist() == sorted(np.unique(keys, return_index=True)[1])
