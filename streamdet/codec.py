"""Dataclasses and numpy arrays to MessagePack and back. Decoding is typed and runs no code from the data."""

from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")


def _encode_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int):
        return int(value)
    raise TypeError(f"cannot store a {type(value).__name__}")


def _decode_array(_: Any, value: Any) -> Any:
    dtype, shape, data = value
    return np.frombuffer(data, dtype).reshape(shape).copy()


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode_value)


def decode(data: bytes | memoryview, kind: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_decode_array)
