"""Chooses the command. Only its module is imported, so that help and errors come at once."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from streamdet.cli.memory import tune_memory
from streamdet.errors import UserError

COMMANDS = {
    "demo": "run the detector on simulated traffic with attacks; needs no broker",
    "run": "run the service on Kafka",
    "detect": "find anomalies in files",
    "inspect": "say what a file holds",
    "replay": "publish files to an input topic",
    "analyze": "apply PCA, kernel PCA or k-means to any table",
    "complete": "fill the empty cells of a table",
    "config": "check a configuration and print the effective settings",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # The matrices are small: BLAS threads would only spin, and would make sums depend on the core count.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    parser = argparse.ArgumentParser(prog="streamdet", description="Finds anomalies in network traffic as it happens.")
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if words[:1] == [name]:
            module = import_module(f"streamdet.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)
    if args.version:
        print("streamdet", import_module("importlib.metadata").version("streamdet"))
        return 0
    if "run" not in args:
        parser.error("name a command; `streamdet demo` is a good first one")

    tune_memory()
    try:
        return int(args.run(args) or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the final flush complains too
        return 141
    except UserError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return 130


def _fail(message: str) -> int:
    from streamdet.cli.terminal import note

    note(message)
    return 1
