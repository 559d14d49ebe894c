"""The pixels that a NeXus file itself says are bad."""

import math
import re
from collections.abc import Iterator

import h5py
import numpy as np

from ...analysis.reduction import bad_pixel_marker

_BAD_BITS = 0xFFFF
"""NXdetector's higher bits only describe a pixel, as that it is interpolated."""
_MASK_NAME = re.compile(r"pixel_mask(_\d+)?")


class OwnMask:
    """The `pixel_mask` of some frames' detector, which may be one for all frames or for each."""

    def __init__(self, file: h5py.File, frames: h5py.Dataset) -> None:
        masks = _masks_of(file, frames)
        self._for_each = [mask for mask in masks if not _is_single(mask)]
        self._for_all = _flagged([mask[()] for mask in masks if _is_single(mask)])

    def pixels(self, place: tuple[int, ...]) -> np.ndarray:
        """Return the flat indices that are flagged in the frame at this place."""
        own = [mask[place] for mask in self._for_each if mask.ndim == len(place) + 2]
        return np.append(self._for_all, _flagged(own)) if own else self._for_all


def hide(frame: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Give these pixels the value that integration leaves out, in place."""
    if pixels.size and frame.dtype.kind in "iuf":
        images = frame.reshape(-1, frame.shape[-2] * frame.shape[-1])
        for image in images:
            image[pixels] = bad_pixel_marker(frame.dtype)
    return frame


def _masks_of(file: h5py.File, frames: h5py.Dataset) -> list[h5py.Dataset]:
    if frames.ndim < 2 or re.search("(?i)mask", (frames.name or "").rpartition("/")[2]):
        return []
    groups = [frames.parent, *_detectors(file)]
    detectors = {group: masks for group in groups if (masks := _masks(group, frames.shape))}
    own = [group for group in detectors if frames in map(group.get, group)]
    if own:
        return [mask for group in own for mask in detectors[group]]
    without_data = [group for group in detectors if "data" not in group]
    return detectors[without_data[0]] if len(without_data) == 1 else []


def _is_single(mask: h5py.Dataset) -> bool:
    return math.prod(mask.shape[:-2]) == 1


def _flagged(masks: list[np.ndarray]) -> np.ndarray:
    flags = [mask.ravel().astype(np.uint32, copy=False) & _BAD_BITS for mask in masks]
    return np.flatnonzero(np.any(flags, axis=0))


def _detectors(file: h5py.File) -> Iterator[h5py.Group]:
    """The groups in each entry's instrument, and those of the entry itself."""
    for entry in _groups(file):
        for group in _groups(entry):
            yield group
            if group.attrs.get("NX_class") in ("NXinstrument", b"NXinstrument") or (
                group.name or ""
            ).endswith("/instrument"):
                yield from _groups(group)


def _groups(parent: h5py.Group) -> list[h5py.Group]:
    return [item for item in map(parent.get, parent) if isinstance(item, h5py.Group)]


def _masks(detector: h5py.Group, shape: tuple[int, ...]) -> list[h5py.Dataset]:
    """Dectris keeps the mask a level further down."""
    places = [detector, detector.get("detectorSpecific")]
    named = [
        place.get(name)
        for place in places
        if isinstance(place, h5py.Group)
        for name in place
        if _MASK_NAME.fullmatch(str(name))
    ]
    masks = (
        mask
        for mask in named
        if isinstance(mask, h5py.Dataset)
        and (mask.shape == shape or (mask.shape[-2:] == shape[-2:] and _is_single(mask)))
    )
    return list(dict.fromkeys(masks))
