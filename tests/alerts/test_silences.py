from datetime import datetime

import pytest

from streamdet.alerts.message import Subject
from streamdet.alerts.silences import Silence
from streamdet.detect.rules import load_rules
from streamdet.errors import UserError
from streamdet.times import from_datetime


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "rules.toml").write_text(f"[[silence]]\n{text}\n")
        return load_rules(tmp_path / "rules.toml").silences[0]

    return write_and_load


def in_force(silence, time, stream="default"):
    return silence.in_force(stream, from_datetime(datetime.fromisoformat(time)), "Europe/Prague")


@pytest.mark.parametrize(
    "expiry", ["2027-07-01", '"2027-07-01"', "2027-07-01T00:00:00", "2027-06-30T22:00:00Z", '"2027-07-01 00:00"']
)
def test_expiry_however_it_is_written(load, expiry):
    silence = load(f"port = 25\nexpires = {expiry}")
    assert in_force(silence, "2027-06-30T21:59:00Z")
    assert not in_force(silence, "2027-06-30T22:00:00Z")


def test_hours_are_local_and_may_pass_midnight(load):
    silence = load('hours = "23:00-02:00"\ndays = ["sun"]')
    assert in_force(silence, "2027-01-03T22:30:00Z")
    assert in_force(silence, "2027-01-04T00:30:00Z")
    assert not in_force(silence, "2027-01-04T01:00:00Z")
    assert not in_force(silence, "2027-01-03T00:30:00Z")
    assert in_force(silence, "2027-07-04T21:30:00Z")


def test_a_host_does_not_silence_its_whole_prefix():
    silence = Silence(prefix="192.0.2.0")
    assert silence.covers("flood", [Subject("host", "192.0.2.0")])
    assert not silence.covers("flood", [Subject("prefix", "192.0.2.0/24"), Subject("host", "2001:db8::1")])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('prefix = "10.0.0/8"', "10.0.0/8"),
        ("port = 70000", "port"),
        ('kind = "scan"', "host_scan"),
        ('port = 1\nexpires = "01/02/2027"', "expires"),
        ('hours = "nights"', "hours"),
        ('prefx = "10.0.0.0/8"', "unknown key `prefx`"),
        ('comment = "oops"', "everything"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(UserError, match=cause):
        load(text)
