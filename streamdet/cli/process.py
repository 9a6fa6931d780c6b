"""Settings of the whole process that a long-running worker needs: its log, its memory and its event loop."""

import asyncio
import ctypes
import gc
import logging
import platform
import sys
import time
from collections.abc import Coroutine
from typing import Any

from streamdet.cli.terminal import printable

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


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
    # Each fetch makes and frees thousands of objects and some buffers of megabytes. By default that sets off the
    # garbage collector many times, and hands the buffers back to the kernel only to fault them in again.
    gc.freeze()
    gc.set_threshold(200_000, 10, 10)
    if platform.libc_ver()[0] == "glibc":
        for option, value in (_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 128 << 20), (_M_ARENA_MAX, 1):
            ctypes.CDLL(None).mallopt(option, value)
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import uvloop

        uvloop.run(main)
