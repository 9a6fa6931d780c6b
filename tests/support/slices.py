"""Simulated slices for the records view, and a way to run it alone."""

import copy
from functools import cache

import numpy as np

from streamdet.config import Config, SlicingConfig
from streamdet.detect.findings import Context
from streamdet.detect.plan import limits_for
from streamdet.detect.records import RecordsView
from streamdet.ingest.records import Records
from streamdet.simulation import Scenario, Simulation
from streamdet.slicing.traffic import summarise
from streamdet.times import MINUTE, Duration
from tests.support.flows import flows

SCENARIO = Scenario(flows_per_minute=2000)
TRAINED = 40  # slices


def summary_of(records, start, length=MINUTE):
    volume = np.column_stack([records.flows, records.packets, records.bytes])
    return summarise("default", start, records, volume, SlicingConfig(slice=Duration(length)))


def context(config=None, **fields):
    config = config or Config()
    return Context(config, limits_for(False, config.detection.alert_budget, MINUTE), **fields)


def start_of(minute):
    return SCENARIO.start + minute * MINUTE


@cache
def ordinary(minute):
    return _simulation().between(start_of(minute), start_of(minute + 1)).batches[0].rows


def slice_with(minute, *extra):
    return summary_of(Records.concatenate([ordinary(minute), *extra]), start_of(minute))


def added(minute, count, **columns):
    """Records of one packet each, spread over that minute."""
    return flows(np.linspace(1, 59, count), origin=start_of(minute), **({"packets": 1} | columns))


def worm(minute, port=5555, count=120, hosts=12):
    sources = [f"10.0.1.{1 + i % hosts}" for i in range(count)]
    targets = [f"198.{18 + i % 2}.{minute % 256}.{i % 250 + 1}" for i in range(count)]
    return added(minute, count, src=sources, dst=targets, dst_port=port, flags=2, bytes=60)


def odd_packets(minute, count=20, **columns):
    """FIN, PSH and URG together, on a port that is in ordinary use."""
    return added(minute, count, **({"src": "203.0.113.9", "dst": "10.0.0.5", "flags": 41, "bytes": 60} | columns))


def trained_view():
    return copy.deepcopy(_trained())


def findings_of(verdict, test=None):
    return [finding for reading in verdict.readings for finding in reading.findings if test in (None, reading.test)]


@cache
def _simulation():
    return Simulation(SCENARIO)


@cache
def _trained():
    view = RecordsView()
    for minute in range(TRAINED):
        view.step(slice_with(minute), context())
    return view
