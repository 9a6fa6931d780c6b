"""Options that several commands share. One whose `dest` is a dotted key overrides that setting."""

import argparse

from streamdet.config import Config
from streamdet.config.loading import load_config


def add_config_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="F.toml", help="the configuration file")


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", dest="input.format", metavar="NAME", help="the input's format (default: recognised)"
    )


def add_slice_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--slice",
        dest="slicing.slice",
        metavar="60s",
        help="the length of a slice (default: 60s; count windows keep their own spacing)",
    )


def config_from(args: argparse.Namespace) -> Config:
    return load_config(args.config, {key: value for key, value in vars(args).items() if "." in key})
