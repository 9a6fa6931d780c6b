"""Feed health, on a simulated wall clock with a step a minute."""

from functools import partial

import pytest

from streamdet import codec
from streamdet.alerts.silences import Silence
from streamdet.config.kafka import KafkaConfig
from streamdet.detect.rules import Rules
from streamdet.ingest.records import Exporter, Tally
from streamdet.service.detector.feed import Feed
from streamdet.service.detector.shard import Input
from streamdet.service.messages import Cut, Tick
from streamdet.simulation.scenario import MONDAY_MORNING as NOW
from streamdet.slicing.clock import Clock
from streamdet.slicing.slicer import Part
from streamdet.times import HOUR, MINUTE


def watch(
    minutes,
    messages=lambda m: 100,
    skipped=None,
    exporters=None,
    offset=lambda m: 0,
    read=lambda m: True,
    streams=lambda m: [],
    silences=(),
):
    """Returns (minute, problem, status, subject) of each alert."""
    feed, config, end, applied, alerts = Feed(), KafkaConfig(topics=("t",)), 0, 0, []
    for minute in minutes:
        now = NOW + minute * MINUTE
        end += messages(minute)
        if end > applied and read(minute):
            tally = Tally({"native": end - applied}, skipped(minute) if skipped else {})
            tally.exporters = exporters(minute) if exporters else {}
            part, applied = Part("t/0", clocks={"t:default": Clock(now - offset(minute))}, tally=tally), end
            feed.count(
                Cut(epoch=1, sequence=minute, end=end, part=part, time=now, ends={}, streams=streams(minute)), Tally()
            )
        for alert in feed.check(
            Tick(now, {"t/0": end}), {"t/0": applied}, config, partial(Rules(silences).silence_feed, now, "UTC")
        ):
            alerts.append((minute, alert.evidence["problem"], alert.status, alert.subject.value))
        feed = codec.decode(codec.encode(feed), Feed)
    return alerts


def test_a_healthy_feed_raises_nothing_even_when_the_service_was_down():
    assert watch([*range(20), *range(500, 520)], exporters=lambda m: {f"192.0.2.{m % 2}": Exporter(100, 0)}) == []


def test_no_input_at_all():
    alerts = watch(range(12), messages=lambda m: 100 * (m >= 10))
    assert alerts == [(4, "no_input", "open", "default"), (10, "no_input", "resolved", "default")]


def test_a_silent_topic_is_one_incident_and_not_one_per_exporter():
    alerts = watch(range(30), lambda m: 100 * (not 10 <= m < 20), exporters=lambda m: {"192.0.2.1": Exporter(100, 0)})
    assert alerts == [(15, "silent_topic", "open", "t"), (20, "silent_topic", "resolved", "t")]


def test_an_hourly_feed_stops_being_silent():
    alerts = watch(range(600), messages=lambda m: 100 * (m % 60 == 0))
    assert alerts
    assert max(minute for minute, *_ in alerts) <= 180


def test_a_silent_exporter():
    def exporters(minute):
        return {address: Exporter(50, None) for address in ["192.0.2.1", "192.0.2.2"][: 1 if 10 <= minute < 20 else 2]}

    assert watch(range(30), exporters=exporters) == [
        (15, "silent_exporter", "open", "192.0.2.2"),
        (20, "silent_exporter", "resolved", "192.0.2.2"),
    ]


def test_a_stream_that_stops_on_a_live_topic():
    def streams(minute):
        return ["a", "b"][: 1 if 10 <= minute < 20 else 2]

    assert watch(range(30), streams=streams) == [
        (15, "silent_stream", "open", "b"),
        (20, "silent_stream", "resolved", "b"),
    ]
    assert watch(range(30), streams=streams, silences=[Silence(stream="b", kind="feed")]) == []


def test_an_exporter_can_be_silenced_by_its_prefix():
    skewed = {"192.0.2.1": Exporter(50, -HOUR), "edge-7": Exporter(50, -HOUR)}
    alerts = watch(range(9), exporters=lambda m: skewed, silences=[Silence(prefix="192.0.2.0/24")])
    assert alerts == [(0, "clock_skew", "open", "edge-7")]


def test_every_shard_reports_what_it_drops_and_nothing_else():
    feed, part = Feed(only_for_shard=2), Part("t/0", tally=Tally({"native": 100}, {"malformed": 50}))
    feed.count(Cut(epoch=1, sequence=0, end=1, part=part, time=NOW, ends={}), Tally(skipped={"late": 30}))
    (alert,) = feed.check(Tick(NOW, {"t/0": 1}), {}, KafkaConfig(topics=("t",)), lambda *_: False)
    assert alert.evidence["reasons"] == {"late": 30}


@pytest.mark.parametrize(
    ("skew", "caught_up", "verdict"),
    [
        (lambda m: 0, True, True),
        (lambda m: 24 * HOUR, True, False),
        (lambda m: 24 * HOUR, False, None),
        (lambda m: (100 - m) * HOUR, True, None),
    ],
    ids=["live", "wrong clock", "constant lag", "replay"],
)
def test_only_a_partition_that_keeps_pace_at_a_distance_has_a_wrong_clock(skew, caught_up, verdict):
    known = Input()
    for minute in range(10):
        now = NOW + minute * MINUTE
        part = Part("t/0", clocks={"t:s": Clock(now - skew(minute))})
        last = known.keeps_time(
            Cut(epoch=1, sequence=0, end=0, part=part, time=now, ends={}, streams=["s"], caught_up=caught_up)
        )
    assert last is verdict


def test_lag():
    alerts = watch(range(30), read=lambda m: not 10 <= m < 20)
    assert alerts == [(16, "lag", "open", "t"), (21, "lag", "resolved", "t")]


@pytest.mark.parametrize(("reason", "problem"), [("late", "late"), ("bad_json", "unreadable")])
def test_many_lost_records_are_an_incident_and_a_few_are_not(reason, problem):
    alerts = watch(range(30), skipped=lambda m: {reason: 30 if 10 <= m < 20 else 1})
    assert alerts == [(10, problem, "open", "t"), (22, problem, "resolved", "t")]


def test_a_shifted_clock_is_skew_and_a_replay_is_not():
    assert watch(range(9), offset=lambda m: 2 * HOUR) == [(1, "clock_skew", "open", "t")]
    assert watch(range(9), offset=lambda m: (100 - m) * HOUR) == []
    skewed = watch(range(9), exporters=lambda m: {"192.0.2.1": Exporter(100, -HOUR)})
    assert skewed == [(0, "clock_skew", "open", "192.0.2.1")]
