"""The one format for all stored state: checkpoints, summaries in transit, and `detect --state` files.

"streamdet" | format version (2 bytes) | CRC-32 of the rest (4 bytes) | zstd of `codec.encode`
"""

import os
import struct
import tempfile
import zlib
from pathlib import Path
from typing import TypeVar

import cramjam
import msgspec

from streamdet import codec
from streamdet.errors import UserError

T = TypeVar("T")

FORMAT = 1
_MAGIC = b"streamdet"
_HEADER = struct.Struct(f">{len(_MAGIC)}sHI")
_RESTORE = "restore a backup, or move it away to start learning afresh"


def pack(value: object) -> bytes:
    body = bytes(cramjam.zstd.compress(codec.encode(value), level=1))
    return _HEADER.pack(_MAGIC, FORMAT, zlib.crc32(body)) + body


def unpack(data: bytes, kind: type[T]) -> T:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise UserError("this is not streamdet state; name another file, or move it away")
    _, version, checksum = _HEADER.unpack_from(data)
    if version != FORMAT:
        raise UserError(f"the state has format {version} and this release reads format {FORMAT}; upgrade streamdet")
    body = memoryview(data)[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise UserError(f"the state is damaged (wrong checksum); {_RESTORE}")
    try:
        return codec.decode(memoryview(cramjam.zstd.decompress(body)), kind)
    except (cramjam.DecompressionError, msgspec.MsgspecError) as error:
        raise UserError(f"the state is damaged ({error}); {_RESTORE}") from None


def read_file(path: Path, kind: type[T]) -> T:
    try:
        return unpack(path.read_bytes(), kind)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def write_file(path: Path, packed: bytes) -> None:
    """After a crash the file holds the old state or the new, never a mixture."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(packed)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
