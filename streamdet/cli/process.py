"""What a long-running worker needs of its process: a log and an event loop."""

import asyncio
import gc
import logging
import sys
import time
from collections.abc import Coroutine
from typing import Any

from streamdet.cli.terminal import printable


class _OneLine(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def log_to_stderr(verbose: bool) -> None:
    """The libraries log every retry of trouble that the roles report once, so they are heard only on request."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    if not verbose:  # Faust logs the starts and stops of the product's services under the product's own names
        handler.addFilter(lambda record: not str(record.msg).startswith("[^"))
    logging.basicConfig(level=logging.INFO if verbose else logging.CRITICAL + 1, handlers=[handler])
    logging.getLogger("streamdet").setLevel(logging.INFO)


def run_tuned(main: Coroutine[Any, Any, None]) -> None:
    gc.freeze()
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import uvloop

        uvloop.run(main)
