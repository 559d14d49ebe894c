"""Turn fits into results: cells and sizes with their uncertainties, shares, and curves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from .._data import PDF
from ..clusters import ClusterResult
from ..phases import Alternative, NearMiss
from ._beside import Joint
from ._fit import Crystal, CrystalFit
from ._model import BROADENING, DAMPING, DELTA2, INVERSE_SIZE, SCALE, U
from ._results import Cell, CrystalResult, FoundCrystal
from ._verdict import doubt, holds_all_metal, is_explained
from ._window import Window, resample

_RESOLVED = 2.0  # σ by which 1 / size must exceed 0
_MOST_SIZE_BY_QDAMP = 3.0
_HELD = 1e-16  # the variance of a parameter that was not refined
_NEAR_RW = 0.8
_MOST_MISSES = 3
_REMAINS = "something remains that the crystals do not explain"
_PRECURSOR = "some of the unknown species of the earlier frames is left"


def report(
    pdf: PDF, joint: Joint, ties: Sequence[Sequence[Crystal]], alone: ClusterResult | None
) -> tuple[CrystalResult, ClusterResult | None]:
    """Describe the crystals, and the clusters if `alone` shows that they were looked for."""
    fit, clusters, precursor = joint
    window = fit.window
    explained = is_explained(fit)
    metal = np.array([c.p[SCALE] * c.lattice.metal_per_scale for c in fit.crystals])
    mass = np.array([c.p[SCALE] * c.lattice.mass_per_scale for c in fit.crystals])
    dissolved = fit.amounts[joint.cluster_rows] * (clusters.metal if clusters else ())
    per_metal = joint.converted / float(metal.sum() + dissolved.sum() + 1e-300)
    has_shares = per_metal and metal.any() and (explained if clusters else holds_all_metal(fit))
    found = []
    first = 0
    for n, crystal in enumerate(fit.crystals):
        own = slice(first, first + len(crystal.p))
        first = own.stop
        share = float(metal[n]) * per_metal if has_shares else None
        weight = float(mass[n] / mass.sum())
        found.append(_describe(crystal, fit.covariance[own, own], share, weight, ties[n], window))
    found.sort(key=lambda crystal: -crystal.weight_fraction)
    curve = _on_data(window.g - fit.residual, window, pdf)
    rw = _rw(fit)
    reason = _REMAINS if not explained else "" if precursor is None else _PRECURSOR
    result = CrystalResult(tuple(found), bool(reason), (), rw, curve, window.q_range[1], reason)
    if alone is None:
        return result, None
    if clusters is None or not has_shares:
        nothing = {"candidates": (), "mixture": (), "curves": (), "metal": ()}
        return result, replace(
            alone, **nothing, unknown_cluster=bool(reason), rw=rw, fit=curve, reason=reason
        )
    lengths = np.linalg.norm(np.vstack([fit.others[1:], fit.curves]), axis=1)
    shares = zip(clusters.mixture, lengths / lengths.sum(), dissolved * per_metal, strict=False)
    mixture = tuple(
        replace(part, signal_share=float(of_signal), metal_share=float(of_metal))
        for part, of_signal, of_metal in shares
    )
    return result, replace(
        clusters,
        mixture=mixture,
        rw=rw,
        fit=curve,
        qmin=alone.qmin,
        curves=tuple(resample(fit.others[joint.cluster_rows], window.r, np.asarray(pdf.r, float))),
        metal=tuple(dissolved.tolist()),
    )


def no_crystal(
    pdf: PDF,
    window: Window,
    alone: ClusterResult | None,
    misses: Sequence[CrystalFit],
    reason: str = "",
) -> CrystalResult:
    """The result for a frame in which no crystal can be named. `misses` are the nearest fits."""
    qmax = window.q_range[1]
    if alone and not alone.unknown_cluster:
        return CrystalResult((), False, (), alone.rw, alone.fit, qmax, "it is all clusters")
    near = tuple(
        NearMiss(
            name=fit.crystals[-1].lattice.structure.name,
            formula=fit.crystals[-1].lattice.structure.formula,
            expansion=float(fit.crystals[-1].strain[0]),
            reason=doubt(fit) or "a nearer one fails",
        )
        for fit in misses[:_MOST_MISSES]
        if _rw(fit) < _NEAR_RW
    )
    reason = reason or (
        "no crystal on offer explains it" if misses else "no crystal on offer shows"
    )
    return CrystalResult((), True, near, np.nan, np.full(len(pdf.r), np.nan), qmax, reason)


def _describe(
    crystal: Crystal,
    covariance: np.ndarray,
    share: float | None,
    weight: float,
    ties: Sequence[Crystal],
    window: Window,
) -> FoundCrystal:
    lattice, p = crystal
    sigma = np.sqrt(covariance.diagonal())
    strains = slice(U + len(lattice.symbols), None)
    cell_variance = lattice.cell_slopes @ covariance[strains, strains] @ lattice.cell_slopes.T
    is_resolved = p[INVERSE_SIZE] > _RESOLVED * sigma[INVERSE_SIZE]
    is_qdamp_free = covariance[DAMPING, DAMPING] > _HELD
    if is_qdamp_free:  # no instrument damps exactly as a Gaussian does
        is_resolved &= _MOST_SIZE_BY_QDAMP * p[INVERSE_SIZE] > np.sqrt(p[DAMPING])
    structures = (tie.lattice.structure for tie in ties)
    return FoundCrystal(
        name=lattice.structure.name,
        formula=lattice.structure.formula,
        space_group=lattice.structure.symbol,
        metal_share=share,
        weight_fraction=weight,
        cell=cast(Cell, tuple(lattice.cell(crystal.strain).round(10).tolist())),
        cell_sigma=cast(Cell, tuple(np.sqrt(cell_variance.diagonal().clip(0)).tolist())),
        size=float(1 / p[INVERSE_SIZE]) if is_resolved else None,
        size_sigma=float(sigma[INVERSE_SIZE] / p[INVERSE_SIZE] ** 2) if is_resolved else None,
        size_is_limit=bool(is_resolved and is_qdamp_free and p[INVERSE_SIZE] * window.r[-1] < 1),
        scale=float(p[SCALE]),
        u_iso=dict(zip(lattice.symbols, p[U:].tolist(), strict=False)),
        u_iso_sigma=dict(zip(lattice.symbols, sigma[U:].tolist(), strict=False)),
        delta2=float(p[DELTA2]),
        qdamp=float(np.sqrt(p[DAMPING])),
        qbroad=float(np.sqrt(p[BROADENING])),
        alternatives=tuple(Alternative(each.name, each.formula) for each in structures),
    )


def _rw(fit: CrystalFit) -> float:
    return float(np.linalg.norm(fit.residual) / np.linalg.norm(fit.window.g))


def _on_data(curve: np.ndarray, window: Window, pdf: PDF) -> np.ndarray:
    r = np.asarray(pdf.r, float)
    inside = (r > window.r[0] - 1e-6) & (r < window.r[-1] + 1e-6)
    return np.where(inside, resample(curve, window.r, r), np.nan)
