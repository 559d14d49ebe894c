"""What is left of the difference between two curves once harmless causes are taken out."""

from typing import NamedTuple

import numpy as np
from numba import njit

BLOCKS = 16
# Peaks may fade against their background by a factor of 3 before that alone is a change.
_CONTRAST = 1.0
# No peak is taken to have moved by more than this share of its position.
_MOST_STRAIN = 0.03
# Å²: heat damps a peak by no more than exp(-this Q²). Beyond it, one peak has replaced another.
_MOST_DAMPING = 0.03


class Difference(NamedTuple):
    """All are relative to the peaks of the two curves, so that unrelated curves differ by 1."""

    energy: np.ndarray
    """The squared residual in each of `BLOCKS` ranges of x."""
    thermal: float
    """The part that peak shifts, broadening and damping explain."""
    stretch: float
    """The mean relative shift of the peaks, toward higher x."""
    steepness: float
    """The difference that a unit strain would make."""

    @property
    def strain(self) -> float:
        """The size of the mean shift."""
        return abs(self.stretch)

    @property
    def size(self) -> float:
        """The whole residual, noise included."""
        return float(np.sqrt(self.energy.sum()))


def compare(x: np.ndarray, weight: np.ndarray, a: np.ndarray, b: np.ndarray) -> Difference:
    """Fit b - a with the derivatives of their mean by flux, background and heat. NaN is skipped.

    Flux scales the curve. The background is smooth. Heat damps the peaks smoothly with x,
    broadens them, and moves each one by itself, since phases and axes expand differently.
    """
    return Difference(*_compare(x, weight, a, b))


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(cache=True, nogil=True)
def _remove(target: np.ndarray, direction: np.ndarray, amount: float) -> None:
    for i in range(len(target)):
        target[i] -= amount * direction[i]


@njit(cache=True, nogil=True)
def _running_mean(y: np.ndarray, half: int) -> np.ndarray:
    n = len(y)
    sums, mean = np.zeros(n + 1), np.empty(n)
    for i in range(n):
        sums[i + 1] = sums[i] + y[i]
    for i in range(n):
        low, high = max(i - half, 0), min(i + half + 1, n)
        mean[i] = (sums[high] - sums[low]) / (high - low)
    return mean


@njit(cache=True, nogil=True, error_model="numpy")
def _terms(x: np.ndarray, w: np.ndarray, mean: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Weighted rows: background (0-4), contrast (5), heat (6-12) and the change (13)."""
    n = len(x)
    smooth = _running_mean(_running_mean(mean, n // 24 + 1), n // 24 + 1)
    rows = np.zeros((14, n))
    for i in range(1, n - 1):
        u = (x[i] - x[0]) / (x[-1] - x[0])
        step = (x[i + 1] - x[i - 1]) / 2
        slope = w[i] * (mean[i + 1] - mean[i - 1]) / (2 * step)
        bend = w[i] * (mean[i + 1] - 2 * mean[i] + mean[i - 1]) / step**2
        base, peaks = w[i] * smooth[i], w[i] * (mean[i] - smooth[i])
        rows[0, i], rows[1, i], rows[2, i] = w[i], w[i] * u, w[i] * u * u
        rows[3, i], rows[4, i], rows[5, i] = base, base * u, peaks
        rows[6, i], rows[7, i] = slope * x[i], slope
        rows[8, i], rows[9, i], rows[10, i] = peaks * u, peaks * u * u, peaks * u**3
        rows[11, i], rows[12, i] = bend, bend * u * u
        rows[13, i] = w[i] * change[i]
    return rows


@njit(cache=True, nogil=True, error_model="numpy")
def _shift_each_peak(residual: np.ndarray, shift: np.ndarray) -> None:
    start = 0
    for end in range(1, len(residual) + 1):
        if end == len(residual) or shift[end - 1] < 0 <= shift[end]:  # a valley
            part, along = residual[start:end], shift[start:end]
            strain = _dot(part, along) / (_dot(along, along) + 1e-300)
            _remove(part, along, min(max(strain, -_MOST_STRAIN), _MOST_STRAIN))
            start = end


@njit(cache=True, nogil=True, error_model="numpy")
def _restore_excess_damping(
    rows: np.ndarray, amounts: np.ndarray, norms: np.ndarray, most: np.ndarray
) -> None:
    """Give back to the residual what the damping terms took beyond the effect of `most`."""
    for k in range(6):
        if norms[k] > 0:
            _remove(most, rows[k], _dot(most, rows[k]) / norms[k])
    taken = _dot(amounts[8:11] ** 2, norms[8:11])
    if taken > _dot(most, most):
        excess = 1 - np.sqrt(_dot(most, most) / taken)
        for k in range(8, 11):
            _remove(rows[13], rows[k], -excess * amounts[k])


@njit(cache=True, nogil=True, error_model="numpy")
def _compare(
    x: np.ndarray, weight: np.ndarray, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, float, float, float]:
    n, energy = len(x), np.zeros(BLOCKS)
    w, mean, change = weight.copy(), np.zeros(n), np.zeros(n)
    flux_a = flux_b = 1e-300
    for i in range(n):
        if np.isfinite(a[i] + b[i]):
            flux_a, flux_b = flux_a + abs(a[i]), flux_b + abs(b[i])
    for i in range(n):
        if np.isfinite(a[i] + b[i]):
            mean[i] = (a[i] / flux_a + b[i] / flux_b) / 2
            change[i] = b[i] / flux_b - a[i] / flux_a
        else:
            mean[i] = mean[i - 1]
            w[max(i - 1, 0)] = w[i] = w[min(i + 1, n - 1)] = 0.0
    rows = _terms(x, w, mean, change)
    shift = rows[6].copy()
    residual = rows[13]
    damping = _MOST_DAMPING * rows[5] * x**2
    amounts, norms = np.zeros(13), np.zeros(13)
    unheated = 0.0
    for k in range(13):  # modified Gram-Schmidt, which drops a term that adds nothing
        if k == 6:
            unheated = _dot(residual, residual)
        whole = _dot(rows[k], rows[k])
        for j in range(k):
            if norms[j] > 0:
                _remove(rows[k], rows[j], _dot(rows[k], rows[j]) / norms[j])
        left = _dot(rows[k], rows[k])
        if left > 1e-12 * whole:
            norms[k], amounts[k] = left, _dot(residual, rows[k]) / left
            _remove(residual, rows[k], amounts[k])
    if norms[5] == 0:
        return energy, 0.0, 0.0, 0.0
    _restore_excess_damping(rows, amounts, norms, damping)
    _shift_each_peak(residual, shift)
    signal = 4 * norms[5]
    thermal = np.sqrt(max(unheated - _dot(residual, residual), 0.0) / signal)
    if abs(amounts[5]) > _CONTRAST:
        _remove(residual, rows[5], -amounts[5])
    for i in range(n):
        energy[i * BLOCKS // n] += residual[i] ** 2 / signal
    return energy, thermal, -amounts[6], np.sqrt(norms[6] / signal)
