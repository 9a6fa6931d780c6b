"""What `analyze` and `complete` share: options that say how to read a table, and text that is safe to write."""

import argparse
from collections.abc import Callable
from pathlib import Path

from streamdet.errors import UserError


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", metavar="TABLE", help="CSV or whitespace-separated text, compressed or not; - is stdin"
    )
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="for random choices (default: 0)")
    group = parser.add_argument_group(
        "reading the table", "All of this is recognised unless given. COLUMN is a heading, a number from 1, or `last`."
    )
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns"
    )
    group.add_argument("--id", metavar="COLUMN", help="what names each row, or `none`")
    group.add_argument("--label", metavar="COLUMN", help="each row's known class, never used as a feature, or `none`")
    for option, purpose in (
        ("--categorical", "categories, even if written as numbers"),
        ("--ignore", "columns not to use"),
    ):
        group.add_argument(option, type=_names, action="extend", default=[], metavar="COLUMN,...", help=purpose)
    group.add_argument("--decimal-mark", choices=".,", metavar="MARK", help="a point or a comma")


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return parse


def check_outputs(outputs: list[Path | None], inputs: list[str | None]) -> None:
    """Fail before the work, and never write over an input or another output."""
    taken = [Path(path) for path in inputs if path and path != "-"]
    for output in filter(None, outputs):
        if any(output.resolve() == path.resolve() or _same_file(output, path) for path in taken):
            raise UserError(f"{output} is already an input or an output of this command; choose another name")
        if output.is_dir() or not output.resolve().parent.is_dir():
            raise UserError(f"{output}: {'is a folder' if output.is_dir() else 'its folder does not exist'}")
        taken.append(output)


def _same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
