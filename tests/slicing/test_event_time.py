import numpy as np
import pytest

from streamdet.config import Config
from streamdet.ingest.records import Windows
from streamdet.pipeline import Pipeline
from streamdet.slicing.slicer import FAR_AHEAD, LATE, Slicer
from streamdet.times import MINUTE, SECOND
from tests.support.flows import T0, decoded, flows

DAYS_49 = 49 * 86400


class Deployment:
    """Partitions that are fed by hand."""

    def __init__(self, *sources):
        self.pipeline, self.reports, self.skipped = Pipeline(Config()), [], {}
        self.pipeline.expect(sources)
        self.slicers = {source: Slicer(Config().slicing, source) for source in sources}

    def feed(self, source, rows, stream="default"):
        self.slicers[source].add(decoded(rows, stream))
        part = self.slicers[source].cut()
        for reason, count in part.tally.skipped.items():
            self.skipped[reason] = self.skipped.get(reason, 0) + count
        self.reports += self.pipeline.accept(part)

    def idle(self, *arguments):
        self.reports += self.pipeline.mark_idle(*arguments)

    @property
    def flows_by_minute(self):
        return {(report.start - T0) // MINUTE: report.totals[0] for report in self.reports}


def test_a_slice_closes_once_lateness_and_spread_have_passed():
    deployment = Deployment("a")
    deployment.feed("a", flows(np.arange(180)))
    assert deployment.flows_by_minute == {}
    deployment.feed("a", flows(180))
    assert deployment.flows_by_minute == {0: 60}


def test_lateness_is_judged_against_the_records_own_partition():
    deployment = Deployment("ahead", "behind")
    deployment.feed("ahead", flows(np.arange(1200)))
    assert deployment.reports == []
    deployment.feed("behind", flows([*range(400), 350, 300]))
    assert deployment.skipped == {LATE: 1}
    assert deployment.flows_by_minute == dict.fromkeys(range(4), 120)


def test_an_idle_partition_stalls_nothing_and_all_idle_closes_everything():
    deployment = Deployment("busy", "idle")
    deployment.feed("busy", flows(np.arange(330)))
    deployment.idle("idle")
    assert list(deployment.flows_by_minute) == [0, 1, 2]
    deployment.idle("busy")
    assert sum(deployment.flows_by_minute.values()) == 330


@pytest.mark.parametrize("position", [0, 200, 299, 300, 600])
def test_one_record_49_days_ahead_closes_no_slice(position):
    seconds = np.insert(np.arange(600), position, DAYS_49)
    deployment = Deployment("a")
    for batch in seconds[:300], seconds[300:]:
        deployment.feed("a", flows(batch))
    assert deployment.flows_by_minute == dict.fromkeys(range(7), 60)
    deployment.idle("a")
    assert deployment.flows_by_minute == dict.fromkeys(range(10), 60)
    assert deployment.skipped.get(FAR_AHEAD, 0) + deployment.pipeline.dropped.skipped.get(FAR_AHEAD, 0) == 1


def test_an_exporter_five_minutes_fast_makes_nobody_late():
    bursts = [
        np.arange(start, start + 10) + shift
        for start in range(0, 900, 10)
        for shift in (0, 300)
        if start > 150 or not shift
    ]
    deployment = Deployment("a")
    deployment.feed("a", flows(np.concatenate(bursts)))
    deployment.idle("a")
    assert deployment.skipped == {}
    assert sum(deployment.flows_by_minute.values()) == 10 * len(bursts)


@pytest.mark.parametrize("wrong", [[3000], [72_000], [DAYS_49] * 2, [72_000] * 30])
def test_wrong_times_just_before_a_pause_blind_nothing(wrong):
    deployment = Deployment("a")
    deployment.feed("a", flows([*range(600), *wrong]))
    deployment.idle("a")
    deployment.reports = []
    deployment.feed("a", flows(np.arange(840, 1800)))
    assert {deployment.flows_by_minute[minute] for minute in range(14, 27)} == {60}


@pytest.mark.parametrize("shift", [1800, 7200])
@pytest.mark.parametrize("pause", [range(0), range(600, 700)])
def test_a_fast_exporter_captures_no_watermark_at_the_start_or_after_a_pause(shift, pause):
    bursts = [[*range(s, s + 10), *[s + shift] * 3] for s in range(0, 1500, 10) if s not in pause]
    deployment = Deployment("a")
    deployment.feed("a", flows(np.concatenate(bursts)))
    assert LATE not in deployment.skipped
    assert deployment.flows_by_minute[20] == 60


def test_a_fast_exporter_that_came_first_is_outvoted():
    deployment = Deployment("a")
    deployment.feed("a", flows(np.arange(0, 300, 10) + 7200))
    for start in range(300, 2400, 10):
        deployment.feed("a", flows([*range(start, start + 10), start + 7200]))
    assert {deployment.flows_by_minute[minute] for minute in range(27, 37)} == {60}


@pytest.mark.parametrize("stream", ["default", "other"])
@pytest.mark.parametrize("shift", [-86400, 86400])
def test_a_partition_with_a_wrong_clock_stalls_no_other(stream, shift):
    deployment = Deployment("right", "wrong")
    for minute in range(30):
        if minute == 6:
            deployment.pipeline.judge_clock("right", True)
            deployment.pipeline.judge_clock("wrong", False)
        deployment.feed("right", flows(np.arange(60) + 60 * minute))
        deployment.feed("wrong", flows(np.arange(60) + 60 * minute + shift), stream)
    assert {deployment.flows_by_minute[minute] for minute in range(27)} == {60}
    assert all(len(each.queue.traffic) <= 4 for each in deployment.pipeline.state.lanes.values())


def test_a_second_gap_soon_after_the_first_is_reported_too():
    deployment = Deployment("a")
    deployment.feed("a", flows([*range(3900), *range(4320, 4800), *range(5400, 6000)]))
    alerts = [alert for report in deployment.reports for alert in report.alerts if alert.kind == "feed"]
    assert [alert.status for alert in alerts] == ["open", "resolved"] * 2


def test_live_count_windows_have_their_spacing_from_the_first():
    deployment = Deployment("a")
    for time in T0 + 5 * MINUTE * np.arange(4):
        deployment.feed("a", Windows(np.array([time]), ("x",), np.ones((1, 1))))
        deployment.idle("a")
    assert [report.length for report in deployment.reports] == [5 * MINUTE] * 4


def test_a_real_gap_is_missing_data_and_one_feed_incident():
    deployment = Deployment("a")
    deployment.feed("a", flows([*range(1800), *range(12_000, 12_600)]))
    deployment.idle("a")
    assert sum(deployment.flows_by_minute.values()) == 2400
    assert [report.missing for report in deployment.reports] == [False] * 30 + [True] * 170 + [False] * 10
    alerts = [alert for report in deployment.reports for alert in report.alerts]
    assert [(alert.kind, alert.status) for alert in alerts] == [("feed", "open"), ("feed", "resolved")]


def test_empty_slices_of_a_sparse_stream_are_zero_traffic():
    deployment = Deployment("a")
    deployment.feed("a", flows(np.arange(0, 7200, 420)))
    deployment.idle("a")
    assert len(deployment.reports) == 120
    assert not any(report.missing or report.alerts for report in deployment.reports)


def test_a_feed_whose_clock_is_put_right_is_followed_back():
    deployment = Deployment("a")
    deployment.feed("a", flows(DAYS_49 + np.arange(600)))
    deployment.feed("a", flows(np.arange(900)))
    assert deployment.flows_by_minute[10] == 60
    assert deployment.skipped[LATE] < 130


def test_streams_on_one_partition_keep_their_own_time():
    deployment = Deployment("a")
    for stream in "first", "second":
        deployment.feed("a", flows(np.arange(7200)), stream)
    assert deployment.skipped == {}
    assert sum(report.stream == "second" for report in deployment.reports) == 117


def test_count_windows_keep_their_spacing_and_shrug_off_a_wrong_time():
    times = T0 + 7 * SECOND + 10 * MINUTE * np.array([0, 1, 2, 3, 7056, 4, 5, 6])
    deployment = Deployment("a")
    for time in times:
        deployment.feed("a", Windows(np.array([time]), ("x",), np.ones((1, 1))))
    assert [(report.start, report.length) for report in deployment.reports] == [
        (t, 10 * MINUTE) for t in np.sort(times)[:6]
    ]
