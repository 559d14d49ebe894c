"""A virtual dataset's sources. HDF5 reads those that are missing as zeros, and says nothing."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...analysis import InputError


class VirtualSources:
    """Tells whether the files behind each frame of a virtual dataset are there."""

    def __init__(self, dataset: h5py.Dataset, open_file: Callable[[str], h5py.File]) -> None:
        self._dataset = dataset
        self._open_file = open_file
        self._path = Path(dataset.file.filename)
        self._sources = [(source, _axes(source, dataset)) for source in dataset.virtual_sources()]
        self._shapes: dict[tuple[str, str], tuple[int, ...]] = {}
        self._unmapped: dict[tuple[int, ...], np.ndarray] = {}

    def check(self, place: tuple[int, ...]) -> np.ndarray:
        """Refuse a frame that lacks a source. Return the pixels that lie between modules."""
        used = []
        for number, (source, axes) in enumerate(self._sources):
            if all(at in axis for at, axis in zip(place, axes, strict=False)):
                self._check_source(source, axes[0].searchsorted(place[0]) if place else 0)
                used.append(number)
        if not used:
            raise InputError(f"{self._path} has no data for frame {place}; check its writer")
        if self._dataset.ndim < len(place) + 2:
            return np.empty(0, np.intp)
        if tuple(used) not in self._unmapped:
            empty = np.ones(self._dataset.shape[-2:], bool)
            for number in used:
                empty[np.ix_(*self._sources[number][1][-2:])] = False
            self._unmapped = {tuple(used): np.flatnonzero(empty)}
        return self._unmapped[tuple(used)]

    def _check_source(self, source: Any, row: int) -> None:
        key = source.file_name, source.dset_name
        if re.search("%b", "".join(key)):
            return  # a numbered series, of which HDF5 counts only the files that it finds
        shape = self._shapes[key] = self._shapes.get(key) or self._shape(*key)
        if len(shape) == self._dataset.ndim > 2 and row >= shape[0]:
            raise InputError(
                f"{source.file_name}, a part of {self._path}, ends early; copy it again"
            )

    def _shape(self, name: str, dataset: str) -> tuple[int, ...]:
        name = self._path.name if name == "." else name.replace("%%", "%")
        places = self._path.parent / name, self._path.parent / Path(name).name, Path(name)
        found = next(filter(Path.is_file, places), None)
        if found:
            with self._open_file(str(found)) as file:
                if isinstance(item := file.get(dataset), h5py.Dataset):
                    return item.shape
        raise InputError(f"{self._path} needs {name}, which is missing; copy it too")


def _axes(source: Any, dataset: h5py.Dataset) -> list[np.ndarray]:
    """The indices along each axis of the virtual dataset that this source fills."""
    space = source.vspace
    if space.get_select_type() != h5py.h5s.SEL_HYPERSLABS:
        return [np.arange(size) for size in dataset.shape]
    if not space.is_regular_hyperslab():
        return [np.arange(low, high + 1) for low, high in zip(*space.get_select_bounds())]  # noqa: B905
    axes = []
    for size, start, stride, count, block in zip(
        dataset.shape, *space.get_regular_hyperslab(), strict=True
    ):
        offsets = np.arange(max(size - start, 0))
        period = min(stride, size) if count > 1 else size + 1
        inside = (offsets % period < min(block, size)) & (offsets // period < min(count, size))
        axes.append(start + offsets[inside])
    return axes
