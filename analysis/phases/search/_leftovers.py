"""Peaks that a fit does not explain."""

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..crystal._structure import axes_of
from ..model import _curves
from ..model._fit import Fit

_NEGLIGIBLE = 0.03  # of a peak: no flaw in a structure makes so weak a reflection that strong
_INDEXED, _NEARBY, _MOST_POINTS = 8, 0.3, 30_000  # peaks; Å⁻¹; of a reciprocal lattice


def leftover_peaks(fit: Fit) -> np.ndarray:
    """Rows of Q, height and width for peaks clear of the noise and the model, tallest first."""
    data = fit.data
    residual = _curves.smooth(fit.residual, 3)
    model = _curves.smooth(fit.bragg, 8)
    noise = np.sqrt(data.variance / np.minimum(data.per_peak, 4))
    inner = residual[1:-1]
    clear = inner > np.maximum(np.maximum(5 * noise, 1.2 * model), 0.002)[1:-1]
    tops = 1 + np.flatnonzero(clear & (inner > residual[:-2]) & (inner >= residual[2:]))
    # A zinger, unlike a peak, leaves its neighbours alone.
    around = np.sort(fit.residual[tops[:, None] + np.arange(-1, 2)])
    tops = tops[around[:, 1] > 0.12 * around[:, 2]]
    if not len(tops):
        return np.zeros((3, 0))
    # A peak falls away on both sides. A step or a hump in the background does not.
    reach = min(max(3 * data.width, 0.05), 0.12)
    low = np.searchsorted(data.q, data.q[tops] - reach)
    high = np.searchsorted(data.q, data.q[tops] + reach, side="right")
    y = _curves.smooth(data.y, 1)
    feet = [
        max(y[a : top + 1].min(), y[top:b].min()) for top, a, b in zip(tops, low, high, strict=True)
    ]
    heights = np.minimum(residual[tops], y[tops] - feet)
    real = np.flatnonzero(heights > np.maximum(0.4 * residual[tops], 5 * noise[tops]))
    order = real[np.argsort(-heights[real])]
    tops, heights = tops[order], heights[order]
    widths = [_width(data.q, residual, top, reach) for top in tops]
    return np.array([data.q[tops], heights, widths], float)


def _width(q: np.ndarray, y: np.ndarray, top: int, reach: float) -> float:
    """The full width at half maximum, from the steeper flank: the other may hold a neighbour."""
    _, _, start, stop = _curves.half_heights(q, y, top)
    return 2 * float(min(reach, q[top] - start, stop - q[top]))


def foreign(fit: Fit, leftovers: np.ndarray) -> np.ndarray:
    """Those leftover peaks that call for another phase.

    One at a reflection of a known phase more likely means an imperfect CIF or a coarse grain, if
    it is weak beside that phase, or the phase explains a good part of it.
    """
    q, heights, _ = leftovers
    chosen = np.ones(len(q), bool)
    for entry, theta, curve in zip(fit.entries, fit.thetas, fit.curves, strict=True):
        if not chosen.any():
            break
        centres, _, expected = entry.peaks.profile(theta)
        own = np.interp(q, fit.data.q, curve)
        near = abs(q[:, None] - centres) < 0.4 * fit.data.width + 0.002
        # A large cell has a negligible reflection near any peak.
        near &= expected > _NEGLIGIBLE * heights[:, None]
        chosen &= ~(near.any(axis=1) & (heights < np.maximum(0.12 * curve.max(), 2 * own)))
    return leftovers[:, chosen]


def tallest_foreign(fit: Fit) -> float:
    """The height of the tallest leftover peak that calls for another phase, or 0."""
    return float(foreign(fit, leftover_peaks(fit))[1].max(initial=0))


def on_its_lattice(fit: Fit, place: int, leftovers: np.ndarray) -> float:
    """The likelihood ratio that leftover peaks index on a phase's cell, or on its double.

    If they do, the phase may be only the substructure of something unknown, as rock salt is of
    many an ordered oxide.
    """
    entry, theta = fit.entries[place], fit.thetas[place]
    q = leftovers[0, :_INDEXED] - fit.displacement
    cell = entry.peaks.cell(theta)
    reciprocal = 2 * np.pi * np.linalg.inv(axes_of(cell))
    tolerance = 0.3 * fit.data.width + 0.001 * q
    ratios = []
    for multiple in (1, 2):
        reach = (multiple * (q.max() + _NEARBY) * cell[:3] / (2 * np.pi)).astype(int) + 1
        if np.prod(2 * reach + 1) > _MOST_POINTS:
            return max(ratios, default=0.0)  # so dense a lattice indexes anything
        points = np.mgrid[0 : reach[0] + 1, -reach[1] : reach[1] + 1, -reach[2] : reach[2] + 1]
        lines = np.sort(np.linalg.norm(points.reshape(3, -1).T @ reciprocal, axis=1)) / multiple
        # Each peak, and decoys on both sides of it.
        places = q + np.linspace(-_NEARBY, _NEARBY, 101)[:, None]
        hit = np.searchsorted(lines, places + tolerance) > np.searchsorted(
            lines, places - tolerance
        )
        chance = hit.mean(axis=0).clip(0.01)
        ratios.append(float(np.prod(T.line_hidden + (1 - T.line_hidden) * hit[50] / chance)))
    return max(ratios)
