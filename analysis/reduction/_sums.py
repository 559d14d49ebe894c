"""One pass over a frame, on the CPU."""

from typing import NamedTuple

import numpy as np

from ._kernel import sum_rows
from ._matrix import Matrix
from ._pieces import row_pieces, share_work

PREVIEW_SIDE = 256


class Sums(NamedTuple):
    """All that is read from a frame."""

    groups: np.ndarray
    """Each group's sums of counts × head, counts × tail, counts² / response and counts."""
    lost: np.ndarray
    """The part of `Matrix.responses` that belongs to this frame's bad pixels."""
    preview: np.ndarray
    """The mean counts of the good pixels in each block."""
    full: int
    """Pixels at the upper limit."""
    flanked: int
    """Those of them beside a bright pixel, as gaps and hot pixels are not."""


def preview_step(shape: tuple[int, ...]) -> int:
    """Pixels along the side of a preview's block."""
    return -(-max(shape) // PREVIEW_SIDE)


def sum_frame(
    matrix: Matrix,
    frame: np.ndarray,
    dark: np.ndarray | None,
    skip: np.ndarray | None,
    limits: np.ndarray,
    threads: int,
) -> Sums:
    """Sum the pixels of `frame - dark` that lie within `limits` (low and high, for each)."""
    step = preview_step(frame.shape)
    pieces = row_pieces(frame.shape, step)
    preview = np.empty([-(-side // step) for side in frame.shape], np.float32)
    pixels = frame, dark, skip, limits, matrix.group, matrix.weights

    def work(piece: int) -> tuple[np.ndarray, int, int]:
        both = _aligned_zeros(matrix.first.size)
        start, stop = pieces[piece]
        eights = np.zeros(-(-frame.shape[1] // 8), np.uint64)
        room = np.zeros((3, frame.shape[1]), np.float32), eights.view(np.uint8), eights
        counts = sum_rows(*pixels, start, stop, step, both[0], both[1], preview, *room)
        return both, *counts

    (total, full, flanked), *others = share_work(work, len(pieces), threads)
    for both, more_full, more_flanked in others:
        total += both
        full, flanked = full + more_full, flanked + more_flanked
    return Sums(total[0], total[1], preview, full, flanked)


def _aligned_zeros(groups: int) -> np.ndarray:
    """Two tables of sums, in which no row straddles a cache line."""
    spare = np.zeros(8 * groups + 4)
    skip = -spare.ctypes.data % 32 // 8
    return spare[skip : skip + 8 * groups].reshape(2, groups, 4)
