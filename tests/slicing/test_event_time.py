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
