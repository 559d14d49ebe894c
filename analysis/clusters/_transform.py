"""Sine transforms between any r grid and one fixed Q grid, by way of a fast Fourier transform."""

import numpy as np
from numba import njit

REACH = 22.0
"""Å, the longest distance that is fitted."""
Q_STEP = np.pi / (2 * REACH)
"""Å⁻¹. Every second point is independent of the others, within `REACH`."""
Q_LIMIT = 30.0
Q = Q_STEP * np.arange(int(Q_LIMIT / Q_STEP) + 1)

_SIZE = 2048
_R_STEP = 2 * np.pi / (Q_STEP * _SIZE)
_DENOMINATORS = np.array([-120.0, 24.0, -12.0, 12.0, -24.0, 120.0])


@njit(cache=True, nogil=True, fastmath=True)
def stencils(r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each r, six-point Lagrange weights on the regular grid, and the first point's index."""
    first, weights = np.empty(len(r), np.int64), np.empty((len(r), 6), np.float32)
    for i in range(len(r)):
        first[i] = int(r[i] / _R_STEP) - 2
        t = r[i] / _R_STEP - first[i]
        for j in range(6):
            product = 1.0
            for k in range(6):
                product *= 1.0 if k == j else t - k
            weights[i, j] = product / _DENOMINATORS[j]
    return first, weights


@njit(cache=True, nogil=True, fastmath=True)
def _spread(
    g: np.ndarray, windows: np.ndarray, first: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    regular = np.zeros((len(windows), _SIZE))
    for row in range(len(windows)):
        for i in range(len(first)):
            value = g[i] * windows[row, i]
            if value != 0:
                for j in range(6):
                    regular[row, (first[i] + j) & (_SIZE - 1)] += value * weights[i, j]
    return regular


@njit(cache=True, nogil=True, fastmath=True)
def _gather(regular: np.ndarray, first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    g = np.empty((len(regular), len(first)))
    for row in range(len(regular)):
        for i in range(len(first)):
            start, total = np.uint64(first[i]), np.float32(0)
            for j in range(6):
                total += regular[row, start + np.uint64(j)] * weights[i, j]
            g[row, i] = total
    return g


def to_q(g: np.ndarray, windows: np.ndarray, first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ window(r) g(r) sin(Q r) on `Q`, a row for each window. r runs from 0 to 2 `REACH`."""
    return -np.fft.rfft(_spread(g, windows, first, weights))[:, : len(Q)].imag


def to_r(f: np.ndarray, first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2/π) ∫ f(Q) sin(Q r) dQ for each row of f on `Q`. r is at least 0.1 Å."""
    padded = np.zeros((len(f), _SIZE // 2 + 1), np.complex64)
    padded.imag[:, : len(Q)] = f * (-_SIZE * Q_STEP / np.pi)
    return _gather(np.fft.irfft(padded), first, weights)
