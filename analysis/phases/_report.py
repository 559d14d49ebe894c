"""From a fit to what the user is told."""

from collections.abc import Collection

import numpy as np

from .._data import Pattern
from ._result import FoundPhase, PhaseResult
from ._settings import PhaseSettings
from .model import _kernels as k
from .model._fit import Fit
from .model._peaks import Peaks
from .search._verdict import Verdict

_TICKS = 60


def report(
    fit: Fit,
    pattern: Pattern,
    verdict: Verdict,
    settings: PhaseSettings,
    container: Collection[int],
    standard: int | None,
    monitor: float | None,
) -> PhaseResult:
    """`container` and `standard` are library indices."""
    masses, sure = fit.masses, verdict.confidence
    sample = np.array([i not in container and i != standard for i in fit.indices], bool)
    sample &= sure >= 1
    fractions = masses * sample / (masses @ sample or 1)
    # A fraction moves with its own log mass, less the weighted mean of all.
    slopes = fractions[:, None] * (np.eye(len(masses)) - fractions)
    sigmas = np.sqrt(np.abs(np.sum(slopes @ fit.mass_covariance() * slopes, axis=1)))
    curve, rwp, heights = _on_own_points(fit, pattern)
    heights = heights * sample

    scales, amorphous = masses * fit.data.unit / (monitor or 1), None
    if standard in fit.indices:
        scales = masses / masses[fit.indices.index(standard)]
        if added := settings.standard_fraction:
            amorphous = float(max(1 - scales @ sample * added / (1 - added), 0))
    film = settings.film or pattern.geometry == "grazing"
    phases = []
    for i in np.argsort(-fractions)[: sample.sum()]:
        peaks, theta = fit.entries[i].peaks, fit.thetas[i].copy()
        if standard in fit.indices:
            # The standard's cell is known, so its apparent strain is the sample's drift.
            theta[k.EXPANSION] -= fit.thetas[fit.indices.index(standard), k.EXPANSION]
        a, b, c, alpha, beta, gamma = peaks.cell(theta).tolist()
        phases.append(
            FoundPhase(
                name=peaks.structure.name,
                formula=peaks.structure.formula,
                probability=float(1 / (1 + sure[i] ** -3)),
                weight_fraction=None if film else float(fractions[i]),
                weight_sigma=None if film else float(sigmas[i]),
                scale=float(scales[i]),
                cell=(a, b, c, alpha, beta, gamma),
                size=_size(peaks, theta, settings.instrument_fwhm),
                hkl=peaks.hkl[peaks.area > 0.005][:_TICKS],
                height_fraction=float(heights[i] / heights.sum()),
            )
        )
    found = tuple(round(q, 4) for q in verdict.unexplained)
    return PhaseResult(tuple(phases), bool(found), found, rwp, curve, None if film else amorphous)


def _size(peaks: Peaks, theta: np.ndarray, instrument: float) -> float | None:
    """Scherrer's size in Å, from the strongest peaks' width where strain adds least to it."""
    widths = np.exp(peaks.effect(theta, k.WIDTH, 4))
    width = float(widths[np.argmin(peaks.q[:4])])
    return (
        0.9 * 2 * np.pi / (width**2 - instrument**2) ** 0.5 if width > 1.05 * instrument else None
    )


def _on_own_points(fit: Fit, pattern: Pattern) -> tuple[np.ndarray, float, np.ndarray]:
    """The model on the pattern's own points, its Rwp, and each phase's greatest height."""
    data = fit.data
    q = pattern.q[data.used].astype(np.float32)
    curves, background = fit.curves, data.y - fit.residual - fit.curves.sum(axis=0)
    if len(q) > len(data.q):
        background = np.interp(q, data.q, background)
        curves = np.empty((len(curves), len(q)), np.float32)
        for i, entry in enumerate(fit.entries):
            curves[i] = k.render(q, entry.table, fit.thetas[i : i + 1], 0.0, 2e-4)[0]
    model = (background + curves.sum(axis=0)).astype(float)
    y = pattern.intensity[data.used].astype(float) / data.unit
    if pattern.sigma is not None and np.all(pattern.sigma[data.used] > 0):
        weight = (data.unit / pattern.sigma[data.used].astype(float)) ** 2
    else:
        weight = 1 / np.maximum(abs(y), 0.05 * abs(y).mean() or 1)
    total = np.sum(weight * y * y)
    rwp = float(np.sqrt(np.sum(weight * (y - model) ** 2) / total)) if total else 0.0
    curve = np.full(len(pattern.q), np.nan)
    curve[data.used] = model * data.unit
    return curve, min(rwp, 1.0), curves.max(axis=1)
