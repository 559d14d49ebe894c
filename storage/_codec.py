"""Documents and rows as msgpack, with arrays in msgpack-numpy's layout and never a pickle."""

from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np


def pack(value: Any) -> bytes:
    """Serialise a document. What msgpack has no type for becomes its text."""
    return msgpack.packb(value, default=_encode) or b""


def unpack(data: bytes) -> Any:
    """Read what `pack` or msgpack-numpy wrote."""
    return msgpack.unpackb(data, object_hook=decode_array, strict_map_key=False)


def decode_array(value: dict[Any, Any]) -> Any:
    """A msgpack object hook for arrays. msgpack-numpy's own would unpickle object arrays."""
    if b"nd" not in value:
        return value
    if value.get(b"kind") in (b"O", b"V"):
        raise ValueError("an array of objects or records cannot be read; send plain numbers")
    flat = np.frombuffer(value[b"data"], np.dtype(value[b"type"]))
    return flat.reshape(value[b"shape"]) if value[b"nd"] else flat[0]


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
            return array.tolist()
        return {
            b"nd": True,
            b"type": array.dtype.str,
            b"kind": b"",
            b"shape": array.shape,
            b"data": np.ascontiguousarray(array).data.cast("B"),
        }
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, set | frozenset) else str(value)
