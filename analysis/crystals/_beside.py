"""The clusters beside some crystals, and their part in one fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from .._data import PDF
from ..clusters import ClusterResult, ClusterSeries
from ._fit import CrystalFit, refine
from ._model import BROADENING, DAMPING, SCALE
from ._verdict import is_needed
from ._window import LOWEST_Q, Window, resample

_SURE = 2.0  # σ


class Joint(NamedTuple):
    """A fit whose other curves are the `rows` of these clusters and this precursor."""

    fit: CrystalFit
    clusters: ClusterResult | None
    precursor: np.ndarray | None

    @property
    def cluster_rows(self) -> slice:
        """Where the clusters' components are among the fit's other curves."""
        return slice(1, 1 + len(self.clusters.mixture) if self.clusters else 1)

    @property
    def converted(self) -> float:
        """The share of the metal that has left the precursor; 0 if no loss can be measured."""
        if self.precursor is None:
            return 1.0
        loss = 1 - float(self.fit.amounts[-1])
        return loss if loss > _SURE * np.sqrt(self.fit.covariance[-1, -1]) else 0.0


def rows(
    window: Window, r: np.ndarray, clusters: ClusterResult | None, precursor: np.ndarray | None
) -> np.ndarray:
    """The curves that are fitted beside crystals: water's, the clusters' and the precursor's.

    The clusters' lie on `r`, and the precursor's on the window's.
    """
    curves = [window.water] if window.in_solution else []
    if clusters:
        curves += [resample(each, r[: len(each)], window.r) for each in clusters.curves]
    if precursor is not None:
        curves.append(precursor)
    return np.reshape(curves, (-1, len(window.r)))


def without_spent_precursor(pdf: PDF, joint: Joint, qdamp: float | None) -> Joint:
    """The same fit, or one without the precursor if that no longer shows."""
    fit, clusters, precursor = joint
    if precursor is None or is_needed(fit, len(fit.amounts) - 1, held=True):
        return joint
    others = rows(fit.window, pdf.r, clusters, None)
    return Joint(refine(fit.window, fit.crystals, others, qdamp), clusters, None)


def with_clusters(pdf: PDF, joint: Joint, series: ClusterSeries, qdamp: float | None) -> Joint:
    """Identify the clusters in what the crystals and the precursor leave, and fit all again.

    Clusters that have become too faint to be named are followed for as long as they show.
    """
    fit, held, precursor = joint

    def refit(clusters: ClusterResult | None) -> CrystalFit:
        return refine(fit.window, fit.crystals, rows(fit.window, pdf.r, clusters, precursor), qdamp)

    found = series.beside(*_remainder(pdf, joint))
    clusters = held if found.unknown_cluster else found
    names = {part.name for part in held.mixture} if held else set()
    while clusters and clusters.mixture:
        if clusters is not held:
            fit = refit(clusters)
        parts = enumerate(clusters.mixture)
        kept = [n for n, part in parts if is_needed(fit, 1 + n, held=part.name in names)]
        if len(kept) == len(clusters.mixture):
            return Joint(fit, clusters, precursor)
        clusters = replace(
            clusters,
            mixture=tuple(clusters.mixture[n] for n in kept),
            curves=tuple(clusters.curves[n] for n in kept),
            metal=tuple(clusters.metal[n] for n in kept),
        )
    if len(fit.amounts) > len(rows(fit.window, pdf.r, None, precursor)):
        fit = refit(None)
    return Joint(fit, None, precursor)


def _remainder(pdf: PDF, joint: Joint) -> tuple[PDF, np.ndarray]:
    """G(r) less the crystals and the precursor, and the ways in which their fit may be off."""
    fit = joint.fit
    whole = fit.window.whole
    r = np.asarray(pdf.r, float)
    r = r[: np.searchsorted(r, whole[-1] + 1e-6)]
    pairs = zip(fit.crystals, fit.slopes, strict=True)
    crystals = sum(crystal.p[SCALE] * slopes[SCALE] for crystal, slopes in pairs)
    g = np.asarray(pdf.g, float)[: len(r)]
    # The crystals' model is not right below the lowest Q of its fit, so that part goes.
    waves = fft.dst(resample(np.nan_to_num(g), r, whole) - crystals, type=1)
    is_slow = np.pi / whole[-1] * np.arange(1, len(whole) + 1) < LOWEST_Q
    slow = np.asarray(fft.idst(waves * is_slow, type=1))
    known = crystals + slow
    free = np.vstack([np.delete(slopes, [DAMPING, BROADENING], axis=0) for slopes in fit.slopes])
    if joint.precursor is not None:
        precursor = np.pad(fit.others[-1], (len(whole) - len(fit.window.r), 0))
        known += precursor
        free = np.vstack([free, precursor])
    taken, *free = resample(np.vstack([known, free]), whole, r)
    qmin = pdf.qmin and max(pdf.qmin, LOWEST_Q)
    return replace(pdf, r=r, g=g - taken, qmin=qmin), np.array(free)
