"""A fit's curves on the pattern's own points."""

from dataclasses import dataclass

import numpy as np

from ..._data import Pattern
from ..model import _kernels as k
from ..model._fit import Fit


@dataclass(frozen=True, eq=False)
class Curves:
    """In the pattern's unit, NaN outside the fitted range."""

    phases: np.ndarray
    """A row for each phase of the fit."""
    background: np.ndarray
    total: np.ndarray
    """The background and the named phases."""
    rwp: float


def curves_of(fit: Fit, pattern: Pattern, named: np.ndarray) -> Curves:
    """`named` says which of the fit's phases count."""
    data = fit.data
    q = pattern.q[data.used].astype(np.float32)
    phases, background = fit.curves, data.y - fit.residual - fit.bragg
    if len(q) > len(data.q):
        background = np.interp(q, data.q, background)
        phases = np.zeros((len(phases), len(q)), np.float32)
        for i in np.flatnonzero(named):
            phases[i] = k.render(q, fit.entries[i].table, fit.thetas[i : i + 1], 0.0, 2e-4)[0]
    model = (background + phases[named].sum(axis=0)).astype(float)
    y = pattern.intensity[data.used].astype(float) / data.unit
    if pattern.sigma is not None and np.all(pattern.sigma[data.used] > 0):
        weight = (data.unit / pattern.sigma[data.used].astype(float)) ** 2
    else:
        weight = 1 / np.maximum(abs(y), 0.05 * abs(y).mean() or 1)
    total = np.sum(weight * y * y)
    rwp = float(np.sqrt(np.sum(weight * (y - model) ** 2) / total)) if total else 0.0
    rows = np.full((len(phases) + 2, len(pattern.q)), np.nan)
    rows[:, data.used] = np.vstack([phases, background, model]) * data.unit
    return Curves(rows[:-2], rows[-2], rows[-1], min(rwp, 1.0))
