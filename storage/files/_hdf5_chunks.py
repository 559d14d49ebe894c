"""One row of an HDF5 dataset, taken from its chunks."""

import itertools

import h5py
import numpy as np

from ...analysis import InputError
from ._stacks import Fetched


def fetch_row(dataset: h5py.Dataset, place: tuple[int, ...]) -> Fetched:
    """Take `dataset[place]` from the file, and refuse it if it has not been written."""
    if place and dataset.chunks:
        _check_written(dataset, place)
    row = np.asarray(dataset[place])
    return lambda: row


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
