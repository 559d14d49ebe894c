"""How firmly the data support each phase of a fit."""

import numpy as np

from ..model import _curves
from ..model import _kernels as k
from ..model._fit import Fit
from ..model._priors import penalty

THRESHOLD = 25.0
"""The least support, in units of χ², with which a phase stays in a fit."""
_TRACE = 0.05


def support(fit: Fit) -> np.ndarray:
    """For each phase, the χ² that it alone removes, over the misfit left under its peaks."""
    rows = np.concatenate([fit.curves, fit.data.splines])
    matrix, _ = k.normal_equations(rows, fit.weight, fit.residual)
    alone = 1 / k.solve(matrix, np.eye(len(fit.entries), len(rows)), 0.0).diagonal()
    unlikely = [penalty(t, e.priors) for t, e in zip(fit.thetas, fit.entries, strict=True)]
    return (alone - unlikely) / misfit(fit)


def misfit(fit: Fit) -> np.ndarray:
    """For each phase, the residual under its peaks in standard deviations squared, at least 1."""
    footprint = fit.weight * fit.curves**2
    smoothed = _curves.smooth(fit.residual * np.sqrt(fit.weight), 4) ** 2 * fit.data.per_peak
    seen = np.maximum(footprint @ smoothed / (footprint.sum(axis=1) + 1e-30), 1)
    # Errors of the background run on under a broad peak, so its points count for less.
    widths = np.exp(fit.thetas[:, k.INSTRUMENT_WIDTH] + fit.thetas[:, k.BROADENING])
    return seen * np.maximum(widths / max(2 * fit.data.width, 0.02), 1)


def confidence(fit: Fit, evidence: np.ndarray, leftover: float) -> np.ndarray:
    """Each phase's support over what it takes to be named, so that 1 is the least.

    Among dozens of strained candidates, one will match any blemish. So it takes more for a trace,
    in a poor fit, and beside an unexplained peak, whose height is `leftover`.
    """
    if not fit.entries:
        return evidence
    heights = fit.curves.max(axis=1) / (fit.curves.max() + 1e-30) + 1e-9
    share = np.maximum(fit.masses / fit.masses.sum(), 0.5 * heights)
    error = fit.errors @ heights**2 / (heights @ heights)
    # Below this, peaks could as well come from the flaws in the main phases' models.
    limit = 0.3 * max(error, 0.03)
    faint = np.maximum((_TRACE / share) ** 1.4, 2 * limit / heights).clip(1)
    poor = np.maximum(error, fit.errors) / 0.06
    overshadowed = 1 + 4 * np.minimum(leftover / np.minimum(2 * heights, 0.2), 1)
    return evidence / (THRESHOLD * faint * np.maximum(poor, overshadowed)) * (share > limit)


def overlap(fit: Fit) -> np.ndarray:
    """For each phase, its curve's greatest correlation with another's."""
    matrix, _ = k.normal_equations(fit.curves, fit.weight, fit.residual)
    norms = np.sqrt(matrix.diagonal()) + 1e-15
    return (matrix / np.outer(norms, norms) - np.eye(len(norms))).max(axis=1, initial=0)
