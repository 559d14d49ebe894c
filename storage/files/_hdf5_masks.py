"""The pixels that a NeXus file itself says are bad."""

import re
from collections.abc import Iterator

import h5py
import numpy as np

from ...analysis.reduction import bad_pixel_marker

_BAD_BITS = 0xFFFF
"""NXdetector's higher bits only describe a pixel, as that it is interpolated."""
_MASK_NAME = re.compile(r"pixel_mask(_\d+)?")


def masked_pixels(file: h5py.File, frames: h5py.Dataset) -> np.ndarray:
    """Return the flat indices that the `pixel_mask` of these frames' detector flags."""
    shape = frames.shape[-2:]
    if frames.ndim < 2 or re.search("(?i)mask", (frames.name or "").rpartition("/")[2]):
        return np.empty(0, np.intp)
    detectors = {group: masks for group in _detectors(file) if (masks := _masks(group, shape))}
    own = [group for group in detectors if frames in map(group.get, group)]
    own = own or [group for group in detectors if "data" not in group]
    if len(own) != 1:
        return np.empty(0, np.intp)
    flagged = [mask[()].astype(np.uint32, copy=False) & _BAD_BITS for mask in detectors[own[0]]]
    return np.flatnonzero(np.any(flagged, axis=0))


def hide(frame: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Give these pixels the value that integration leaves out, in place."""
    if pixels.size and frame.dtype.kind in "iuf":
        images = frame.reshape(-1, frame.shape[-2] * frame.shape[-1])
        for image in images:
            image[pixels] = bad_pixel_marker(frame.dtype)
    return frame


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
    masks = (mask for mask in named if isinstance(mask, h5py.Dataset) and mask.shape == shape)
    return list(dict.fromkeys(masks))
