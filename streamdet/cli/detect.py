"""`streamdet detect`: the pipeline over files."""

import argparse
import tempfile
from pathlib import Path

from streamdet.cli.options import add_config_option, add_format_option, add_slice_option, config_from
from streamdet.cli.results import Results, add_result_options
from streamdet.cli.terminal import note, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files or folders, in any order; - is standard input")
    add_result_options(parser)
    parser.add_argument("--state", type=Path, metavar="F", help="start from what this file holds, and save to it")
    add_config_option(parser)
    add_format_option(parser)
    add_slice_option(parser)


def run(args: argparse.Namespace) -> None:
    from streamdet import state
    from streamdet.alerts.rules import load_rules
    from streamdet.ingest.files import read_in_order
    from streamdet.ingest.records import Tally
    from streamdet.pipeline import Pipeline, PipelineState, run_in_process

    config = config_from(args)
    stored = state.read_file(args.state, PipelineState) if args.state and args.state.exists() else None
    pipeline, tally = Pipeline(config, stored), Tally()
    pipeline.steer(load_rules(config.detection.rules_file))
    for message in pipeline.notes:
        note(message)

    with Results(args) as results, progress() as show:
        results.add(run_in_process(pipeline, read_in_order(args.files, config.input, show), tally))
        results.add(pipeline.finish(counts_only=True))
        if args.state:
            state.write_file(args.state, state.pack(pipeline.state))
        results.add(pipeline.finish())
    results.write_report()
