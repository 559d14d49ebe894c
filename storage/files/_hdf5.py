"""The frames in an HDF5 or NeXus file."""

import contextlib
import math
import re
from collections.abc import Iterator

import h5py
import hdf5plugin  # noqa: F401  (registers the detectors' compression filters)
import numpy as np

from ...analysis import InputError
from ._hdf5_chunks import fetch_row
from ._hdf5_masks import OwnMask, hide
from ._hdf5_virtual import VirtualSources, linked
from ._stacks import Fetched, Stack, check_shape, join_stacks

MIN_SIDE = 16

# In one process, such as the RunEngine's, HDF5 lets a driver have a file open in one mode only.
# The log driver is the default one under another name, and with no flags it logs nothing.
_DRIVER = "phasewatch"
h5py.register_driver(_DRIVER, lambda access: access.set_fapl_log(b"", 0, 0))


@contextlib.contextmanager
def open_hdf5(path: str, name: str, rows: bool = False) -> Iterator[Stack]:
    """Open the dataset `name`, or the one that holds the detector's images.

    With `rows`, its items are the rows along the first axis, which may be plain readings.
    """
    with open_unlocked(path) as file:
        parts = [_named(file, name)] if name else _eiger_parts(file) or [_largest(file)]
        mask = OwnMask(file, parts[0])
        yield join_stacks([_stack(part, rows, mask, path) for part in parts])


def open_unlocked(path: str) -> h5py.File:
    """Open a file for reading in a way that never keeps a detector from opening it."""
    return h5py.File(path, "r", driver=_DRIVER, swmr=True, locking=False)


def _stack(dataset: h5py.Dataset, rows: bool, mask: OwnMask, path: str) -> Stack:
    axes = 1 if rows else max(dataset.ndim - 2, 0)
    outer = dataset.shape[:axes]
    inner = dataset.shape[axes:]
    sources = VirtualSources(dataset, open_unlocked) if dataset.is_virtual else None

    def fetch(index: int) -> Fetched:
        check_shape(inner, path)
        place = tuple(map(int, np.unravel_index(index, outer)))
        masked = mask.pixels(place)
        unmapped = sources.check(place) if sources else masked[:0]
        finish = fetch_row(dataset, place)
        return lambda: hide(hide(finish(), masked), unmapped)

    return Stack(math.prod(outer), fetch)


def _named(file: h5py.File, name: str) -> h5py.Dataset:
    dataset = linked(file, name)
    if not isinstance(dataset, h5py.Dataset):
        raise InputError(f"{file.filename} has no dataset {name}; check its name")
    return dataset


def _eiger_parts(file: h5py.File) -> list[h5py.Dataset]:
    """A master file links to its data files, in order. Before firmware 1.3 it has no data group."""
    group = file.get("entry/data", file.get("entry"))
    if not isinstance(group, h5py.Group):
        return []
    names = sorted(str(name) for name in group if re.fullmatch(r"data_\d+", str(name)))
    parts = [linked(group, name) for name in names]
    return [part for part in parts if isinstance(part, h5py.Dataset)]


def _largest(file: h5py.File) -> h5py.Dataset:
    images: dict[h5py.Dataset, str] = {}  # a dataset under two names counts once
    names: list[str] = []
    file.visititems_links(lambda name, _: names.append(name))
    for name in names:
        item = file.get(name)
        if (
            isinstance(item, h5py.Dataset)
            and item.ndim >= 2
            and min(item.shape[-2:]) >= MIN_SIDE
            and item.dtype.kind in "biuf"
        ):
            images.setdefault(item, name)
    aside = r"(?i)mask|flat|dark|variance|errors"
    found = [image for image, name in images.items() if not re.search(aside, name)]
    if not found:
        for name in names:  # The mask is no stand-in for frames that were left behind.
            linked(file, name)
        found = list(images)
    if not found:
        raise InputError(f"{file.filename} holds no images; give the detector's data file")
    most = max(math.prod(image.shape[-2:]) for image in found)
    found = [image for image in found if math.prod(image.shape[-2:]) > most / 16]
    if len(found) > 1:
        listed = ", ".join(images[image] for image in found[:5])
        raise InputError(
            f"{file.filename} holds several sets of images ({listed}); "
            f"name one, as in {file.filename}::{images[found[0]]}"
        )
    return found[0]
