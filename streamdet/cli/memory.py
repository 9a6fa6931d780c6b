"""Tunes the process for batch after batch of short-lived buffers and objects."""

import atexit
import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_memory() -> None:
    """By default each batch sets off the collector many times, and returns buffers only to fault them in again."""
    gc.set_threshold(200_000, 10, 10)
    atexit.register(gc.freeze)  # spares the last collection, which takes as long as a small file does
    if platform.libc_ver()[0] == "glibc":
        for option, value in (_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 128 << 20), (_M_ARENA_MAX, 1):
            ctypes.CDLL(None).mallopt(option, value)
