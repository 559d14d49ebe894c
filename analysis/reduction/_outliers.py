"""The loops that find pixels unlike their ring."""

import numpy as np
from numba import njit

HIGH, LOW = 1, 2
_compiled = njit(cache=True, nogil=True, error_model="numpy")


@_compiled
def sample_rings(rings: np.ndarray, count: int, samples: int) -> np.ndarray:
    """Return up to `samples` flat indices from all round each ring; -1 pads. Ring 0 is masked."""
    sizes = np.bincount(rings, minlength=count)
    seen = np.zeros(count, np.int64)
    chosen = np.full((count, samples), -1, np.int32)
    for index, ring in enumerate(rings):
        if ring:
            chosen[ring, seen[ring] * samples // sizes[ring]] = index
            seen[ring] += 1
    return chosen


@_compiled
def flag_rows(
    frame: np.ndarray,
    dark: np.ndarray | None,
    limits: np.ndarray,
    group: np.ndarray,
    inverse: np.ndarray,
    bounds: np.ndarray,
    start: int,
    stop: int,
    flags: np.ndarray,
) -> None:
    """Mark the good pixels that lie outside their group's `bounds` as LOW or HIGH."""
    low, high = limits[:2]
    for y in range(start, stop):
        for x in range(frame.shape[1]):
            counts = value = np.float32(frame[y, x])
            if dark is not None:
                value -= np.float32(dark[y, x])
            value *= inverse[y, x]
            g = group[y, x]
            if (value < bounds[g, 0] or value > bounds[g, 1]) and low <= counts < high:
                flags[y, x] = HIGH if value > bounds[g, 1] else LOW


@_compiled
def stand_alone(
    frame: np.ndarray, dark: np.ndarray | None, level: np.ndarray, ys: np.ndarray, xs: np.ndarray
) -> np.ndarray:
    """Whether each pixel, above a ring at `level` counts, has at most two bright neighbours."""
    alone = np.empty(ys.size, np.bool_)
    rows, columns = frame.shape
    for i in range(ys.size):
        own = float(frame[ys[i], xs[i]]) - level[i]
        if dark is not None:
            own -= float(dark[ys[i], xs[i]])
        bright = 0
        for y in range(max(ys[i] - 1, 0), min(ys[i] + 2, rows)):
            for x in range(max(xs[i] - 1, 0), min(xs[i] + 2, columns)):
                excess = float(frame[y, x]) - level[i]
                if dark is not None:
                    excess -= float(dark[y, x])
                bright += excess > 0.25 * own
        alone[i] = bright <= 3
    return alone


@_compiled
def grow(mask: np.ndarray, ys: np.ndarray, xs: np.ndarray, size: int, margin: int) -> None:
    """Mask squares of `size` pixels, numbered in those units, and a margin round them."""
    for i in range(ys.size):
        top, left = ys[i] * size, xs[i] * size
        mask[
            max(top - margin, 0) : top + size + margin, max(left - margin, 0) : left + size + margin
        ] = 1
