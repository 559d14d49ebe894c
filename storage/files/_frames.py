"""Detector images: TIFF, HDF5 and NeXus, .npy, and whatever else fabio reads."""

import contextlib
import math
import os
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np

from ...analysis import InputError

MAX_PIXELS = 40_000_000


def read_frame(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a file that holds one image. `file.h5::/dataset` picks a dataset."""
    with contextlib.closing(iter_frames(path)) as frames:
        first, second = next(frames), next(frames, None)
    if second is not None:
        raise InputError(f"{path} holds several frames; give a file with one")
    return first


def read_mask(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a mask, as True where the file is non-zero."""
    return read_frame(path) != 0


def iter_frames(path: str | os.PathLike[str]) -> Generator[np.ndarray, None, None]:
    """Yield a file's images one at a time. `file.h5::/dataset` picks a dataset."""
    name, _, dataset = (str(path), "", "") if Path(path).exists() else str(path).partition("::")
    with Path(name).open("rb") as file:
        magic = file.read(8)
    if magic[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        frames = _tiff_frames(name)
    elif magic.startswith(b"\x89HDF"):
        from ._hdf5 import hdf5_frames

        frames = hdf5_frames(name, dataset)
    elif magic.startswith(b"\x93NUMPY"):
        frames = _npy_frames(name)
    else:
        frames = _fabio_frames(name)
    found = False
    try:
        for frame in frames:
            check_shape(frame.shape, name)
            if frame.ndim != 2 or frame.dtype.kind not in "biuf":
                raise InputError(f"{name} is not a detector image; give one of plain counts")
            found = True
            yield frame
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = str(error).partition("\n")[0][:100] or type(error).__name__
        raise InputError(
            f"{name} is truncated, damaged or not an image ({cause}); copy or save it again"
        ) from error
    if not found:
        raise InputError(f"{name} holds no frame; it may be truncated, so copy it again")


def check_shape(shape: tuple[int, ...], origin: str) -> None:
    """Refuse a frame that is too large, before it is read."""
    if not 0 < math.prod(shape) <= MAX_PIXELS:
        raise InputError(
            f"{origin} has frames of shape {shape}; give images of up to {MAX_PIXELS:,} pixels"
        )


def _tiff_frames(path: str) -> Iterator[np.ndarray]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        for page in tiff.pages:
            key = page.keyframe
            assert key is not None
            if key.is_reduced:
                continue  # a thumbnail
            check_shape(key.shape, path)
            if key.compression not in tifffile.TIFF.DECOMPRESSORS:
                yield from _fabio_frames(path)  # LZW, for which tifffile needs another package
                return
            image = page.asarray(maxworkers=1)
            # tifffile saves a stack of three or four as the colour planes of one page.
            yield from image if image.ndim == 3 and key.planarconfig == 2 else [image]


def _npy_frames(path: str) -> Iterator[np.ndarray]:
    stack = np.load(path, mmap_mode="r")
    check_shape(stack.shape[-2:], path)
    for index in np.ndindex(stack.shape[:-2]):
        yield np.array(stack[index])


def _fabio_frames(path: str) -> Iterator[np.ndarray]:
    import fabio

    with fabio.open(path) as image:
        for frame in image.frames():
            check_shape(frame.shape, path)
            if getattr(image, "incomplete_file", False):
                raise EOFError("it ends early")
            yield frame.data
