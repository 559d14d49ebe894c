"""What the network sees: peaks on a logarithmic Q grid, where strain is a plain shift."""

import numpy as np

from ..model._curves import baseline, smooth

UNMEASURED = np.float32(-0.3)


def network_grid(points: int) -> np.ndarray:
    """Q in Å⁻¹."""
    return np.geomspace(0.7, 7.0, points)


def resample(q: np.ndarray, y: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The mean of a curve over each bin of the grid, NaN outside the curve."""
    half = np.sqrt(grid[1] / grid[0])
    edges = np.append(grid / half, grid[-1] * half)
    total = np.concatenate([[0], np.cumsum((y[1:] + y[:-1]) / 2 * np.diff(q), dtype=float)])
    return np.diff(np.interp(edges, q, total, left=np.nan, right=np.nan)) / np.diff(edges)


def features(grid: np.ndarray, curves: np.ndarray, dips: bool = False) -> np.ndarray:
    """Each curve without its background, at unit height, compressed so that weak peaks count.

    With `dips`, a curve may also fall below its background, as a fit's residual does.
    """
    out = np.full(curves.shape, UNMEASURED, np.float32)
    for row in range(len(curves)):
        measured = np.flatnonzero(np.isfinite(curves[row]))
        if len(measured) > 10:
            y = smooth(curves[row, measured].astype(np.float64), 1)
            if dips:
                y -= _low_level(grid[measured], y)
                y -= _low_level(grid[measured], y)  # on a slope, the first lies too low
            else:
                y -= baseline(grid[measured], y, 0.3)
            y /= max(y.max(), -y.min() / 4 * dips) + 1e-30
            out[row, measured] = y / np.sqrt(np.abs(y) + 0.01)
    return out


def _low_level(q: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The running lower quartile, over 0.4 Å⁻¹."""
    knots = np.linspace(q[0], q[-1], int((q[-1] - q[0]) / 0.1) + 2)
    reach = np.minimum(knots - q[0], q[-1] - knots).clip(0.03, 0.2)
    low, high = np.searchsorted(q, [knots - reach, knots + reach])[..., None]
    samples = y.take(low + np.arange(32) * (high - low) // 32, mode="clip")
    return np.interp(q, knots, np.sort(samples)[:, 8])
