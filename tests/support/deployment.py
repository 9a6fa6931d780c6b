"""Compares what the service publishes with what `detect` prints."""

import csv
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from streamdet.ingest.native import encode
from streamdet.simulation.scenario import Attack, Scenario
from streamdet.simulation.simulator import Simulation
from streamdet.times import MINUTE, rfc3339
from tests.support.worker import published, streamdet

ATTACKS = (Attack("syn_flood", 35 * MINUTE, flows_per_minute=600), Attack("port_scan", 48 * MINUTE, 4 * MINUTE))


@dataclass
class Result:
    alerts: dict  # by id and sequence, without `feed` alerts
    totals: dict  # by stream and start: flows, packets and bytes

    def incidents(self):
        opened = [alert for alert in self.alerts.values() if alert["severity"] != "info"]
        return {(alert["kind"], alert["subject"]["value"]) for alert in opened}


def differences(ours, theirs, path=""):
    """The places in two results, or parts of them, that differ."""
    if isinstance(ours, Result):
        ours, theirs = vars(ours), vars(theirs)
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return [d for key in ours | theirs for d in differences(ours.get(key), theirs.get(key), f"{path}/{key}")]
    return [] if ours == theirs else [f"{path}: {ours!s:.200} != {theirs!s:.200}"]


def simulate(**changes):
    """An hour of light traffic with two attacks."""
    return Simulation(Scenario(**{"duration": 60 * MINUTE, "flows_per_minute": 500, "attacks": ATTACKS} | changes))


def messages_of(pieces):
    return [value for piece in pieces for batch in piece.batches for value in encode(batch)]


def write_lines(path, values):
    path.write_bytes(b"".join(value + b"\n" for value in values))
    return path


def detected(*arguments, settings=None):
    with tempfile.TemporaryDirectory() as folder:
        scores = Path(folder, "scores.csv")
        lines = streamdet("detect", *arguments, "--scores", scores, settings=settings).stdout.splitlines()
        rows = list(csv.DictReader(scores.read_text().splitlines()))
    totals = [((row["stream"], row["time"]), [int(row[key]) for key in ("flows", "packets", "bytes")]) for row in rows]
    return Result(_distinct_alerts(map(json.loads, lines)), _distinct(totals))


def served(address, name):
    """So far. A message may be repeated, but never with other content."""
    totals = [((row["stream"], rfc3339(row["start"])), row["totals"]) for row in published(address, f"{name}.slices")]
    return Result(_distinct_alerts(published(address, f"{name}.alerts")), _distinct(totals))


def served_through(worker, address, name, expected):
    """Once the last slice of each stream of `expected` has been scored."""
    last = {(stream, start) for stream, start in dict(sorted(expected.totals)).items()}
    worker.wait_for(lambda: last <= served(address, name).totals.keys(), "the last slice")
    return served(address, name)


def _distinct_alerts(alerts):
    return _distinct(((alert["id"], alert["sequence"]), alert) for alert in alerts if alert["kind"] != "feed")


def _distinct(pairs):
    distinct = {}
    for key, value in pairs:
        assert distinct.setdefault(key, value) == value, f"{key} was published as {distinct[key]} and as {value}"
    return distinct
