import numpy as np
import pytest

from streamdet.detect.records import RecordsView
from streamdet.detect.regions import Region, departure_evidence, marked_departure
from streamdet.detect.rules import load_rules
from streamdet.errors import UserError
from streamdet.network import UDP
from tests.support.slices import (
    TRAINED,
    context,
    findings_of,
    odd_packets,
    slice_with,
    start_of,
    summary_of,
    trained_view,
    worm,
)


@pytest.fixture
def paste(tmp_path):
    """Copies an alert's region into a rules file, as an operator would."""

    def regions(evidence, verdict):
        text = evidence["region_toml"].replace('verdict = "good"', f'verdict = "{verdict}"')
        (tmp_path / "rules.toml").write_text(text, encoding="utf-8")
        return load_rules(tmp_path / "rules.toml").regions

    return regions


def evidence_of(attack, test):
    return findings_of(trained_view().step(slice_with(TRAINED, attack(TRAINED)), context()), test)[0].evidence


@pytest.mark.parametrize(("attack", "test"), [(odd_packets, "error_variance"), (worm, "structure")])
def test_known_good_traffic_is_no_longer_raised_however_the_model_has_moved(paste, attack, test):
    view, regions = trained_view(), paste(evidence_of(attack, test), "good")
    for minute in range(TRAINED, TRAINED + 40):
        assert not findings_of(view.step(slice_with(minute, attack(minute)), context(regions=regions)))
    assert findings_of(view.step(slice_with(TRAINED + 40, attack(TRAINED + 40)), context()), test)


@pytest.mark.parametrize("port", [135, 5556])
def test_a_known_good_region_hides_nothing_else(paste, port):
    regions = paste(evidence_of(worm, "structure"), "good")
    summary = slice_with(TRAINED, worm(TRAINED), worm(TRAINED, port))
    (finding,) = findings_of(trained_view().step(summary, context(regions=regions)), "structure")
    assert finding.subject.value == f"tcp/{port}"


def test_one_known_bad_record_is_raised_at_once_even_before_anything_is_learned(paste):
    settings = context(regions=paste(evidence_of(worm, "structure"), "bad"))
    (finding,) = findings_of(RecordsView().step(summary_of(worm(0, count=1), start_of(0)), settings))
    assert (finding.severity, finding.surprise > settings.limits["records", finding.test]) == ("warning", True)
    assert "is in the known-bad region: tcp/5555, SYN only" in finding.summary
    assert not findings_of(RecordsView().step(slice_with(0, worm(0, port=5556)), settings))


def test_marking_ordinary_traffic_as_bad_raises_it_and_bad_wins_over_good():
    ntp = {"view": "records", "centre": {"udp/123": 1, "udp_request": 1}, "radius": 0.5}
    regions = [Region(verdict="good", **ntp), Region(verdict="bad", comment="no NTP here", **ntp)]
    summary = slice_with(TRAINED)
    (finding,) = findings_of(trained_view().step(summary, context(regions=regions)))
    records = summary.sample.records
    assert np.array_equal(finding.traffic, (records.proto == UDP) & (records.dst_port == 123))
    assert '"no NTP here"' in finding.summary


@pytest.mark.parametrize("scope", [{"stream": "other", "view": "records"}, {"view": "network"}])
def test_a_region_applies_only_to_its_stream_and_view(scope):
    region = Region(verdict="bad", centre={"tcp": 1}, radius=0.5, **scope)
    assert not findings_of(RecordsView().step(slice_with(0), context(regions=[region])))


@pytest.mark.parametrize(
    ("centre", "radius", "complaint"),
    [
        ("{ syn = 1 }", 0.5, "'syn' is not a coordinate"),
        ('{ "tcp/70000" = 1 }', 0.5, "is not a coordinate"),
        ("{ SYN = nan }", 0.5, "finite"),
        ("{ SYN = 1 }", "inf", "finite"),
        ("{ SYN = 1 }", 0, "radius"),
        ("{}", 0.5, "centre"),
    ],
)
def test_a_mistyped_region_is_refused(paste, centre, radius, complaint):
    text = f'[[region]]\nverdict = "good"\nview = "records"\ncentre = {centre}\nradius = {radius}\n'
    with pytest.raises(UserError, match=complaint):
        paste({"region_toml": text}, "good")


def test_any_counter_or_stream_name_survives_pasting(paste):
    names, stream = ['a "b"\n[[silence]]', "\x7f\\é😀", "x.y"], "edge\t1"
    (region,) = paste(departure_evidence(stream, names, np.array([9.0, -8, 1e-7 + 7])), "bad")
    assert (region.stream, region.centre) == (stream, dict(zip(names, [9, -8, 7], strict=True)))


def test_a_region_of_the_network_view_holds_like_departures_only(paste):
    names = ["a", "b", "c"]
    regions = paste(departure_evidence("default", names, np.array([10.0, 6, 0.5])), "good")

    def marked(*departures):
        return marked_departure(regions, "default", names, np.array(departures)) is not None

    assert marked(12, 5, -1)
    assert marked(12, 5, np.nan)
    assert not marked(0, 0, 0)
    assert not marked(40, 24, 0)
    assert not marked(10, 6, 30)
