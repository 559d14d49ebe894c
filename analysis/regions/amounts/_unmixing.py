"""Non-negative least squares over shifted components, for many patterns."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def solve_loads(
    gram: np.ndarray, overlaps: np.ndarray, loads: np.ndarray, lags: int, spread: int
) -> None:
    """Fill `loads`. A component has `lags` atoms, and keeps within `spread` of its main one."""
    for point in range(len(loads)):
        allowed = np.ones(len(gram), np.bool_)
        free = loads[point]
        _active_set(gram, overlaps[point], allowed, free)
        for first in range(0, len(gram), lags):
            main = first
            for atom in range(first, first + lags):
                if free[atom] > free[main]:
                    main = atom
            for atom in range(first, first + lags):
                allowed[atom] = abs(atom - main) <= spread and free[main] > 0
        _active_set(gram, overlaps[point], allowed, free)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _active_set(gram: np.ndarray, overlap: np.ndarray, allowed: np.ndarray, x: np.ndarray) -> None:
    """Lawson and Hanson's method on the normal equations."""
    count = len(x)
    x[:] = 0
    active = np.empty(count, np.int64)
    factor = np.empty((min(count, 40), min(count, 40)))
    trial = np.empty(len(factor))
    slope = np.empty(count)
    size = 0
    for _ in range(3 * len(factor)):
        for atom in range(count):
            slope[atom] = overlap[atom]
        for i in range(size):
            row, load = gram[active[i]], x[active[i]]
            for atom in range(count):
                slope[atom] -= load * row[atom]
        best, steepest = -1, 1e-4
        for atom in range(count):
            if allowed[atom] and x[atom] == 0 and slope[atom] > steepest:
                best, steepest = atom, slope[atom]
        if best < 0 or size == len(factor):
            return
        active[size] = best
        size += 1
        while size:
            for i in range(size):  # Cholesky's factor, and the forward substitution
                for j in range(i + 1):
                    value = gram[active[i], active[j]]
                    for k in range(j):
                        value -= factor[i, k] * factor[j, k]
                    factor[i, j] = np.sqrt(max(value, 1e-10)) if i == j else value / factor[j, j]
                value = overlap[active[i]]
                for k in range(i):
                    value -= factor[i, k] * trial[k]
                trial[i] = value / factor[i, i]
            for i in range(size - 1, -1, -1):
                for k in range(i + 1, size):
                    trial[i] -= factor[k, i] * trial[k]
                trial[i] /= factor[i, i]
            reach = 1.0
            for i in range(size):
                if trial[i] < 0:
                    reach = min(reach, x[active[i]] / (x[active[i]] - trial[i]))
            kept = 0
            for i in range(size):
                atom = active[i]
                x[atom] += reach * (trial[i] - x[atom])
                if x[atom] > 1e-12:
                    active[kept] = atom
                    kept += 1
                else:
                    x[atom] = 0
            size = kept
            if reach == 1:
                break
