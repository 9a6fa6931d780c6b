"""`streamdet config`: check the settings and the files they name, then print what is in effect."""

import argparse
import sys
from typing import Any

import msgspec
import tomli_w

from streamdet.cli.options import add_config_option, config_from
from streamdet.cli.terminal import note
from streamdet.config import Config
from streamdet.config.section import Secret
from streamdet.errors import UserError
from streamdet.times import Duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="F.toml", help="the configuration file (default: none)")
    add_config_option(parser)
    parser.add_argument("--check", action="store_true", help="only check; print no settings")


def run(args: argparse.Namespace) -> None:
    if args.file and args.config:
        raise UserError("name the configuration file once, with or without --config")
    args.config = args.config or args.file
    config = config_from(args)
    _check_as_at_start(config)
    if args.check:
        note("the settings are valid")
    else:
        sys.stdout.buffer.write(as_toml(config).encode())


def _check_as_at_start(config: Config) -> None:
    """Reads the rules, secrets and certificates as `run` would. Nothing here opens a connection."""
    from streamdet.alerts.sinks import build_sinks
    from streamdet.detect.rules import load_rules
    from streamdet.ingest.messages import MessageDecoder
    from streamdet.service.kafka.connection import Connection

    load_rules(config.detection.rules_file)
    MessageDecoder(config.input, config.kafka.topics[0])
    Connection(config.kafka)
    build_sinks(config.sinks, config.kafka.name)


def as_toml(config: Config) -> str:
    """Secrets are only named, in a comment, so the text loads back and no placeholder can pass for one."""
    secrets: list[str] = []

    def plain(value: Any, path: str) -> Any:
        if isinstance(value, msgspec.Struct):
            value = {field.encode_name: getattr(value, field.name) for field in msgspec.structs.fields(value)}
        if isinstance(value, dict):
            secrets.extend(path + key for key, item in value.items() if isinstance(item, Secret))
            shown = {key: item for key, item in value.items() if not isinstance(item, Secret | None)}
            return {key: plain(item, f"{path}{key}.") for key, item in shown.items()}
        if isinstance(value, tuple | list):
            return [plain(item, path) for item in value]
        return str(value) if isinstance(value, Duration) else value

    tables = tomli_w.dumps(plain(config, ""))
    return "".join(f"# {name} is set, and secret\n" for name in secrets) + tables
