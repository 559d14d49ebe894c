"""Chunks in bitshuffled LZ4, as Eigers and most other detectors write them."""

import ctypes
import functools
import struct
from collections.abc import Callable
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

_HEADER = struct.Struct(">QI")
"""Before a chunk's blocks: the unpacked bytes of the whole, and of a block."""
_LENGTH = struct.Struct(">I")
"""Before each block: its packed bytes."""
_LZ4 = 2


def is_bitshuffled(dataset: h5py.Dataset) -> bool:
    """Whether that is the only filter of a dataset of numbers."""
    layout = dataset.id.get_create_plist()
    if layout.get_nfilters() != 1 or dataset.dtype.kind not in "iuf":
        return False
    code, _, options, _ = layout.get_filter(0)
    expected = hdf5plugin.Bitshuffle.filter_id, dataset.dtype.itemsize, _LZ4
    return (code, *options[2:5:2]) == expected


def unpack(chunk: bytes, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return a chunk's array, or raise ValueError. Other threads run meanwhile."""
    array = np.empty(shape, dtype)
    block = _checked_block(chunk, array)
    packed = np.frombuffer(chunk, np.uint8, offset=_HEADER.size)
    if _decompress()(packed.ctypes.data, array.ctypes.data, array.size, array.itemsize, block) < 0:
        raise ValueError("a chunk cannot be decompressed")
    return array


def _checked_block(chunk: bytes, array: np.ndarray) -> int:
    """Return the pixels in a block, if all blocks lie within the chunk.

    bitshuffle is not told where a chunk ends, so a damaged length would crash the process.
    """
    try:
        size, block_bytes = _HEADER.unpack_from(chunk)
        block = block_bytes // array.itemsize
        if size != array.nbytes or not block or block % 8:
            raise ValueError("a chunk's header is wrong")
        loose = array.size % 8  # These last pixels are stored as they are.
        end = _HEADER.size
        for _ in range(0, array.size - loose, block):
            end += _LENGTH.size + _LENGTH.unpack_from(chunk, end)[0]
    except struct.error:
        raise ValueError("a chunk ends early") from None
    if end + loose * array.itemsize > len(chunk):
        raise ValueError("a chunk ends early")
    return block


@functools.cache
def _decompress() -> Callable[..., int]:
    """The function of bitshuffle's C interface, from the copy that hdf5plugin ships."""
    suffix = hdf5plugin.get_config().build_config.filter_file_extension
    library = ctypes.CDLL(Path(hdf5plugin.PLUGIN_PATH, f"libh5bshuf{suffix}"))
    function = library.bshuf_decompress_lz4
    function.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_size_t] * 3
    function.restype = ctypes.c_int64
    return function
