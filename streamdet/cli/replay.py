"""`streamdet replay`: files to an input topic."""

import argparse
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from streamdet.cli.options import add_config_option, add_format_option, config_from
from streamdet.cli.run import add_brokers_option
from streamdet.cli.terminal import note, progress
from streamdet.errors import UserError

if TYPE_CHECKING:
    from streamdet.ingest.records import Decoded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files or folders, in any order; - is standard input")
    add_brokers_option(parser)
    parser.add_argument(
        "--topic", metavar="T", help="default: flow-messages, packet-headers or flow-counts, by what the files hold"
    )
    parser.add_argument("--partitions", type=int, default=1, metavar="N", help="of a topic that has to be created")
    parser.add_argument(
        "--speed", type=float, metavar="X", help="1 is the recorded pace, 60 an hour a minute (default: full speed)"
    )
    add_config_option(parser)
    add_format_option(parser)


def run(args: argparse.Namespace) -> None:
    if args.speed is not None and not (math.isfinite(args.speed) and 0.001 <= args.speed <= 1e9):
        raise UserError("--speed must be between 0.001 and 1e9")
    if not 1 <= args.partitions <= 10_000:
        raise UserError("--partitions must be between 1 and 10,000")
    config = config_from(args)

    from streamdet.cli.process import log_to_stderr, run_tuned
    from streamdet.ingest.files import read_in_order
    from streamdet.ingest.skips import SkipLog
    from streamdet.service.kafka.connection import Connection
    from streamdet.service.replay import Replay

    skips, replay = SkipLog(), Replay(Connection(config.kafka), args.topic, args.partitions, args.speed)

    def noting_skips(pieces: "Iterable[Decoded]") -> "Iterator[Decoded]":
        for piece in pieces:
            skips.add(piece)
            yield piece

    log_to_stderr(verbose=False)
    with progress() as show:
        run_tuned(replay.run(noting_skips(read_in_order(args.files, config.input, show))))
    for line in skips.lines():
        note(line)
    for topic, count in replay.published.items():
        note(f"published {count:,} messages to {topic}")
