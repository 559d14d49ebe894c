"""The peaks that a fit leaves over, listed for the scan at each width that they come in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from .._thresholds import THRESHOLDS as T
from ..model import _curves
from ..model._fit import Fit

_MOST_PEAKS = 100
_COARSER = 3  # from one width to the next


@dataclass(frozen=True, eq=False)
class Observed:
    """Peaks of about one width, by ascending Q, and the curve that they stand on."""

    width: float
    """Å⁻¹."""
    peaks: np.ndarray
    """Rows of Q, its variance, the log height, the log density of like peaks, and the width."""
    curve: np.ndarray
    """Rows of Q, the smoothed residual, and its standard deviation."""

    @cached_property
    def tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Even steps of Q, and at each the first peak at or past it, the log of the tallest line
        that could be there, and the log of the least that would show."""
        q, residual, noise = self.curve
        grid = np.arange(q[0], q[-1], self.width / 3)
        level = np.log(np.maximum(np.interp(grid, q, residual + 1.5 * noise), 1e-9))
        floor = np.log(2.5 * np.interp(grid, q, noise))
        after = np.minimum(np.searchsorted(q, grid), len(q) - 1)
        floor[q[after] - grid > 2 * self.width] = 10.0  # nothing shows in a gap
        return grid, np.searchsorted(self.peaks[0], grid), level, floor


def observed_peaks(fit: Fit, fewest: int = 2) -> list[Observed]:
    """A list for each width that has at least the `fewest` peaks of its own."""
    data = fit.data
    q = data.q.astype(float) - fit.displacement
    residual = fit.residual.astype(float)
    variance = fit.variance_beside(None).astype(float)
    width, tallest = data.width, residual
    lists = []
    while width < T.widest_peak and len(q) > 20:
        peaks, curve, own = _find_peaks(q, residual, variance, tallest, width)
        if own >= fewest:
            lists.append(Observed(width, _without_doublets(peaks, data.doublet), curve))
        if width == data.width:
            # The background's humps may be the broad peaks of small crystals.
            residual = residual + fit.humps
            tallest = _curves.smooth(residual, 1)
        width *= _COARSER
        whole = len(q) // _COARSER * _COARSER
        q, residual, variance, tallest = (
            values[:whole].reshape(-1, _COARSER) for values in (q, residual, variance, tallest)
        )
        q, residual, tallest = q.mean(axis=1), residual.mean(axis=1), tallest.max(axis=1)
        variance = variance.mean(axis=1) / 2  # only the noise averages out
    return lists


def _without_doublets(peaks: np.ndarray, doublet: float) -> np.ndarray:
    """Less the peaks that are another's Kα2: in its place, and about half as tall."""
    if not doublet:
        return peaks
    q, variance, height = peaks[:3]
    placed = (q[:, None] - q * (1 + doublet)) ** 2 < 4 * variance[:, None]
    halved = abs(height[:, None] - height + 0.65) < 0.5
    return np.ascontiguousarray(peaks[:, ~(placed & halved).any(axis=1)])


def _find_peaks(
    q: np.ndarray, residual: np.ndarray, variance: np.ndarray, tallest: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """The two arrays of `Observed`, and how many of the peaks are not narrower ones blurred.

    Peaks are maxima of the curvature, so that shoulders count.
    """
    level = _curves.smooth(residual, 1)
    sharp = _curves.smooth(level, 1)
    bend = sharp - _curves.smooth(sharp, 7)
    noise = np.sqrt(variance / 3)
    clear = np.minimum(sharp, 3 * bend) / noise
    highest = (bend[1:-3] < bend[2:-2]) & (bend[2:-2] >= bend[3:-1])
    tops = 2 + np.flatnonzero(highest & (clear[2:-2] > T.peak_significance))
    if len(tops) > _MOST_PEAKS:
        tops = np.sort(tops[np.argsort(-clear[tops])[:_MOST_PEAKS]])
    peaks = np.empty((5, len(tops)))
    peaks[2] = np.log(np.maximum(level[tops], sharp[tops]))
    own = _describe(q, level, bend, clear, tallest, tops, width, peaks)
    return peaks, np.array([q, level, noise]), own


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(
    q: np.ndarray,
    level: np.ndarray,
    bend: np.ndarray,
    clear: np.ndarray,
    tallest: np.ndarray,
    tops: np.ndarray,
    width: float,
    peaks: np.ndarray,
) -> int:
    """Fill in the rows of `peaks` other than the heights, and count the peaks of this width."""
    own = 0
    for j in range(len(tops)):
        i = tops[j]
        offset = (bend[i + 1] - bend[i - 1]) / (4 * bend[i] - 2 * bend[i - 1] - 2 * bend[i + 1])
        step = min(q[i + 1] - q[i], q[i] - q[i - 1])
        low = high = i
        while low > 0 and level[low] > level[i] / 2:
            low -= 1
        while high < len(q) - 1 and level[high] > level[i] / 2:
            high += 1
        seen = min(max(2 * min(q[i] - q[low], q[high] - q[i]) - step, width), _COARSER * width)
        peaks[0, j] = q[i] + offset * step
        peaks[1, j] = (0.15 * seen) ** 2 + (0.5 * seen / clear[i]) ** 2 + (4e-4 * q[i]) ** 2
        peaks[4, j] = seen
        around = max(tallest[i - 2], tallest[i - 1], tallest[i], tallest[i + 1], tallest[i + 2])
        own += 1 if level[i] > 0.6 * around else 0
    reach = max(0.5, 4 * width)
    for j in range(len(tops)):
        density = 0.0
        for i in range(len(tops)):
            along, up = (peaks[0, i] - peaks[0, j]) / reach, (peaks[2, i] - peaks[2, j]) / 0.6
            if along * along + up * up < 12:
                density += np.exp(-0.5 * (along * along + up * up))
        peaks[3, j] = np.log(density / (2 * np.pi * reach * 0.6))
    return own
