"""The clusters beside some crystals, and their part in one fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from .._data import PDF
from ..clusters import ClusterResult, ClusterSeries
from ._fit import Fit, refine
from ._model import BROADENING, DAMPING, SCALE
from ._verdict import is_needed
from ._window import LOWEST_Q, Window, resample


class Joint(NamedTuple):
    """A fit whose other curves are water's peak and then these clusters' components."""

    fit: Fit
    clusters: ClusterResult | None


def rows(window: Window, r: np.ndarray, clusters: ClusterResult | None) -> np.ndarray:
    """The curves that are fitted beside crystals in a solution. The clusters' lie on `r`."""
    curves = clusters.curves if clusters else ()
    return np.array([window.water, *(resample(each, r[: len(each)], window.r) for each in curves)])


def with_clusters(pdf: PDF, joint: Joint, series: ClusterSeries, qdamp: float | None) -> Joint:
    """Identify the clusters in what the crystals leave, and fit all again.

    Clusters that have become too faint to be named are followed for as long as they show.
    """
    fit, held = joint
    found = series.beside(*_remainder(pdf, fit))
    clusters = held if found.unknown_cluster else found
    names = {part.name for part in held.mixture} if held else set()
    while clusters and clusters.mixture:
        if clusters is not held:
            fit = refine(fit.window, fit.crystals, rows(fit.window, pdf.r, clusters), qdamp)
        parts = enumerate(clusters.mixture)
        kept = [n for n, part in parts if is_needed(fit, 1 + n, held=part.name in names)]
        if len(kept) == len(clusters.mixture):
            return Joint(fit, clusters)
        clusters = replace(
            clusters,
            mixture=tuple(clusters.mixture[n] for n in kept),
            curves=tuple(clusters.curves[n] for n in kept),
            metal=tuple(clusters.metal[n] for n in kept),
        )
    if len(fit.amounts) > 1:
        fit = refine(fit.window, fit.crystals, rows(fit.window, pdf.r, None), qdamp)
    return Joint(fit, None)


def _remainder(pdf: PDF, fit: Fit) -> tuple[PDF, np.ndarray]:
    """G(r) less the crystals, and the ways in which their fit may still be off."""
    whole = fit.window.whole
    r = np.asarray(pdf.r, float)
    r = r[: np.searchsorted(r, whole[-1] + 1e-6)]
    pairs = zip(fit.crystals, fit.slopes, strict=True)
    crystals = sum(crystal.p[SCALE] * slopes[SCALE] for crystal, slopes in pairs)
    g = np.asarray(pdf.g, float)[: len(r)]
    # The crystals' model is not right below the lowest Q of its fit, so that part goes.
    waves = fft.dst(resample(np.nan_to_num(g), r, whole) - crystals, type=1)
    slow = fft.idst(waves * (np.pi / whole[-1] * np.arange(1, len(whole) + 1) < LOWEST_Q), type=1)
    free = np.vstack([np.delete(slopes, [DAMPING, BROADENING], axis=0) for slopes in fit.slopes])
    taken, *free = resample(np.vstack([crystals + slow, free]), whole, r)
    qmin = pdf.qmin and max(pdf.qmin, LOWEST_Q)
    return replace(pdf, r=r, g=g - taken, qmin=qmin), np.array(free)
