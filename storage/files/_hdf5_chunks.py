"""One row of an HDF5 dataset, taken from its chunks."""

import contextlib
import functools
import itertools

import h5py
import numpy as np

from ...analysis import InputError
from ._bitshuffle import is_bitshuffled, unpack
from ._stacks import Fetched


def fetch_row(dataset: h5py.Dataset, place: tuple[int, ...]) -> Fetched:
    """Take `dataset[place]` from the file, and refuse it if it has not been written.

    HDF5 decompresses under a lock on the whole process, and copies the result. So the chunks that
    Eigers and most others write, a frame in bitshuffled LZ4, are unpacked outside it.
    """
    shape = dataset.shape[len(place) :]
    if dataset.chunks == (1,) * len(place) + shape and is_bitshuffled(dataset):
        with contextlib.suppress(RuntimeError):  # not written, as the other way will say
            skipped, chunk = dataset.id.read_direct_chunk(place + (0,) * len(shape))
            if not skipped:
                return functools.partial(unpack, chunk, shape, dataset.dtype)
    row = np.asarray(dataset[place])
    if place and dataset.chunks and row.dtype.kind in "biuf":
        _check_written(dataset, place, row)
    return lambda: row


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
