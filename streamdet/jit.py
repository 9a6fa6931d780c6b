"""Compilation of hot loops. numba is imported at the first call, so commands that need none start quickly."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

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

            self._dispatcher = numba.njit(cache=True, nogil=True, error_model="numpy", **self._options)(self._function)
            # numba only recognises its own dispatchers among the globals of a function it compiles.
            scope = self._function.__globals__
            for name in self._function.__code__.co_names:
                if isinstance(scope.get(name), _Compiled):
                    scope[name] = scope[name]._load()
        return self._dispatcher

    def __call__(self, *args: Any) -> Any:
        return self._load()(*args)


def jit(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` once and keep the machine code on disk. Pass arguments by position."""
    return _Compiled(function)  # type: ignore[return-value]


def jit_inline(function: Callable[P, R]) -> Callable[P, R]:
    """Like `jit`, for a small helper that is pasted into its compiled callers."""
    return _Compiled(function, inline="always")  # type: ignore[return-value]


def jit_bare(function: Callable[P, R]) -> Callable[P, R]:
    """Like `jit`, for code that allocates nothing. Without reference counts, passing arrays to helpers is free."""
    return _Compiled(function, _nrt=False, forceinline=True)  # type: ignore[return-value]
