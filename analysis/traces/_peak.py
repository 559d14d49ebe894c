"""One peak of a G(r)."""

from typing import NamedTuple

import numpy as np

from .._data import PDF
from .._errors import InputError

_LEAST_POINTS = 3
_FIRST_NEIGHBOURS = (1.5, 5.0)  # Å


class Peak(NamedTuple):
    """What stands above the straight line between the two ends of a range."""

    position: float
    """Å, the centroid of its upper half. NaN if nothing stands there."""
    area: float
    """Å⁻¹, on the scale of G(r)."""


def measure_peak(pdf: PDF, low: float, high: float) -> Peak:
    """The peak of a G(r) between `low` and `high` Å."""
    inside = (pdf.r >= low) & (pdf.r <= high) & np.isfinite(pdf.g)
    if np.count_nonzero(inside) < _LEAST_POINTS:
        raise InputError(
            f"G(r) has too few points from {low:g} to {high:g} Å; widen the peak's range"
        )
    r = pdf.r[inside]
    g = pdf.g[inside]
    above = g - np.interp(r, r[[0, -1]], g[[0, -1]])
    top = np.maximum(above - above.max() / 2, 0)
    position = np.trapezoid(top * r, r) / np.trapezoid(top, r) if above.max() > 0 else np.nan
    return Peak(float(position), float(np.trapezoid(above, r)))


def tallest_peak(pdf: PDF) -> tuple[float, float] | None:
    """The range, from valley to valley, of the tallest peak among the first neighbours."""
    low, high = _FIRST_NEIGHBOURS
    heights = np.where((pdf.r > low) & (pdf.r < high), np.nan_to_num(pdf.g), 0)
    if heights.max(initial=0) <= 0:
        return None
    top = int(heights.argmax())
    # A dip that stays above half the height is noise, or a splitting within one shell.
    dips = (np.diff(np.sign(np.diff(pdf.g))) > 0) & (pdf.g[1:-1] < heights[top] / 2)
    valleys = np.concatenate([[0], 1 + np.flatnonzero(dips), [len(pdf.r) - 1]])
    after = int(np.searchsorted(valleys, top).clip(1, len(valleys) - 1))
    return float(pdf.r[valleys[after - 1]]), float(pdf.r[valleys[after]])
