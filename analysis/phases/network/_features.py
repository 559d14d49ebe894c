"""What the network sees: peaks on a logarithmic Q grid, where strain is a plain shift."""

import numpy as np
from numba import njit

from ..model._curves import baseline, smooth

_UNMEASURED = -0.3


def network_grid(points: int) -> np.ndarray:
    """Q in Å⁻¹."""
    return np.geomspace(0.7, 7.0, points)


def resample(q: np.ndarray, y: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The mean of a curve over each bin of the grid, NaN outside the curve."""
    half = np.sqrt(grid[1] / grid[0])
    edges = np.append(grid / half, grid[-1] * half)
    total = np.concatenate([[0], np.cumsum((y[1:] + y[:-1]) / 2 * np.diff(q), dtype=float)])
    return np.diff(np.interp(edges, q, total, left=np.nan, right=np.nan)) / np.diff(edges)


@njit(cache=True, nogil=True, error_model="numpy")
def features(grid: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Each curve without its background, at unit height, compressed so that weak peaks count."""
    out = np.full(curves.shape, _UNMEASURED, np.float32)
    for row in range(len(curves)):
        measured = np.flatnonzero(np.isfinite(curves[row]))
        if len(measured) > 10:
            y = smooth(curves[row][measured].astype(np.float64), 1)
            y -= baseline(grid[measured], y, 0.3)
            y /= y.max() + 1e-30
            out[row][measured] = y / np.sqrt(np.abs(y) + 0.01)
    return out
