"""`streamdet run`: one worker of the service."""

import argparse
from pathlib import Path

from streamdet.cli.options import add_config_option, add_format_option, add_slice_option, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_brokers_option(parser)
    parser.add_argument(
        "--topic",
        dest="kafka.topics",
        action="append",
        metavar="T",
        help="an input topic; repeat for more (default: flow-messages, packet-headers and flow-counts)",
    )
    parser.add_argument(
        "--name", dest="kafka.name", metavar="N", help="names the consumer groups and own topics (default: streamdet)"
    )
    parser.add_argument(
        "--listen", dest="http.listen", metavar="H:P", help="for the page and metrics (default: 127.0.0.1:9464)"
    )
    parser.add_argument("--state", type=Path, metavar="F", help="start a new deployment from what `detect` learned")
    add_config_option(parser)
    add_format_option(parser)
    add_slice_option(parser)
    parser.add_argument("--verbose", action="store_true", help="also log what the Kafka clients do")


def add_brokers_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--brokers", dest="kafka.brokers", metavar="H:P", help="separated by commas (default: localhost:9092)"
    )


def run(args: argparse.Namespace) -> None:
    config = config_from(args)

    from streamdet import state
    from streamdet.cli.process import log_to_stderr, run_tuned
    from streamdet.ingest.messages import MessageDecoder
    from streamdet.pipeline import PipelineState
    from streamdet.service.app import serve

    MessageDecoder(config.input, config.kafka.topics[0])  # refuses an unknown format now, not at the first message
    learned = state.pack(state.read_file(args.state, PipelineState)) if args.state else None
    log_to_stderr(args.verbose)
    run_tuned(serve(config, learned))
