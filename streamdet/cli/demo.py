"""`streamdet demo`: the pipeline over simulated traffic, with the live page."""

import argparse
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from streamdet.cli.options import add_config_option, add_slice_option, config_from
from streamdet.cli.results import Results, add_result_options
from streamdet.cli.terminal import note, progress
from streamdet.config import Config
from streamdet.config.http import HttpConfig
from streamdet.errors import UserError
from streamdet.times import SECOND

if TYPE_CHECKING:
    from streamdet.ingest.records import Decoded
    from streamdet.page.history import History
    from streamdet.simulation.tour import Tour

_SECONDS_PER_SLICE = 3  # while the page is served


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--listen", dest="http.listen", metavar="H:P", help="serve the page here, even when the output is piped"
    )
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="chooses the hosts and the traffic")
    parser.add_argument(
        "--emit", action="store_true", help="detect nothing; print the records in real time, for `streamdet replay -`"
    )
    add_result_options(parser)
    add_config_option(parser)
    add_slice_option(parser)


def run(args: argparse.Namespace) -> None:
    config, asked_to_listen = config_from(args), vars(args)["http.listen"] is not None
    if args.seed < 0:
        raise UserError("--seed must not be negative")
    if args.emit and (args.report or args.scores or asked_to_listen):
        raise UserError("--emit only prints records; it does not go with --report, --scores or --listen")
    note("this traffic is simulated, and so are its attacks; no packet is sent")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if args.emit:
        with suppress(KeyboardInterrupt):  # the one way to finish
            _emit(config, args.seed)
    else:
        _detect(args, config, asked_to_listen)


def _detect(args: argparse.Namespace, config: Config, asked_to_listen: bool) -> None:
    from streamdet.detect.rules import load_rules
    from streamdet.page.history import History
    from streamdet.pipeline import Pipeline, run_in_process
    from streamdet.simulation import OWN_NETWORKS
    from streamdet.simulation.tour import Tour

    serve = asked_to_listen or sys.stdout.isatty()
    config.detection.own_networks = OWN_NETWORKS
    tour, pipeline = Tour(config, args.seed), Pipeline(config)
    pipeline.steer(load_rules(config.detection.rules_file))
    history = History("Demo", "This traffic is simulated, on a fast clock. The detector is the real one.")

    def traffic(results: Results, address: str) -> Iterator["Decoded"]:
        with progress() as show:
            yield from _with_progress(tour, show)
        if serve:
            results.write_report()
            note(f"{_outcome(tour, results)} so far; more follow until Ctrl-C")
            note(f"see them on the page: {address}")
            for decoded in tour.sequel():
                time.sleep(_SECONDS_PER_SLICE)
                yield decoded

    with Results(args, history) as results:
        address = _open_page(results, history, config.http, may_move=not asked_to_listen) if serve else ""
        try:
            results.add(run_in_process(pipeline, traffic(results, address)))
            results.add(pipeline.finish())
        except KeyboardInterrupt:
            if not serve:  # while serving, it is the one way to finish
                raise
    results.write_report()
    note(_outcome(tour, results))


def _open_page(stack: ExitStack, history: "History", http: HttpConfig, may_move: bool) -> str:
    from streamdet.page.server import serving

    host, port = http.address
    try:
        address = stack.enter_context(serving(history, host, port))
    except OSError as error:
        if not may_move:
            raise UserError(f"cannot listen on {http.listen}: {_reason(error)}") from None
        address = stack.enter_context(serving(history, "127.0.0.1", 0))  # the service may have the usual port
    note(f"the page is at {address}")
    return address


def _reason(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error.strerror)


def _with_progress(tour: "Tour", show: Callable[[str, float | None], None]) -> Iterator["Decoded"]:
    for index, decoded in enumerate(tour.opening()):
        step = "Detecting" if tour.simulation.truth else "Learning what is normal (a first run also compiles)"
        show(step, index / tour.opening_slices)
        yield decoded


def _outcome(tour: "Tour", results: Results) -> str:
    return f"{len(tour.simulation.truth)} simulated attacks and failures, {results.printer.closing_line()}"


def _emit(config: Config, seed: int) -> None:
    from streamdet.ingest.native import encode
    from streamdet.simulation.tour import Tour

    tour = Tour(config, seed, now=time.time_ns())
    for part in tour.opening(), tour.sequel(batches_per_slice=max(1, tour.slice // SECOND)):
        for decoded in part:
            time.sleep(max(0, tour.position - time.time_ns()) / SECOND)
            for batch in decoded.batches:
                sys.stdout.buffer.writelines(message + b"\n" for message in encode(batch))
            sys.stdout.buffer.flush()
