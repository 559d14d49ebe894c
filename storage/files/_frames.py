"""Detector images: TIFF, HDF5 and NeXus, .npy, and whatever else fabio reads.

Wherever a path is taken, `file.h5::/dataset` picks a dataset.
"""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis import InputError
from ...analysis.reduction import mean_frame
from ._stacks import MAX_FRAMES, Fetched, Stack, check_shape, plain_stack, stack_of

_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MOST_HEADER_BYTES = 1 << 18


class FrameFile:
    """An open file of one image or many. Only one thread at a time may use it.

    `rows_of` names an HDF5 dataset whose rows, be they images or readings, are taken instead.
    """

    def __init__(self, path: str | os.PathLike[str], rows_of: str | None = None) -> None:
        self._name, _, dataset = (
            (str(path), "", "") if Path(path).exists() else str(path).partition("::")
        )
        self._images_only = rows_of is None
        with Path(self._name).open("rb") as file:
            magic = file.read(8)
        with _explained(self._name), contextlib.ExitStack() as opened:
            self._stack = opened.enter_context(_open(self._name, dataset, magic, rows_of))
            if not len(self) and self._images_only:
                raise EOFError("it holds no frame")
            if len(self) > MAX_FRAMES and self._images_only:
                raise InputError(
                    f"{self._name} claims {len(self):,} frames; give up to {MAX_FRAMES:,} a file"
                )
            self.close = opened.pop_all().close

    def __len__(self) -> int:
        return self._stack.frames

    def read(self, index: int) -> np.ndarray:
        """The image at `index`, counted from 0."""
        return self.fetch(index)()

    def fetch(self, index: int) -> Fetched:
        """Take an image's bytes from the file. The call that is returned decompresses them."""
        if not 0 <= index < len(self):
            raise InputError(f"{self._name} ends before frame {index}; it holds {len(self)}")
        with _explained(self._name):
            return functools.partial(self._finish, self._stack.fetch(index))

    def _finish(self, fetched: Fetched) -> np.ndarray:
        with _explained(self._name):
            array = fetched()
        if self._images_only and (array.ndim != 2 or array.dtype.kind not in "biuf"):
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
    """Read a mask, as True where the file is non-zero.

    Dioptas turns frames upside down as it loads them, and saves its .mask TIFFs that way.
    """
    mask = read_frame(path) != 0
    if Path(path).suffix.lower() == ".mask":
        with Path(path).open("rb") as file:
            if file.read(4) in _TIFF_MARKS:
                return mask[::-1].copy()
    return mask


def iter_frames(path: str | os.PathLike[str]) -> Iterator[np.ndarray]:
    """Yield a file's images one at a time."""
    with contextlib.closing(FrameFile(path)) as file:
        yield from map(file.read, range(len(file)))


def count_frames(path: str | os.PathLike[str]) -> int:
    """Return how many images a file holds, from its headers."""
    with contextlib.closing(FrameFile(path)) as file:
        return len(file)


def _open(
    name: str, dataset: str, magic: bytes, rows_of: str | None
) -> contextlib.AbstractContextManager[Stack]:
    if rows_of or magic.startswith(b"\x89HDF"):
        from ._hdf5 import open_hdf5

        return open_hdf5(name, rows_of or dataset, rows=bool(rows_of))
    if magic[:4] in _TIFF_MARKS:
        return _open_tiff(name)
    if magic.startswith(b"\x93NUMPY"):
        return contextlib.nullcontext(stack_of(np.load(name, mmap_mode="r"), name))
    if magic.startswith(b"###CBF") or name.lower().endswith(".cbf"):
        return contextlib.nullcontext(stack_of(_read_cbf(name), name))
    return _open_with_fabio(name)


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except InputError, BlockingIOError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        told = isinstance(error, OSError | ValueError | EOFError)
        cause = f" ({str(error).splitlines()[0][:120]})" if told and str(error) else ""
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
            yield stack_of(read(0), path)  # a stack of three or four, saved as colour planes
        elif len(pages) == 1 and (frames := _frames_behind(tiff)) > 1:
            dtype = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
            shape = (frames, *first.shape)
            yield stack_of(np.memmap(path, dtype, "r", first.dataoffsets[0], shape), path)
        elif len(pages) == 2 and pages[1].shape != first.shape:
            yield plain_stack(1, read)  # the other is a thumbnail
        else:
            yield plain_stack(len(pages), read)


def _frames_behind(tiff: Any) -> int:
    """ImageJ and MetaMorph may list only a stack's first frame, and store the others after it."""
    first = tiff.pages.first
    if first.ndim != 2 or not first.is_final:
        return 1
    if first.is_imagej:
        return int(tiff.imagej_metadata.get("images", 1))
    if tiff.filehandle.size < 2 * first.nbytes:
        return 1
    return math.prod(tiff.series[0].shape[:-2])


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

        yield plain_stack(image.nframes, read)
