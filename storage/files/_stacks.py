"""A file's frames, counted but not yet read."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...analysis import InputError
from ...analysis.reduction import MAX_PIXELS

MAX_FRAMES = 1_000_000

Fetched = Callable[[], np.ndarray]
"""A frame taken from its file. The call decompresses it, and may be made on any thread."""


class Stack(NamedTuple):
    """How many frames there are, and how to take one from the file."""

    frames: int
    fetch: Callable[[int], Fetched]


def check_shape(shape: tuple[int, ...], origin: str) -> None:
    """Refuse a frame that is too large, before it is read."""
    if not 0 < math.prod(shape) <= MAX_PIXELS:
        raise InputError(
            f"{origin} has frames of shape {shape}; give images of up to {MAX_PIXELS:,} pixels"
        )


def plain_stack(frames: int, read: Callable[[int], np.ndarray]) -> Stack:
    """The stack of a format whose frames come out of the file ready."""

    def fetch(index: int) -> Fetched:
        frame = read(index)
        return lambda: frame

    return Stack(frames, fetch)


def stack_of(array: np.ndarray, origin: str) -> Stack:
    """Number the frames of an array, perhaps on disk, whose last two axes are the image's."""

    def read(index: int) -> np.ndarray:
        check_shape(array.shape[-2:], origin)
        image = array[np.unravel_index(index, array.shape[:-2])]
        return np.array(image) if isinstance(image, np.memmap) else image

    return plain_stack(math.prod(array.shape[:-2]), read)


def join_stacks(parts: Sequence[Stack]) -> Stack:
    """Number the frames of several stacks in turn."""
    starts = [0, *itertools.accumulate(part.frames for part in parts)]

    def fetch(index: int) -> Fetched:
        at = bisect.bisect_right(starts, index) - 1
        return parts[at].fetch(index - starts[at])

    return Stack(starts[-1], fetch)
