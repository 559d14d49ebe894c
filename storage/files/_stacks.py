"""A file's frames, counted but not yet read."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...analysis import InputError
from ...analysis.reduction import MAX_PIXELS

MAX_FRAMES = 1_000_000


class Stack(NamedTuple):
    """How many frames there are, and how to read one."""

    frames: int
    read: Callable[[int], np.ndarray]


def check_shape(shape: tuple[int, ...], origin: str) -> None:
    """Refuse a frame that is too large, before it is read."""
    if not 0 < math.prod(shape) <= MAX_PIXELS:
        raise InputError(
            f"{origin} has frames of shape {shape}; give images of up to {MAX_PIXELS:,} pixels"
        )


def stack_of(arrays: Sequence[Any], origin: str) -> Stack:
    """Number the frames of some arrays on disk, whose last two axes are the image's."""
    starts = [0, *itertools.accumulate(math.prod(array.shape[:-2]) for array in arrays)]

    if starts[-1] > MAX_FRAMES:
        raise InputError(f"{origin} claims {starts[-1]:,} frames; give up to {MAX_FRAMES:,} a file")

    def read(index: int) -> np.ndarray:
        part = bisect.bisect_right(starts, index) - 1
        array = arrays[part]
        check_shape(array.shape[-2:], origin)
        image = array[np.unravel_index(index - starts[part], array.shape[:-2])]
        return np.array(image) if isinstance(image, np.memmap) else image

    return Stack(starts[-1], read)
