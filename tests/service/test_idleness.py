"""The idle rule, on a simulated wall clock."""

import numpy as np
import pytest

from streamdet.config import Config
from streamdet.ingest.records import Batch, Decoded, Records
from streamdet.service.slicer.idleness import Idleness
from streamdet.simulation.scenario import MONDAY_MORNING as NOW
from streamdet.slicing.slicer import Slicer
from streamdet.times import DAY, HOUR, MINUTE, SECOND


def idle_seconds(arrivals, seconds, backlog=False):
    """`arrivals` maps a second to the event times that come in it. Returns the seconds at which idleness begins."""
    config, began = Config(), []
    idleness, slicer, idle = Idleness(config, NOW), Slicer(config.slicing, "t/0"), False
    for second in range(seconds):
        now = NOW + second * SECOND
        if second in arrivals:
            records = Records.zeros(len(arrivals[second]))
            records.start[:] = records.end[:] = arrivals[second]
            batch, idle = Batch("default", records, MINUTE), False
            slicer.add(Decoded([batch]))
            idleness.hear(batch, now)
        idleness.compare(position=1, end=1 + backlog, now=now)
        if not idle and (idle := idleness.is_idle(slicer.clocks)):
            began.append(second)
            idleness.restart_pace(slicer.clocks)
    return began


def span(end, length):
    return np.arange(end - length, end, SECOND)


def test_a_replay_is_over_within_seconds():
    assert idle_seconds({0: span(NOW - DAY, HOUR), 2: span(NOW - DAY + HOUR, HOUR)}, 30) == [7]


def test_a_partition_that_never_had_data_holds_nothing_up():
    assert idle_seconds({}, 30) == [5]


def test_a_partition_with_unread_messages_is_never_idle():
    assert idle_seconds({0: span(NOW - DAY, HOUR)}, 600, backlog=True) == []


@pytest.mark.parametrize("length", [SECOND, MINUTE], ids=["sparse", "bursts"])
def test_a_live_feed_is_idle_only_after_its_last_slice_would_have_closed(length):
    arrivals = {second: span(NOW + second * SECOND, length) for second in range(0, 601, 60)}
    assert idle_seconds(arrivals, 900) == [780]


def test_a_sparse_feed_at_its_recorded_pace_counts_as_live():
    arrivals = {second: span(NOW - DAY + second * SECOND, SECOND) for second in range(0, 601, 60)}
    assert idle_seconds(arrivals, 700) == []


def test_bursts_with_a_shifted_clock_count_as_live_from_the_second_on():
    arrivals = {second: span(NOW - 2 * HOUR + second * SECOND, MINUTE) for second in range(0, 601, 60)}
    assert idle_seconds(arrivals, 700) == [5]
