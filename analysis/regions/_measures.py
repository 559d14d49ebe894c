"""The nine dissimilarity measures of Iwasaki, Kusne and Takeuchi (2017)."""

from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from .._errors import InputError
from ._grids import fill_gaps, interpolate
from ._settings import Measure

MAX_MATRIX = 20_000
WIDE = 1.5
"""Past this ratio of the axis's ends, one window in x no longer suits every peak."""


def dissimilarity_matrix(
    intensities: ArrayLike,
    measure: Measure = "cosine",
    *,
    x: ArrayLike | None = None,
    window: float | None = None,
) -> np.ndarray:
    """Compare every pattern (a row of `intensities`) with every other.

    `x` is their axis, by default the column's number. `window` is how far NC-DTW lets a peak
    move, in the unit of `x`. Without it the window is estimated from the patterns, and over a
    wide range it grows in proportion to x. NaN readings are bridged. An uneven axis is made even.
    """
    if measure not in get_args(Measure):
        raise InputError(f"{measure!r} is no measure; choose from {', '.join(get_args(Measure))}")
    if window is not None and (measure != "nc-dtw" or not 0 <= window < np.inf):
        raise InputError("a window is for nc-dtw alone, and must be zero or more")
    x, rows = _even(x, np.asarray(intensities, float))
    step = x[1] - x[0]
    if measure != "nc-dtw":
        return compare(rows, None, measure) * (step if measure == "emd" else 1)
    if window is None:
        window, centre = estimate_window(x, rows)
        if x[0] > 0 and x[-1] / x[0] > WIDE:
            log_x = np.geomspace(max(x[0], x[-1] / 40), x[-1], len(x))
            rows, step = interpolate(x, rows, log_x), centre * np.log(log_x[1] / log_x[0])
    return compare(rows, None, measure, int(min(window / step + 1e-3, len(x))))


def estimate_window(
    x: np.ndarray, rows: np.ndarray, space: np.ndarray | None = None
) -> tuple[float, float]:
    """Return how far a typical peak moves within a region, and where it lies, both in x."""
    from ._peaks import PeakFilter
    from ._shifts import estimate_drift

    if (x > 0).sum() < 8:
        raise InputError("a window can be estimated only from 8 or more positive x; give one")
    peaks = PeakFilter(x, rows)
    drift = estimate_drift(peaks.features(peaks(rows)), peaks.strain_step, space)
    return (drift + 1) * peaks.strain_step * peaks.centre, peaks.centre


def compare(
    rows: np.ndarray, columns: np.ndarray | None, measure: Measure, reach: int = 0
) -> np.ndarray:
    """Compare `rows` with `columns`, or with each other. Lengths along the axis are in samples."""
    a = _PREPARE[measure](rows)
    b = None if columns is None else _PREPARE[measure](columns)
    if measure in ("dtw", "nc-dtw"):
        from ._warping import warped_distances

        return np.sqrt(
            warped_distances(a, b, a.shape[1] if measure == "dtw" else reach), dtype=float
        )
    if measure in ("cosine", "pearson", "spearman"):
        # Two patterns without a direction are alike, and unlike any other.
        a = np.column_stack([a, ~a.any(axis=1)])
        b = a if b is None else np.column_stack([b, ~b.any(axis=1)])
        matrix = (1 - a @ b.T).clip(0)
        if columns is None:
            np.fill_diagonal(matrix, 0)
        return matrix
    from scipy.spatial.distance import cdist, pdist, squareform

    metric = {"l2": "euclidean", "jensen-shannon": "jensenshannon"}.get(measure, "cityblock")
    matrix = squareform(pdist(a, metric)) if b is None else cdist(a, b, metric)  # pyright: ignore
    # scipy gives the divergence's root, which is NaN when rounding takes it below zero.
    return np.nan_to_num(matrix) ** 2 if measure == "jensen-shannon" else matrix


def _even(x: ArrayLike | None, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if rows.ndim != 2 or rows.shape[1] < 2 or not len(rows):
        raise InputError(
            f"intensities of shape {rows.shape} are not patterns; give one in each row"
        )
    if len(rows) > MAX_MATRIX:
        raise InputError(f"a matrix takes at most {MAX_MATRIX:,} patterns, not {len(rows):,}")
    axis = np.arange(rows.shape[1], dtype=float) if x is None else np.asarray(x, float)
    if axis.shape != rows.shape[1:] or not np.isfinite(axis).all() or not np.ptp(axis):
        raise InputError(f"x must be {rows.shape[1]} different finite numbers, one for each column")
    axis, columns = np.unique(axis, return_index=True)
    rows = fill_gaps(axis, rows[:, columns])
    even = np.linspace(axis[0], axis[-1], len(axis))
    if np.abs(axis - even).max() > 0.05 * (even[1] - even[0]):
        rows = interpolate(axis, rows, even)
    return even, rows


def _scaled(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return rows / np.where(sizes > 0, sizes, 1)[:, None]


def _direction(rows: np.ndarray) -> np.ndarray:
    return _scaled(rows, np.linalg.norm(rows, axis=1))


def _centred(rows: np.ndarray) -> np.ndarray:
    varied = np.ptp(rows, axis=1, keepdims=True) > 0
    return _direction((rows - rows.mean(axis=1, keepdims=True)) * varied)


def _ranked(rows: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    return _centred(rankdata(rows, axis=1))


def _distribution(rows: np.ndarray) -> np.ndarray:
    mass = np.where((rows > 0).any(axis=1, keepdims=True), rows.clip(0), 1.0)
    return _scaled(mass, mass.sum(axis=1))


_PREPARE = {
    "l1": np.asarray,
    "l2": np.asarray,
    "cosine": _direction,
    "pearson": _centred,
    "spearman": _ranked,
    "jensen-shannon": _distribution,
    # In one dimension the least work is the area between the cumulative distributions.
    "emd": lambda rows: _distribution(rows).cumsum(axis=1),
    "dtw": np.asarray,
    "nc-dtw": lambda rows: _scaled(rows, rows.max(axis=1)),
}
