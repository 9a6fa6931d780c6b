"""The whole pipeline, in process."""

import msgspec

from streamdet.config import Config
from streamdet.config.loading import load_config
from streamdet.detect.rules import Rules
from streamdet.pipeline import Pipeline, run_in_process
from streamdet.simulation import Scenario, Simulation
from streamdet.times import MINUTE
from tests.support.flows import T0, decoded, in_end_order


def background(minutes=50, attacks=(), **scenario):
    usual = {"flows_per_minute": 600, "hosts": 300, "start": T0}
    return Simulation(Scenario(duration=minutes * MINUTE, attacks=tuple(attacks), **(usual | scenario)))


def reports_of(*batches, settings=None, rules=None):
    pipeline = Pipeline(load_config(None, settings) if settings else Config())
    pipeline.steer(msgspec.convert(rules or {}, Rules))
    return [*run_in_process(pipeline, [decoded(in_end_order(*batches))]), *pipeline.finish()]


def incidents_of(reports, severities=("warning", "critical")):
    """Each incident's messages, for those that ever had one of these severities."""
    by_id = {}
    for alert in (alert for report in reports for alert in report.alerts):
        by_id.setdefault(alert.id, []).append(alert)
    return [messages for messages in by_id.values() if messages[-1].severity in severities]


def named(reports):
    return [(messages[-1].kind, messages[-1].subject.value) for messages in incidents_of(reports)]
