"""`streamdet detect`: the pipeline over files."""

import argparse
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from streamdet.cli.options import add_config_option, add_format_option, add_slice_option, config_from
from streamdet.cli.results import Results, add_result_options
from streamdet.cli.terminal import note, progress
from streamdet.errors import UserError

if TYPE_CHECKING:
    from streamdet.ingest.records import Decoded
    from streamdet.ingest.skips import SkipLog


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files or folders, in any order; - is standard input")
    add_result_options(parser)
    parser.add_argument("--state", type=Path, metavar="F", help="start from what this file holds, and save to it")
    add_config_option(parser)
    add_format_option(parser)
    add_slice_option(parser)


def run(args: argparse.Namespace) -> None:
    from streamdet import state
    from streamdet.detect.rules import load_rules
    from streamdet.ingest.files import read_in_order
    from streamdet.ingest.skips import SkipLog
    from streamdet.pipeline import Pipeline, PipelineState, run_in_process
    from streamdet.slicing.slicer import LATE

    config = config_from(args)
    _check_outputs(args)
    stored = state.read_file(args.state, PipelineState) if args.state and args.state.exists() else None
    pipeline, skips = Pipeline(config, stored), SkipLog()
    pipeline.steer(load_rules(config.detection.rules_file))
    for message in pipeline.notes:
        note(message)

    if args.files == ["-"]:
        _end_input_on_signals()
    with Results(args) as results, progress() as show:
        results.add(run_in_process(pipeline, _logged(read_in_order(args.files, config.input, show), skips)))
        # The last slices of traffic are saved open, because the next file may add to them.
        results.add(pipeline.pause())
        if args.state:
            state.write_file(args.state, state.pack(pipeline.state))
        results.add(pipeline.finish())
    results.write_report()

    if stored and (repeated := pipeline.dropped.skipped.pop(LATE, 0)):
        note(f"left out {repeated:,} one-way records from a period that the state has already learned")
    skips.tally.add(pipeline.dropped)
    for line in skips.lines():
        note(line)
    records = sum(skips.tally.accepted.values())
    if not results.scored:
        note(_nothing_scored(results.slices, config.detection.warm_up, resumed=stored is not None))
    elif sys.stderr.isatty():
        note(f"{records:,} records in {results.slices:,} slices: {results.printer.closing_line()}")


def _check_outputs(args: argparse.Namespace) -> None:
    inputs = {Path(name).resolve() for name in args.files}
    for output in filter(None, (args.scores, args.report, args.state)):
        if output.resolve() in inputs:
            raise UserError(f"{output}: this is also an input or another output, and would be overwritten")
        if not output.parent.is_dir():
            raise UserError(f"{output}: its folder does not exist")
        inputs.add(output.resolve())


def _end_input_on_signals() -> None:
    """Ctrl-C is how a live capture ends, so the state and the report are still written. A second one stops at once."""

    def end_input(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, end_input)


def _logged(pieces: "Iterable[Decoded]", skips: "SkipLog") -> "Iterator[Decoded]":
    for piece in pieces:
        skips.add(piece)
        yield piece


def _nothing_scored(slices: int, warm_up: int, resumed: bool) -> str:
    if resumed and not slices:
        return "nothing was scored: the state has already learned this period"
    return (
        f"nothing was scored: the first {warm_up} slices are only learned from, and the input has {slices}; "
        "give more input or a shorter --slice"
    )
