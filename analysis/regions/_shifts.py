"""How far peaks move within one region: the window of NC-DTW."""

import numpy as np
from scipy.spatial.distance import cdist

from ._grids import evenly_chosen
from ._peaks import SAMPLES_A_PEAK

MAX_STRAIN = 0.06
SAME_PHASE = 0.85
NEAR = 0.6
"""About half a region's width, in the spread's root-mean-square radius."""


def estimate_drift(features: np.ndarray, strain_step: float, space: np.ndarray | None) -> float:
    """Return the drift in samples, from the shifts between patterns that match once shifted.

    With `space`, the points' coordinates, only near points are paired. That keeps two phases
    with one peak each from being taken for one phase that moves.
    """
    chosen = evenly_chosen(len(features), 128)
    if len(chosen) < 2:
        return 0.0
    reach = max(1, min(int(MAX_STRAIN / strain_step), features.shape[1] // 4, 60))
    likeness, lags = _best_shifts(features[chosen, :-1], reach)
    others = ~np.eye(len(chosen), dtype=bool)
    if space is None:
        matched = others & (likeness >= np.quantile(likeness[others], 0.75))
        return float(np.quantile(lags[matched], 0.9))
    distance = np.where(others, cdist(space[chosen], space[chosen]), np.inf)
    near = distance <= np.maximum(NEAR, distance.min(axis=1, keepdims=True))
    matched = near & (likeness >= np.median(likeness[near]))
    drift = 2.5 * float(np.quantile(lags[matched], 0.9))
    if drift > SAMPLES_A_PEAK and np.quantile(likeness[others], 0.05) > SAME_PHASE:
        drift = max(drift, float(np.quantile(lags[others], 0.99)))  # one region, the wafer's width
    return min(float(reach), drift)


def _best_shifts(rows: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's greatest overlap, and the size of the shift that gives it."""
    ahead = [rows[:, lag:] @ rows[:, : rows.shape[1] - lag].T for lag in range(reach + 1)]
    overlap = np.array([each.T for each in ahead[:0:-1]] + ahead)
    # Without a better match elsewhere, as when there are no peaks, the shift is none.
    overlap[reach] += 1e-6
    best = overlap.argmax(axis=0).clip(1, 2 * reach - 1)
    low, top, high = (np.take_along_axis(overlap, best[None] + i, 0)[0] for i in (-1, 0, 1))
    between = ((high - low) / np.maximum(2 * (2 * top - low - high), 1e-9)).clip(-1, 1)
    return top, np.abs(best - reach + between)
