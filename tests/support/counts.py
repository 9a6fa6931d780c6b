"""Simulated count windows, and the pipeline over them."""

import msgspec
import numpy as np

from streamdet.config.loading import load_config
from streamdet.detect.rules import Rules
from streamdet.ingest.records import Windows
from streamdet.pipeline import Pipeline, run_in_process
from streamdet.times import MINUTE, SECOND
from tests.support.detection import incidents_of
from tests.support.flows import decoded

MONDAY = 1_742_169_600 * SECOND  # 2025-03-17 00:00 UTC, 13 days before Europe's clocks go forward
LEVELS = np.array([1000, 400, 2500, 800, 1500, 600, 3000, 1200])


def steady(rows, seed=0, noise=0.05):
    return (LEVELS * np.exp(noise * np.random.default_rng(seed).normal(size=(rows, len(LEVELS))))).round()


def bursty(rows, seed=0):
    """Each counter often doubles or halves from one window to the next, and some bursts are shared."""
    rng = np.random.default_rng(seed)
    return (LEVELS * np.exp(0.4 * rng.standard_t(6, (rows, len(LEVELS))) + 0.2 * rng.normal(size=(rows, 1)))).round()


def detect(values, names=None, length=MINUTE, kept=slice(None), settings=None, rules=None):
    """A report for each row. The counters are `c0`, `c1` and so on unless named; only the rows `kept` arrive."""
    names = names or tuple(f"c{column}" for column in range(values.shape[1]))
    windows = Windows((MONDAY + length * np.arange(len(values)))[kept], tuple(names), values[kept])
    pipeline = Pipeline(load_config(None, settings or {}))
    pipeline.steer(msgspec.convert(rules or {}, Rules))
    return [*run_in_process(pipeline, [decoded(windows)]), *pipeline.finish()]


def openings(reports):
    """(row, kind, subject) of each incident that is worth a person's time."""
    firsts = [messages[0] for messages in incidents_of(reports)]
    return [(row, a.kind, a.subject.value) for row, report in enumerate(reports) for a in report.alerts if a in firsts]


def read_table(path):
    """The column names and numbers of a CSV whose first column labels the rows."""
    header, *rows = (line.split(",")[1:] for line in path.read_text().splitlines())
    return tuple(header), np.array(rows, float)
