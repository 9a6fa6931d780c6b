"""Compilation of hot loops. numba is imported at the first call, so commands that need none start quickly."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from streamdet.errors import UserError

P = ParamSpec("P")
R = TypeVar("R")


class _Compiled:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._function = function
        self._options = options
        self._dispatcher: Any = None

    def _load(self) -> Any:
        if self._dispatcher is None:
            import numba

            compiled = numba.njit(cache=True, nogil=True, error_model="numpy", **self._options)
            try:
                self._dispatcher = compiled(self._function)
            except RuntimeError:  # neither the installation nor the user's cache folder can be written
                numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = str(_private_folder())
                self._dispatcher = compiled(self._function)
            # numba only recognises its own dispatchers among the globals of a function it compiles.
            scope = self._function.__globals__
            for name in self._function.__code__.co_names:
                if isinstance(scope.get(name), _Compiled):
                    scope[name] = scope[name]._load()
        return self._dispatcher

    def __call__(self, *args: Any) -> Any:
        return self._load()(*args)


def _private_folder() -> Path:
    """Cached code is run, so nobody else may be able to put any there."""
    folder = Path(tempfile.gettempdir(), f"streamdet-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid() or folder.lstat().st_mode & 0o077:
        raise UserError(f"{folder} is not private; set NUMBA_CACHE_DIR to a folder for streamdet's compiled code")
    return folder


def jit(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` once and keep the machine code on disk. Pass arguments by position."""
    return _Compiled(function)  # type: ignore[return-value]


def jit_inline(function: Callable[P, R]) -> Callable[P, R]:
    """Like `jit`, for a small helper that is pasted into its compiled callers."""
    return _Compiled(function, inline="always")  # type: ignore[return-value]


def jit_bare(function: Callable[P, R]) -> Callable[P, R]:
    """Like `jit`, for code that allocates nothing. Without reference counts, passing arrays to helpers is free."""
    return _Compiled(function, _nrt=False, forceinline=True)  # type: ignore[return-value]
