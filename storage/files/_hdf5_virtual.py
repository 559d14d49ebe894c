"""A virtual dataset's sources. HDF5 reads those that are missing as zeros, and says nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...analysis import InputError

_MOST_NESTED = 4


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
                self._check_source(source, int(axes[0].searchsorted(place[0])) if place else 0)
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
        if not _is_named(source):
            return
        key = source.file_name, source.dset_name
        shape = self._shapes[key] = self._shapes.get(key) or self._shape(self._path, *key)
        if len(shape) == self._dataset.ndim > 2 and row >= shape[0]:
            raise InputError(
                f"{source.file_name}, a part of {self._path}, ends early; copy it again"
            )

    def _shape(self, holder: Path, name: str, dataset: str, depth: int = 0) -> tuple[int, ...]:
        """The shape of a source, once it is found where HDF5 looks, with any sources of its own."""
        path = Path(holder.name if name == "." else name.replace("%%", "%"))
        beside = holder.parent / (path.name if path.is_absolute() else path)
        places = (path, beside) if path.is_absolute() else (beside, path)
        found = next(filter(Path.is_file, places), None)
        if found is None:
            raise InputError(f"{holder} needs {path}, which is missing; copy it too")
        with self._open_file(str(found)) as file:
            item = linked(file, dataset)
            if not isinstance(item, h5py.Dataset) or depth > _MOST_NESTED:
                raise InputError(
                    f"{holder} needs {dataset} in {path}, which lacks it; copy it again"
                )
            for inner in filter(_is_named, item.virtual_sources() if item.is_virtual else ()):
                self._shape(found, inner.file_name, inner.dset_name, depth + 1)
            return item.shape


def linked(group: h5py.Group, name: str) -> object:
    """What the name leads to, if anything. A link to a file that is not there is an error."""
    item = group.get(name)
    if item is None and isinstance(link := group.get(name, getlink=True), h5py.ExternalLink):
        raise InputError(
            f"{group.file.filename} links to {name}, which is missing; copy {link.filename} as well"
        )
    return item


def _is_named(source: Any) -> bool:
    """False for a numbered series, of which HDF5 counts only the files that it finds."""
    return "%b" not in source.file_name + source.dset_name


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
