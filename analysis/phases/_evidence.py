"""How firmly the data support a phase, and which peaks nothing explains."""

import numpy as np

from . import _curves
from . import _kernels as k
from ._fit import Fit
from ._priors import penalty


def support(fit: Fit) -> np.ndarray:
    """For each phase, the χ² that it alone removes, over the misfit left under its peaks."""
    rows = np.concatenate([fit.curves, fit.data.splines])
    matrix, _ = k.normal_equations(rows, fit.weight, fit.residual)
    count = len(fit.entries)
    alone = 1 / k.solve(matrix, np.eye(count, len(rows)), 0.0).diagonal()
    unlikely = [penalty(t, e.priors) for t, e in zip(fit.thetas, fit.entries, strict=True)]
    return (alone - unlikely) / misfit(fit)


def misfit(fit: Fit) -> np.ndarray:
    """For each phase, the residual under its peaks in standard deviations squared, at least 1."""
    footprint = fit.weight * fit.curves**2
    smoothed = _curves.smooth(fit.residual * np.sqrt(fit.weight), 4) ** 2 * fit.data.per_peak
    return np.maximum(footprint @ smoothed / (footprint.sum(axis=1) + 1e-30), 1)


def leftover_peaks(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Q and height of the peaks that stand clear of the noise and of the model, tallest first."""
    data = fit.data
    residual = _curves.smooth(fit.residual.astype(float), 3)
    model = _curves.smooth(fit.curves.sum(axis=0).astype(float), 8)
    noise = np.sqrt(data.variance / np.minimum(data.per_peak, 4))
    inner = residual[1:-1]
    tops = 1 + np.flatnonzero(
        (inner > residual[:-2])
        & (inner >= residual[2:])
        & (inner > np.maximum(5 * noise, 1.0 * model)[1:-1])
        & (inner > 0.002)
    )
    # A peak falls away on both sides. A step or a hump in the background does not.
    reach = min(max(3 * data.width, 0.04), 0.12)
    low = np.searchsorted(data.q, data.q[tops] - reach)
    high = np.searchsorted(data.q, data.q[tops] + reach, side="right")
    signal = _curves.smooth(data.y.astype(float), 1)
    heights = np.array(
        [
            min(residual[top], signal[top] - max(signal[a : top + 1].min(), signal[top:b].min()))
            for top, a, b in zip(tops, low, high, strict=True)
        ]
    )
    real = np.flatnonzero(heights > np.maximum(0.4 * residual[tops], 5 * noise[tops]))
    order = real[np.argsort(-heights[real])]
    return data.q[tops[order]], heights[order]
