"""The bins that an integration program filled with 0, or its dummy, for want of pixels."""

import numpy as np

_BESIDE = 6
"""Points that show the pattern's level and noise at each edge of a stretch."""
_CLIFF = 6.0
"""Times the noise by which that level must stand above zero."""


def fillers(y: np.ndarray) -> np.ndarray:
    """True for the values that programs fill with: 0, -1, -2, -10 and so on."""
    return (y <= 0) & (y == np.round(y))


def without_gaps(y: np.ndarray) -> np.ndarray:
    """Return NaN where the pattern drops to a filler from a level that noise cannot leave.

    Zeros that it comes down to gradually are real, as in few counts or a clipped difference.
    """
    filled = fillers(y)
    if not filled.any() or y.size <= 2 * _BESIDE:
        return y
    starts, stops = np.flatnonzero(np.diff(filled, prepend=False, append=False)).reshape(-1, 2).T
    padded = np.pad(y, _BESIDE, constant_values=np.nan)
    sides = padded[np.stack([starts, stops + _BESIDE])[..., None] + np.arange(_BESIDE)]
    level = sides.min(axis=-1)
    noise = np.abs(np.diff(sides)).mean(axis=-1)
    if np.array_equal(y, np.round(y), equal_nan=True):
        noise = np.maximum(noise, np.sqrt(np.maximum(level, 1)))
    # A peak's flank may hide the drop on one side, but the pattern must be up on both.
    is_gap = (np.fmin(*level) > _CLIFF * noise).any(axis=0)
    y = y.copy()
    y[np.flatnonzero(filled)[np.repeat(is_gap, stops - starts)]] = np.nan
    return y


def without_padding(y: np.ndarray, integrated: bool) -> np.ndarray:
    """Return NaN for the zeros at each end, and for every filler if `y` is known to be a mean."""
    lit = np.flatnonzero(y)
    if lit.size == 0 or (y == np.round(y)).all():
        return y  # counts of 0 are real
    y = np.where(integrated & fillers(y), np.nan, y)
    y[: lit[0]] = y[lit[-1] + 1 :] = np.nan
    return y
