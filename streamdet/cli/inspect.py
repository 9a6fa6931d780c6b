"""`streamdet inspect`: what some files hold, as `detect` would read them."""

import argparse
import json
from typing import Any

from streamdet.cli.options import add_config_option, add_format_option, config_from
from streamdet.cli.terminal import printable, progress
from streamdet.times import SECOND, Duration, rfc3339

_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files or folders, added up; - is standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_format_option(parser)
    add_config_option(parser)


def run(args: argparse.Namespace) -> None:
    from streamdet.ingest.files import survey

    config = config_from(args)
    with progress() as show:
        report, streams = survey(args.files, config.input, show)
    tally = report.tally
    hours = [totals for each in streams.values() for totals in each]
    facts = {
        "format": ", ".join(sorted(tally.accepted)) or None,
        "records": sum(tally.accepted.values()),
        "packets": sum(totals.packets for totals in hours),
        "bytes": sum(totals.bytes for totals in hours),
        "first": rfc3339(min(totals.first for totals in hours)) if hours else None,
        "last": rfc3339(max(totals.last for totals in hours)) if hours else None,
        "streams": {stream: sum(totals.records for totals in each) for stream, each in sorted(streams.items())},
        "exporters": {
            name: {"records": each.records, "skew_seconds": None if each.skew is None else round(each.skew / SECOND, 3)}
            for name, each in sorted(tally.exporters.items())
        },
        "ignored": dict(sorted(tally.ignored.items())),
        "skipped": dict(sorted(tally.skipped.items())),
        "first_skipped": {reject.reason: reject.detail for reject in report.rejects},
    }
    print(json.dumps(facts) if args.json else "\n".join(map(printable, _lines(facts))))


def _lines(facts: dict[str, Any]) -> list[str]:
    entries = {key: [_cell(facts[key])] for key in ("format", "records", "packets", "bytes", "first", "last")}
    entries["streams"] = [f"{name}: {count:,}" for name, count in facts["streams"].items()]
    entries["exporters"] = [_exporter(name, **each) for name, each in facts["exporters"].items()]
    entries["ignored"] = [f"{reason}: {count:,}" for reason, count in facts["ignored"].items()]
    entries["skipped"] = [
        f"{reason}: {count:,}; first: {facts['first_skipped'][reason]}" for reason, count in facts["skipped"].items()
    ] or ["none"]
    lines = []
    for key, values in entries.items():
        shown = values if len(values) <= _LISTED else [*values[:_LISTED], f"and {len(values) - _LISTED:,} more"]
        lines += [f"{'' if index else key:<10} {value}" for index, value in enumerate(shown)]
    return lines


def _cell(value: int | str | None) -> str:
    return f"{value:,}" if isinstance(value, int) else value or "none"


def _exporter(name: str, records: int, skew_seconds: float | None) -> str:
    if skew_seconds is not None and skew_seconds < -1:
        return f"{name}: {records:,}, its clock is {Duration(round(-skew_seconds) * SECOND)} ahead"
    return f"{name}: {records:,}" + ("" if skew_seconds is None else f", received {skew_seconds:,.1f} s after the end")
