"""The components of a series, by non-negative matrix factorisation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import InputError

MOST_COMPONENTS = 8
_MOST_FITTED = 400  # frames; the shares of all of them follow from the components
_LEAST_VARIANCE = 0.02  # of the whole series', for a component to be counted
_SWEEPS = 30


@dataclass(frozen=True, eq=False)
class Components:
    """A series as a mixture of a few curves, in the order in which they dominate."""

    curves: np.ndarray
    """Components × points, on the scale of the mean frame. NaN where nothing was measured."""
    shares: np.ndarray
    """Frames × components. A row sums to 1, or is NaN for a frame with no curve."""
    residual: np.ndarray
    """For each frame, the norm of what the mixture leaves over the norm of the curve."""


def find_components(curves: np.ndarray, count: int | None = None) -> Components:
    """Factorise frames × points of patterns or G(r); `count` is chosen if not given.

    Shares are of the scattered signal, not of the weight. The search starts from the purest
    frames, which picks the physical answer from the many that fit equally well.
    """
    from scipy.optimize import nnls

    curves = np.asarray(curves, dtype=float)
    if curves.ndim != 2:
        raise InputError("Components need a table of frames × points.")
    finite = np.isfinite(curves)
    frames = np.where(finite, curves, 0).any(axis=1)
    points = finite[frames].all(axis=0)
    most = min(MOST_COMPONENTS, frames.sum(), points.sum())
    if most < 2:
        raise InputError("Components need at least two frames with points in common.")
    if count is not None and not 1 <= count <= most:
        raise InputError(f"This series allows 1 to {most} components, not {count}.")
    data = curves[np.ix_(frames, points)]
    flux = np.abs(data).mean(axis=1, keepdims=True) + 1e-300
    data /= flux
    # G(r) swings about zero. Lifting each point by a constant leaves mixtures as mixtures.
    floor = np.minimum(data.min(axis=0), 0)
    lifted = data - floor
    sample = lifted[:: -(-len(lifted) // _MOST_FITTED)]
    basis = _factorise(sample, count or int(min(_count(sample), most)))
    q, r = np.linalg.qr(basis.T)
    amounts = np.array([nnls(r, row)[0] for row in lifted @ q])
    misfit = np.linalg.norm(lifted - amounts @ basis, axis=1) / np.linalg.norm(data, axis=1)
    amounts /= amounts.sum(axis=1, keepdims=True) + 1e-300
    order = np.argsort(np.arange(len(amounts)) @ amounts / (amounts.sum(axis=0) + 1e-300))

    found = np.full((len(order), curves.shape[1]), np.nan)
    found[:, points] = (basis[order] + floor) * flux.mean()
    shares, residual = np.full((len(curves), len(order)), np.nan), np.full(len(curves), np.nan)
    shares[frames], residual[frames] = amounts[:, order], misfit
    return Components(found, shares, residual)


def _count(data: np.ndarray) -> int:
    """One more than the directions of change that stand above the noise and matter."""
    centred = data - data.mean(axis=0)
    variances = np.linalg.svd(centred, compute_uv=False) ** 2
    noise = 9 * np.median(variances) if len(variances) > 5 else 0.0
    least = max(noise, _LEAST_VARIANCE * variances.sum(), 1e-8 * np.square(data).sum())
    return 1 + int(np.count_nonzero(variances > least))


def _factorise(data: np.ndarray, count: int) -> np.ndarray:
    from scipy.linalg import qr
    from scipy.optimize import nnls
    from sklearn.decomposition import non_negative_factorization

    # Pivoted QR of the denoised frames picks those that are least a mixture of the others.
    left, values, _ = np.linalg.svd(data, full_matrices=False)
    purest = qr((left[:, :count] * values[:count]).T, mode="r", pivoting=True)[-1][:count]
    basis = data[purest]
    amounts = np.array([nnls(basis.T, row)[0] for row in data])
    options: dict[str, Any] = {"n_components": count, "init": "custom", "max_iter": _SWEEPS}
    _, basis, _ = non_negative_factorization(data, amounts, basis, tol=0, **options)
    basis = np.asarray(basis)
    return basis * data.mean() / (basis.mean(axis=1, keepdims=True) + 1e-300)
