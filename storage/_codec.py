"""Documents and rows as msgpack, with arrays in msgpack-numpy's layout and never a pickle."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import msgpack
import numpy as np

_DEEPEST = 30
_LARGEST_INTEGER = 2**53 - 1  # that JSON's readers keep exactly
_SURROGATES = "surrogateescape"  # Python's stand-ins for the bytes of a name that is not UTF-8


def pack(value: Any) -> bytes:
    """Serialise a document. What msgpack has no type for becomes its text."""
    try:
        return _pack(value)
    except Exception:
        return _pack(_packable(value, depth=4))


def unpack(data: bytes) -> Any:
    """Read what `pack` or msgpack-numpy wrote."""
    options = {"strict_map_key": False, "unicode_errors": _SURROGATES}
    try:
        return msgpack.unpackb(data, object_hook=decode_array, **options)
    except TypeError:  # A tuple that was a key comes back as a list.
        return msgpack.unpackb(data, object_pairs_hook=_with_text_keys, **options)


def decode_array(value: dict[Any, Any]) -> Any:
    """A msgpack object hook for arrays. msgpack-numpy's own would unpickle object arrays."""
    if b"nd" not in value:
        return value
    if value.get(b"kind") in (b"O", b"V"):
        raise ValueError("an array of objects or records cannot be read; send plain numbers")
    flat = np.frombuffer(value[b"data"], np.dtype(value[b"type"]))
    return flat.reshape(value[b"shape"]) if value[b"nd"] else flat[0]


def plain_text(value: object) -> str:
    """Text that any database takes: UTF-8, without NUL."""
    try:
        text = str(value)
    except Exception:
        return f"({type(value).__name__})"
    return text.replace("\0", "").encode(errors="backslashreplace").decode()


def plain(value: Any, key: Callable[[Any], str] = plain_text, depth: int = _DEEPEST) -> Any:
    """Metadata as JSON that any database takes. `key` gives each key's new name."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist() if value.dtype.kind in "biufUSO" else str(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if abs(value) <= _LARGEST_INTEGER else plain_text(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return plain_text(value)
    if not depth:
        return "(nested too deeply)"
    if isinstance(value, Mapping):
        return {key(name): plain(item, key, depth - 1) for name, item in value.items()}
    return [plain(item, key, depth - 1) for item in value]


def _pack(value: Any) -> bytes:
    return msgpack.packb(value, default=_encode, unicode_errors=_SURROGATES) or b""


def _packable(value: Any, depth: int) -> Any:
    """The value with its odd parts as plain text. The others keep their arrays."""
    try:
        _pack(value)
    except Exception:
        if isinstance(value, Mapping) and depth:
            return {plain_text(key): _packable(item, depth - 1) for key, item in value.items()}
        return plain(value, depth=4)
    return value


def _with_text_keys(pairs: list[tuple[Any, Any]]) -> Any:
    return decode_array({str(k) if isinstance(k, list | dict) else k: v for k, v in pairs})


def _encode(value: Any) -> Any:
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind not in "biufUSO":
            return str(array)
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
