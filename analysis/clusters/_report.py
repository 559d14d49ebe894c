"""Turn fits into a result: curves in r, Rw, probabilities and shares."""

from collections.abc import Sequence

import numpy as np

from ._fit import DILUTION, EXPANSION, SCALE, U
from ._library import COUNTING_Q
from ._residual import Residual
from ._results import Candidate, ClusterResult, Component
from ._search import ClusterFit, Search
from ._spectrum import HIGHEST_QMIN, SpectrumGrid
from ._transform import Q_STEP, Q, to_r

_BEAMSTOP_Q = 0.6  # Å⁻¹: a file may claim a lower Qmin than its detector saw
_TIED = 6.0  # of cost: odds of 20 to 1


def report(
    search: Search,
    grid: SpectrumGrid,
    classifier: np.ndarray,
    singles: Sequence[ClusterFit],
    top: int,
    found: Residual,
) -> ClusterResult:
    """Describe the first `top` of the single fits, and the mixture."""
    spectrum, shown = search.spectrum, singles[:top]
    clusters, mixture = search.library.clusters, found.fit
    ids = np.array([*(fit.ids[0] for fit in shown), *mixture.ids])
    parameters = np.concatenate([*(fit.parameters for fit in shown), mixture.parameters])
    f = search.library.curves(ids, parameters)
    qmin = spectrum.qmin
    if qmin is None or qmin < _BEAMSTOP_Q:
        qmin = max(qmin or 0, _find_qmin(spectrum.f, f[len(shown) :].sum(axis=0)))
    f *= np.clip(np.minimum(Q - qmin, spectrum.qmax - Q) / Q_STEP + 0.5, 0, 1)
    curves = to_r(f, *grid.shown_stencils)
    lengths = np.linalg.norm(curves[len(shown) :], axis=1)
    parts = np.zeros((len(mixture.ids), len(grid.r)))
    parts[:, grid.shown] = curves[len(shown) :]
    curves[len(shown)] = curves[len(shown) :].sum(axis=0)
    curves, g = curves[: len(shown) + 1], spectrum.g[grid.shown] * grid.shown_fade
    overlaps = np.maximum(np.vecdot(curves, g), 0)
    scales = overlaps / (np.vecdot(curves, curves) + 1e-300)
    rw = np.sqrt(np.maximum(1 - scales * overlaps / (g @ g), 0)).tolist()
    fitted = np.full(len(grid.r), np.nan)
    fitted[grid.shown] = curves[-1] * (scales[-1] * spectrum.size)

    excess = _excess_costs(singles, found)
    odds = np.exp(-excess / 2)
    tied = excess < _TIED
    tied[0] = tied[1:].any()
    candidates = tuple(
        Candidate(
            clusters[i].name,
            clusters[i].formula,
            float(odds[n] / odds.sum()),
            rw[n],
            float(parameters[n, EXPANSION]),
            float(parameters[n, U]),
            float(classifier[i]),
            bool(tied[n]),
            clusters[i].common_name,
            clusters[i].diameter * (1 + float(parameters[n, EXPANSION])),
        )
        for n, i in enumerate(ids[: len(shown)].tolist())
    )
    size = scales[-1] * spectrum.size
    metal = _metal(search, mixture)
    order = np.argsort(-lengths).tolist()
    components = tuple(
        Component(
            name=clusters[i].name,
            formula=clusters[i].formula,
            signal_share=float(lengths[n] / (lengths.sum() + 1e-300)),
            metal_share=float(metal[n] / metal.sum()) if metal.any() else np.nan,
            common_name=clusters[i].common_name,
            diameter=clusters[i].diameter * (1 + float(mixture.parameters[n, EXPANSION])),
        )
        for n, i in zip(order, np.take(mixture.ids, order).tolist(), strict=True)
    )
    return ClusterResult(
        candidates=candidates,
        mixture=components,
        unknown_cluster=False,
        rw=rw[-1],
        fit=fitted,
        qmin=qmin,
        qmax=spectrum.qmax,
        curves=tuple(size * parts[order]),
        metal=tuple((size * metal[order]).tolist()),
    )


def _excess_costs(singles: Sequence[ClusterFit], found: Residual) -> np.ndarray:
    """Costs above the best, discounted as far as the residual is misfit and not noise.

    Misfit is correlated from point to point, so it carries fewer independent facts.
    """
    misfit = 1 - min(found.noise_square / (singles[0].square + 1e-30), 1)
    return np.array([fit.cost - singles[0].cost for fit in singles]) / (1 + 4 * misfit**2)


def _metal(search: Search, mixture: ClusterFit) -> np.ndarray:
    library = search.library
    p = mixture.parameters
    dilution = 1 + p[:, DILUTION] * library.dilution[round(COUNTING_Q / Q_STEP)]
    return p[:, SCALE] * dilution * library.metal_per_scale[list(mixture.ids)]


def _find_qmin(measured: np.ndarray, model: np.ndarray) -> float:
    """The Qmin at which cutting the model off leaves the least residual."""
    q = Q[Q < HIGHEST_QMIN + 0.6]
    residuals = measured[: len(q)] - np.triu(np.tile(model[: len(q)], (len(q), 1)))
    # Data that lack their lowest r are off by a slope.
    squares = np.vecdot(residuals, residuals) - (residuals @ q) ** 2 / (q @ q)
    return float(q[squares[q < HIGHEST_QMIN + 0.1].argmin()] - Q_STEP / 2)
