import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamdet.page.document import to_json
from streamdet.page.history import MAX_STREAMS, History
from streamdet.page.incidents import MAX_INCIDENTS
from streamdet.page.series import Series
from tests.support.reports import START, alert, slice_report

TRAFFIC = "traffic:default"


def minutes(series):
    return ((np.cumsum(series["time"]) - START // 10**6) // 60_000).tolist()


def history_of(reports):
    history = History()
    for report in reports:
        history.add(report)
    return history


@given(st.lists(st.integers(-100, 100), min_size=1, max_size=60), st.integers(1, 20))
def test_a_thinned_series_holds_real_points_with_both_extremes_and_the_newest(pattern, repeats):
    values = np.tile(pattern, repeats) + np.linspace(0, 1, len(pattern) * repeats)
    series = Series(resolution=4)
    for time, value in enumerate(values):
        series.add(time * 1000, value, 0, note=time)
    kept = series.table()
    assert len(kept) <= 32
    assert np.array_equal(kept[:, 0] / 1000, series.notes) and np.array_equal(kept[:, 1], values[series.notes])
    assert (kept[:, 1].min(), kept[:, 1].max()) == (values.min(), values.max())
    assert series.notes[-4:] == list(range(len(values)))[-4:]


def test_a_month_stays_small_and_keeps_every_peak_and_the_slices_around_incidents():
    rng = np.random.default_rng(1)
    rates, peaks = rng.uniform(0.9e6, 1.1e6, 43_200), range(500, 43_200, 1_500)
    rates[peaks], rates[777] = 2e6, 1e3
    history = history_of(
        slice_report(minute, rate, score=rate / 2e5, alerts=[alert(minute=minute)] * (minute == 20_000))
        for minute, rate in enumerate(rates)
    )
    charts = history.stream(TRAFFIC)
    assert {*peaks, 777, *range(19_990, 20_010), *range(43_000, 43_200)} <= set(minutes(charts["measures"][0]))
    assert set(peaks) <= set(minutes(charts["score"]))
    assert charts["slices"] == 43_200
    assert len(to_json(charts)) < 300_000


def test_counters_and_streams_are_bounded_and_incidents_are_kept_for_all():
    counters = {f"counter:{number}": 1.0 for number in range(10_000)}
    history = history_of(slice_report(minute, observed=counters, counts=True) for minute in range(3))
    assert len(history.stream("counts:default")["measures"]) <= 128
    for number in range(MAX_STREAMS + 5):
        history.add(slice_report(0, stream=str(number), alerts=[alert(str(number))]))
    overview = history.overview()
    assert (len(overview["streams"]), len(overview["incidents"])) == (MAX_STREAMS, MAX_STREAMS + 5)


def test_traffic_and_counts_of_one_name_have_their_own_charts():
    history = history_of(slice_report(m - 5 * counts, counts=counts) for m in (10, 11) for counts in (False, True))
    assert minutes(history.stream(TRAFFIC)["score"]) == [10, 11]
    assert minutes(history.stream("counts:default")["score"]) == [5, 6]


def test_repeated_slices_replace_the_earlier_ones():
    reports = [slice_report(minute, missing=minute in (3, 4, 7)) for minute in range(10)]
    charts = history_of([*reports[:8], *reports[4:]]).stream(TRAFFIC)
    assert to_json(charts) == to_json(history_of(reports).stream(TRAFFIC))
    assert minutes(charts["score"]) == [0, 1, 2, 5, 6, 8, 9]
    assert [(end - start) / 60_000 for start, end in charts["gaps"]] == [2, 1]


@given(st.permutations([0, 0, 1, 1, 2]))
def test_messages_may_repeat_and_come_in_any_order(order):
    messages = [alert(), alert("a", 1, "update", severity="critical", score=20.0), alert("a", 2, "resolved", score=0.0)]
    history = History()
    for index in order:
        history.add_alert(messages[index])
    (headline,), details = history.overview()["incidents"], history.incident("a")
    assert (headline["open"], headline["severity"], headline["score"]) == (False, "critical", 20)
    assert (headline["summary"], details["evidence"]["message"]) == ("message 1", 1)
    assert [message["sequence"] for message in details["messages"]] == [0, 1, 2]


def test_a_long_incident_keeps_its_first_and_latest_messages():
    history = history_of([slice_report(0, alerts=[alert("a", n, "update") for n in range(500)])])
    sequences = [message["sequence"] for message in history.incident("a")["messages"]]
    assert sequences == [*range(25), *range(475, 500)]


def test_minor_incidents_make_room_first_and_are_counted():
    history = history_of([slice_report(0, alerts=[alert("open", severity="info"), alert("serious", 1, "resolved")])])
    for number in range(2 * MAX_INCIDENTS):
        history.add_alert(alert(str(number), 1, "resolved", severity="info"))
    overview = history.overview()
    assert len(overview["incidents"]) <= MAX_INCIDENTS
    assert len(overview["incidents"]) + overview["forgotten"] == 2 * MAX_INCIDENTS + 2
    assert history.incident("open") and history.incident("serious") and not history.incident("0")
