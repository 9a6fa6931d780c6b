"""The published schema follows the message's type. tests/deploy/test_stack.py checks it on a live alerts topic."""

import json
from importlib.resources import files
from typing import get_args, get_type_hints

import jsonschema
import msgspec
import pytest

from streamdet.alerts.message import Alert, Severity, Status, Subject
from streamdet.service.detector.feed_incidents import FeedIncidents, Problem
from streamdet.times import DAY

SCHEMA = json.loads(files("streamdet.alerts").joinpath("alert.schema.json").read_text())


@pytest.fixture
def feed_alerts():
    incidents, problem = FeedIncidents(), Problem("silent_topic", Subject("stream", "default"), "flows is silent")
    steps = enumerate([[problem], [problem], []])
    return [
        msgspec.to_builtins(alert) for day, problems in steps for alert in incidents.update(problems, day * DAY, None)
    ]


def test_it_has_the_fields_and_choices_of_the_message():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    fields = SCHEMA["properties"]
    assert set(fields) == set(SCHEMA["required"]) == set(Alert.__struct_fields__)
    assert tuple(fields["status"]["enum"]) == get_args(Status)
    assert tuple(fields["severity"]["enum"]) == get_args(Severity)
    assert tuple(fields["subject"]["properties"]["type"]["enum"]) == get_args(get_type_hints(Subject)["type"])


def test_feed_alerts_fit(feed_alerts):
    assert [alert["status"] for alert in feed_alerts] == ["open", "update", "resolved"]
    for alert in feed_alerts:
        jsonschema.validate(alert, SCHEMA)


@pytest.mark.parametrize("damage", [{"time": "yesterday"}, {"score": None}, {"evidence": {"tests": ["guess"]}}])
def test_a_damaged_alert_does_not(feed_alerts, damage):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(feed_alerts[0] | damage, SCHEMA)
