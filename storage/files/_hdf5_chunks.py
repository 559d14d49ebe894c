"""One row of an HDF5 dataset, taken from its chunks."""

import ctypes
import functools
import itertools
import struct
from collections.abc import Callable

import h5py
import hdf5plugin
import numpy as np

from ...analysis import InputError
from ._stacks import Fetched

_HEADER = struct.Struct(">QI")
"""Before a bitshuffled chunk's blocks: the bytes of the whole, and of a block."""
_LZ4 = 2


def fetch_row(dataset: h5py.Dataset, place: tuple[int, ...]) -> Fetched:
    """Take `dataset[place]` from the file, and refuse it if it has not been written.

    HDF5 decompresses under a lock on the whole process, and copies the result. So the chunks that
    Eigers and most others write, a frame in bitshuffled LZ4, are unpacked outside it.
    """
    if place and dataset.chunks:
        _check_written(dataset, place)
    shape = dataset.shape[len(place) :]
    if dataset.chunks == (1,) * len(place) + shape and _is_bitshuffled(dataset):
        skipped, chunk = dataset.id.read_direct_chunk(place + (0,) * len(shape))
        if not skipped:
            return functools.partial(_unpack, chunk, shape, dataset.dtype)
    row = np.asarray(dataset[place])
    return lambda: row


def _is_bitshuffled(dataset: h5py.Dataset) -> bool:
    layout = dataset.id.get_create_plist()
    if layout.get_nfilters() != 1 or dataset.dtype.kind not in "iuf":
        return False
    code, _, options, _ = layout.get_filter(0)
    itemsize = dataset.dtype.itemsize
    return (
        code == hdf5plugin.BSHUF_ID and options[2:5:2] == (itemsize, _LZ4) and bool(_bitshuffle())
    )


@functools.cache
def _bitshuffle() -> Callable[..., int] | None:
    """bitshuffle's C function, from the filter that HDF5 would use, if that exports it."""
    path = hdf5plugin.get_config().registered_filters.get("bshuf", "unknown")
    function = (
        None if path == "unknown" else getattr(ctypes.CDLL(path), "bshuf_decompress_lz4", None)
    )
    if function is not None:
        function.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_size_t] * 3
        function.restype = ctypes.c_int64
    return function


def _unpack(chunk: bytes, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    frame = np.empty(shape, dtype)
    size, block = _HEADER.unpack_from(chunk)
    blocks = np.frombuffer(chunk, np.uint8, offset=_HEADER.size)
    decompress = _bitshuffle()
    assert decompress
    if size != frame.nbytes or block > max(size, 1 << 20):
        raise ValueError("a chunk's header is wrong")
    arguments = blocks.ctypes.data, frame.ctypes.data, frame.size, dtype.itemsize
    if not 0 <= decompress(*arguments, block // dtype.itemsize) <= blocks.size:
        raise ValueError("a chunk cannot be decompressed")
    return frame


def _check_written(dataset: h5py.Dataset, place: tuple[int, ...]) -> None:
    """A writer may size its dataset first, and HDF5 reads the chunks still to come as zeros."""
    sides = dataset.chunks or ()
    corner = [[at - at % side] for at, side in zip(place, sides, strict=False)]
    inner = zip(dataset.shape[len(place) :], sides[len(place) :], strict=True)
    ends = [{0, (size - 1) // side * side} for size, side in inner]
    for chunk in itertools.product(*corner, *ends):
        if not dataset.id.get_chunk_info_by_coord(chunk).size:
            raise InputError(
                f"{dataset.file.filename} has room for frame {place[0]} but it was never written; "
                "check the detector's writer"
            )
