"""Peaks that a fit does not explain."""

import numpy as np

from ..model import _curves
from ..model import _kernels as k
from ..model._fit import Fit


def leftover_peaks(fit: Fit) -> np.ndarray:
    """Rows of Q and height for peaks clear of the noise and of the model, tallest first."""
    data = fit.data
    residual = _curves.smooth(fit.residual, 3)
    model = _curves.smooth(fit.curves.sum(axis=0), 8)
    noise = np.sqrt(data.variance / np.minimum(data.per_peak, 4))
    inner = residual[1:-1]
    clear = inner > np.maximum(np.maximum(5 * noise, 1.2 * model), 0.002)[1:-1]
    tops = 1 + np.flatnonzero(clear & (inner > residual[:-2]) & (inner >= residual[2:]))
    # A zinger, unlike a peak, leaves its neighbours alone.
    around = np.sort(fit.residual[tops[:, None] + np.arange(-1, 2)])
    tops = tops[around[:, 1] > 0.12 * around[:, 2]]
    if not len(tops):
        return np.zeros((2, 0))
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
    return np.array([data.q[tops[order]], heights[order]], float)


def foreign(fit: Fit, leftovers: np.ndarray) -> np.ndarray:
    """Those leftover peaks that call for another phase.

    One at a reflection of a known phase more likely means an imperfect CIF or a coarse grain, if
    it is weak beside that phase, or the phase explains a good part of it.
    """
    q, heights = leftovers
    chosen = np.ones(len(q), bool)
    for entry, theta, curve in zip(fit.entries, fit.thetas, fit.curves, strict=True):
        if not chosen.any():
            break
        peaks = entry.peaks
        centres = peaks.q * (1 - peaks.effect(theta, k.STRAIN)) + peaks.effect(theta, k.SHIFT)
        own = np.interp(q, fit.data.q, curve)
        near = abs(q[:, None] - centres) < 0.4 * fit.data.width + 0.002
        chosen &= ~(near.any(axis=1) & (heights < np.maximum(0.12 * curve.max(), 2 * own)))
    return leftovers[:, chosen]
