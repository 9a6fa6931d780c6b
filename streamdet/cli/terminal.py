"""Notes and progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def printable(text: str) -> str:
    """Names come from the data, so control characters are spelled out instead of reaching the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def note(message: str) -> None:
    print(f"streamdet: {printable(message)}", file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str, float | None], None]]:
    """Yields a function that takes the present step's name and the share done. Shown on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda step, share: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda step, share: bar.update(
            task, description=escape(printable(step)), completed=share or 0, total=None if share is None else 1
        )
