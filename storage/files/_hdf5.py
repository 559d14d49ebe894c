"""The frames in an HDF5 or NeXus file."""

import contextlib
import math
import re
from collections.abc import Iterator

import h5py
import hdf5plugin  # noqa: F401  (registers the detectors' compression filters)
import numpy as np

from ...analysis import InputError
from ._stacks import Stack, check_shape, stack_of

MIN_SIDE = 16


@contextlib.contextmanager
def open_hdf5(path: str, name: str) -> Iterator[Stack]:
    """Open the dataset `name`, or the one that holds the detector's images."""
    with h5py.File(path, "r", swmr=True) as file:  # a detector may still be writing it
        parts = [_named(file, name)] if name else _eiger_parts(file) or [_largest(file)]
        yield stack_of(parts, path)


class GrowingDataset:
    """An open dataset of frames or readings, to which a detector may still be adding rows."""

    def __init__(self, path: str, name: str) -> None:
        with contextlib.ExitStack() as opened:
            self._dataset = _named(opened.enter_context(h5py.File(path, "r", swmr=True)), name)
            check_shape(self._dataset.shape[1:], path)
            self._path, self.close = path, opened.pop_all().close

    def read(self, index: int) -> np.ndarray:
        """The row at `index`, counted from 0."""
        if index >= len(self._dataset):
            self._dataset.refresh()
        if index >= len(self._dataset):
            raise InputError(f"{self._path} ends before frame {index}; check the detector's writer")
        return np.asarray(self._dataset[index])


def _named(file: h5py.File, name: str) -> h5py.Dataset:
    dataset = file.get(name)
    if not isinstance(dataset, h5py.Dataset):
        raise InputError(f"{file.filename} has no dataset {name}; check its name")
    return dataset


def _eiger_parts(file: h5py.File) -> list[h5py.Dataset]:
    """A master file links to its data files, in order."""
    group = file.get("entry/data")
    if not isinstance(group, h5py.Group):
        return []
    names = sorted(str(name) for name in group if re.fullmatch(r"data_\d+", str(name)))
    parts = [group.get(name) for name in names]
    for name, part in zip(names, parts, strict=True):
        if part is None:
            raise InputError(f"{file.filename} links to {name}, which is missing; copy it as well")
    return [part for part in parts if isinstance(part, h5py.Dataset)]


def _largest(file: h5py.File) -> h5py.Dataset:
    images: dict[h5py.Dataset, str] = {}  # a dataset under two names counts once

    def note(name: str, link: object) -> None:
        item = file.get(name)
        if (
            isinstance(item, h5py.Dataset)
            and item.ndim >= 2
            and min(item.shape[-2:]) >= MIN_SIDE
            and item.dtype.kind in "biuf"
        ):
            images.setdefault(item, name)

    file.visititems_links(note)
    aside = r"(?i)mask|flat|dark|variance|errors"
    found = [image for image, name in images.items() if not re.search(aside, name)] or list(images)
    if not found:
        raise InputError(f"{file.filename} holds no images; give the detector's data file")
    most = max(math.prod(image.shape[-2:]) for image in found)
    found = [image for image in found if math.prod(image.shape[-2:]) > most / 16]
    if len(found) > 1:
        names = ", ".join(images[image] for image in found[:5])
        raise InputError(
            f"{file.filename} holds several sets of images ({names}); "
            f"name one, as in {file.filename}::{images[found[0]]}"
        )
    return found[0]
