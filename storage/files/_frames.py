"""Detector images: TIFF, HDF5 and NeXus, .npy, and whatever else fabio reads.

Wherever a path is taken, `file.h5::/dataset` picks a dataset.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...analysis import InputError
from ...analysis.reduction import mean_frame
from ._stacks import Stack, check_shape, stack_of

_MOST_HEADER_BYTES = 1 << 18


class FrameFile:
    """An open file of one image or many. Only one thread at a time may use it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._name, _, dataset = (
            (str(path), "", "") if Path(path).exists() else str(path).partition("::")
        )
        with Path(self._name).open("rb") as file:
            magic = file.read(8)
        with _explained(self._name), contextlib.ExitStack() as opened:
            self._stack = opened.enter_context(_open(self._name, dataset, magic))
            if not self._stack.frames:
                raise EOFError("it holds no frame")
            self.close = opened.pop_all().close

    def __len__(self) -> int:
        return self._stack.frames

    def read(self, index: int) -> np.ndarray:
        """The image at `index`, counted from 0."""
        if not 0 <= index < len(self):
            raise InputError(f"{self._name} has no frame {index}; it holds {len(self)}")
        with _explained(self._name):
            array = self._stack.read(index)
        if array.ndim != 2 or array.dtype.kind not in "biuf":
            raise InputError(f"{self._name} is not a detector image; give one of plain counts")
        return array


def read_frame(path: str | os.PathLike[str], index: int | None = None) -> np.ndarray:
    """Read a file's only image, or the one at `index`, counted from 0."""
    with contextlib.closing(FrameFile(path)) as file:
        if index is None and len(file) > 1:
            raise InputError(f"{path} holds {len(file)} frames; give a file with one")
        return file.read(index or 0)


def read_dark(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a dark frame, or the mean of a stack of them."""
    return mean_frame(iter_frames(path))


def read_mask(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a mask, as True where the file is non-zero."""
    return read_frame(path) != 0


def iter_frames(path: str | os.PathLike[str]) -> Iterator[np.ndarray]:
    """Yield a file's images one at a time."""
    with contextlib.closing(FrameFile(path)) as file:
        yield from map(file.read, range(len(file)))


def count_frames(path: str | os.PathLike[str]) -> int:
    """Return how many images a file holds, from its headers."""
    with contextlib.closing(FrameFile(path)) as file:
        return len(file)


def _open(name: str, dataset: str, magic: bytes) -> contextlib.AbstractContextManager[Stack]:
    if magic[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        return _open_tiff(name)
    if magic.startswith(b"\x89HDF"):
        from ._hdf5 import open_hdf5

        return open_hdf5(name, dataset)
    if magic.startswith(b"\x93NUMPY"):
        return contextlib.nullcontext(stack_of([np.load(name, mmap_mode="r")], name))
    if magic.startswith(b"###CBF") or name.lower().endswith(".cbf"):
        return contextlib.nullcontext(stack_of([_read_cbf(name)], name))
    return _open_with_fabio(name)


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        told = isinstance(error, OSError | ValueError | EOFError)
        cause = f" ({str(error).splitlines()[0][:100]})" if told and str(error) else ""
        raise InputError(
            f"{name} is truncated, damaged or not an image{cause}; copy or save it again"
        ) from error


@contextlib.contextmanager
def _open_tiff(path: str) -> Iterator[Stack]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        pages, first = tiff.pages, tiff.pages.first
        check_shape(first.shape, path)

        def read(index: int) -> np.ndarray:
            check_shape(pages[index].shape, path)
            return pages[index].asarray(maxworkers=1)

        if first.compression not in tifffile.TIFF.DECOMPRESSORS:
            with _open_with_fabio(path) as stack:  # LZW, for which tifffile needs another package
                yield stack
        elif first.ndim == 3 and first.planarconfig == 2:
            yield stack_of([read(0)], path)  # a stack of three or four, saved as colour planes
        elif len(pages) == 2 and pages[1].shape != first.shape:
            yield Stack(1, read)  # the other is a thumbnail
        else:
            yield Stack(len(pages), read)


def _read_cbf(path: str) -> np.ndarray:
    """fabio never returns from a file that ends within its header, and only logs a bad checksum."""
    from fabio.cbfimage import CbfImage
    from fabio.compression import md5sum

    with Path(path).open("rb") as file:
        header, mark, _ = file.read(_MOST_HEADER_BYTES).partition(CbfImage.STARTER)
    if not mark or CbfImage.BINARAY_SECTION not in header:
        raise EOFError("it ends within its header")
    with CbfImage() as image:
        image.read(path, check_MD5=False)
        stated, packed = image.header.get("Content-MD5"), (image.cbs or b"").partition(mark)[2]
        if stated and md5sum(packed).decode() != stated:
            raise ValueError("its checksum is wrong")
        return image.data


@contextlib.contextmanager
def _open_with_fabio(path: str) -> Iterator[Stack]:
    import fabio

    with fabio.open(path) as image:

        def read(index: int) -> np.ndarray:
            frame = image.get_frame(index) if index else image
            check_shape(frame.shape, path)
            data = frame.data
            if getattr(image, "incomplete_file", False):
                raise EOFError("it ends early")
            return data

        yield Stack(image.nframes, read)
