import numpy as np

from streamdet.alerts.message import Subject
from streamdet.detect.findings import Finding
from streamdet.detect.grouping import group_findings
from streamdet.detect.incidents import MAX_OPEN, Incidents
from streamdet.times import HOUR, MINUTE


def finding(
    host="10.0.0.1", kind="flood", size=100, keys=None, view="entities", test="residual", rows=None, surprise=9
):
    traffic = None if rows is None else np.isin(np.arange(10), rows)
    subject = Subject("host", host)
    return Finding(
        view, test, surprise, kind, subject, f"{kind} of {size}", {}, traffic=traffic, keys=keys or [host], size=size
    )


def play(*slices):
    incidents, messages = Incidents(), []
    for minute, findings in enumerate(slices):
        events = group_findings(findings, np.ones(10))
        for event in events:
            event.significant = [each for each in event.findings if each.surprise > 4]
        messages += [(minute, alert) for alert in incidents.step("s", minute * MINUTE, MINUTE, events, HOUR)]
    return messages


def outline(messages):
    return [(minute, alert.status, alert.kind) for minute, alert in messages]


def test_updates_come_only_with_a_material_change():
    messages = play(*([finding(size=size)] for size in (100, 120, 90, 250, 260)), *[[]] * 6)
    assert outline(messages) == [(0, "open", "flood"), (3, "update", "flood"), (9, "resolved", "flood")]
    assert len({alert.id for _, alert in messages}) == 1


def test_a_weak_finding_opens_nothing_but_keeps_an_incident_open():
    weak = [finding(surprise=3)]
    assert outline(play(weak, [finding()], *[weak] * 10)) == [(1, "open", "flood")]


def test_one_odd_slice_does_not_rename_an_incident():
    assert len(play(*[[finding()]] * 3, [finding(kind="port_scan")], [finding()])) == 1


def test_findings_of_other_views_join_by_their_traffic():
    same, other = (
        finding(host, view="records", test="structure", rows=rows) for host, rows in [("a", [1, 2]), ("b", [8])]
    )
    messages = play([finding(rows=[0, 1, 2]), same, other])
    assert [alert.evidence["tests"] for _, alert in messages] == [["residual", "structure"], ["structure"]]


def test_scanners_that_turn_out_to_be_one_worm_are_merged():
    worm = finding("tcp/445", "worm", 500, keys=["tcp/445", "a", "b"])
    messages = play([finding("a", "host_scan")], [finding("b", "host_scan")], [worm])
    assert outline(messages)[2:] == [(2, "resolved", "host_scan"), (2, "update", "worm")]
    assert messages[3][1].id == messages[0][1].id


def test_an_event_that_keeps_returning_stops_reopening():
    messages = play(*([[finding()]] + [[]] * 9) * 6)
    assert [alert.status for _, alert in messages] == ["open", "resolved", "open"]


def test_an_outage_is_not_taken_for_the_flood_before_it():
    flood, outage = finding(), finding("default", "outage", view="network")
    flood.evidence, outage.rise = {"share_of_traffic": 0.5}, False
    assert outline(play([flood], [outage])) == [(0, "open", "flood"), (1, "open", "outage")]


def test_open_incidents_are_bounded():
    assert len(play([finding(f"host {n}") for n in range(MAX_OPEN + 50)])) == MAX_OPEN
