"""One row of an HDF5 dataset, taken from its chunks."""

import contextlib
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
    shape = dataset.shape[len(place) :]
    if dataset.chunks == (1,) * len(place) + shape and _is_bitshuffled(dataset):
        with contextlib.suppress(RuntimeError):  # not written, as the other way will say
            skipped, chunk = dataset.id.read_direct_chunk(place + (0,) * len(shape))
            if not skipped:
                return functools.partial(_unpack, chunk, shape, dataset.dtype)
    row = np.asarray(dataset[place])
    if place and dataset.chunks and row.dtype.kind in "biuf":
        _check_written(dataset, place, row)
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


def _check_written(dataset: h5py.Dataset, place: tuple[int, ...], row: np.ndarray) -> None:
    """A writer may size its dataset first, and HDF5 reads the chunks still to come as zeros."""
    sides = dataset.chunks or ()
    outer = [at - at % side for at, side in zip(place, sides, strict=False)]
    inner = sides[len(place) :]
    ends = [{0, (size - 1) // side * side} for size, side in zip(row.shape, inner, strict=True)]
    for corner in itertools.product(*ends):
        # Asking HDF5 takes as long as there are chunks, so first look for a sign of life.
        sample = row[
            tuple(slice(at, at + side, 17) for at, side in zip(corner, inner, strict=True))
        ]
        blank = np.array_equal(sample, np.full_like(sample, dataset.fillvalue), equal_nan=True)
        if blank and not dataset.id.get_chunk_info_by_coord((*outer, *corner)).size:
            raise InputError(
                f"{dataset.file.filename} has room for frame {place[0]} but it was never written; "
                "check the detector's writer"
            )
