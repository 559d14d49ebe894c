"""A series' curves on two fixed grids: as measured, and blurred."""

from typing import NamedTuple

import numpy as np

from ._compare import Difference, compare

_MOST_POINTS = 2048
# The blur, as a share of x. Thermal expansion moves a peak by less than this.
_BLUR = 0.015
LEAST_POINTS = 32


class Curve(NamedTuple):
    """One frame on a `Grid`."""

    sharp: np.ndarray
    blurred: np.ndarray


class Grid:
    """Takes its points from the first curve, and puts every later one on them."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        from scipy.sparse import csr_array

        self._source = x
        self._kept = np.flatnonzero(np.isfinite(y))
        self._bin = -(-len(self._kept) // _MOST_POINTS)
        self._kept = self._kept[: len(self._kept) // self._bin * self._bin]
        self._x = self._binned(x)
        self._weight = np.ones(len(self._x))
        least = 1.5 * np.median(np.diff(self._x))
        nodes = [self._x[0]]
        while nodes[-1] < self._x[-1]:
            nodes.append(nodes[-1] + max(_BLUR * nodes[-1], least) * 0.75)
        self._nodes = np.array(nodes)
        width = np.maximum(_BLUR * self._nodes, least)
        distance = (self._x - self._nodes[:, None]) / width[:, None]
        kernel = np.exp(-0.5 * distance**2) * (abs(distance) < 4)
        self._blur = csr_array(kernel / (kernel.sum(axis=1, keepdims=True) + 1e-300))
        self._node_weight = np.sqrt(width) * kernel.any(axis=1)

    def _binned(self, y: np.ndarray) -> np.ndarray:
        kept = y[self._kept].astype(float)
        return (
            kept
            if self._bin == 1
            else kept.reshape(-1, self._bin) @ np.full(self._bin, 1 / self._bin)
        )

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Curve:
        if x is not self._source and not np.array_equal(x, self._source):
            y = np.interp(self._source, x, y, left=np.nan, right=np.nan)
        sharp = self._binned(np.where(np.isfinite(y), y, np.nan))
        return Curve(sharp, self._blur @ sharp)

    def sharp(self, a: Curve, b: Curve) -> Difference:
        """Sees the slightest change, but only across a small expansion."""
        return compare(self._x, self._weight, a.sharp, b.sharp)

    def blurred(self, a: Curve, b: Curve) -> Difference:
        """Sees intensity move between peaks, across any expansion."""
        return compare(self._nodes, self._node_weight, a.blurred, b.blurred)

    def stretched(self, curve: Curve, factor: float) -> Curve:
        """The curve with every peak at `factor` times its position."""
        sharp = np.interp(self._x / factor, self._x, curve.sharp)
        return Curve(sharp, self._blur @ sharp)

    def direction(self, a: Curve, b: Curve) -> np.ndarray:
        """The way from one blurred curve to the other, of unit length."""
        way = np.nan_to_num((b.blurred - a.blurred) * self._node_weight)
        return way / (np.linalg.norm(way) + 1e-300)

    def bend(self, a: Curve, b: Curve, c: Curve) -> float:
        """How far `b` is from midway between the others. For noise it equals `blurred`."""
        midway = sum(y / (np.nansum(np.abs(y)) + 1e-300) for y in (a.blurred, c.blurred))
        return (
            compare(self._nodes, self._node_weight, b.blurred, np.asarray(midway)).size / 0.75**0.5
        )
