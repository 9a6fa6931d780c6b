"""The bytes of a file or of standard input, decompressed, in chunks."""

import bz2
import gzip
import lzma
import os
import select
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import Any

from streamdet.errors import UserError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 2 << 20

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}


class Source:
    def __init__(self, name: str, raw: BufferedReader) -> None:
        self.name = name
        self.cut_off = False  # the compressed data stopped before its end mark
        self._raw = raw
        status = os.fstat(raw.fileno())
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else None
        magic = raw.peek(8)
        openers = [opener for prefix, opener in _DECOMPRESSORS.items() if magic.startswith(prefix)]
        self._stream: BufferedIOBase = openers[0](raw) if openers else raw

    @property
    def share_read(self) -> float | None:
        return self._raw.tell() / self._size if self._size else None

    def read(self) -> bytes:
        """The next chunk, empty at the end. A pipe gives what has arrived and does not wait for more."""
        parts: list[bytes] = []
        room = CHUNK_BYTES
        try:
            while room and not self.cut_off and (not parts or self._ready()) and (part := self._stream.read1(room)):
                parts.append(part)
                room -= len(part)
        except EOFError:
            self.cut_off = True
        except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            raise UserError(f"{self.name}: cannot be read: {error}") from None
        return b"".join(parts)

    def _ready(self) -> bool:
        return self._size is not None or bool(select.select([self._raw], [], [], 0)[0])


@contextmanager
def open_source(path: str | Path) -> Iterator[Source]:
    """`-` is standard input."""
    piped = str(path) == "-"
    try:
        raw = os.fdopen(0, "rb", closefd=False) if piped else Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    with raw:
        yield Source("standard input" if piped else str(path), raw)
