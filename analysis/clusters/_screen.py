"""The kernels of screening. They stay on this thread: too small a job to wake BLAS's pool for."""

import numpy as np
from numba import njit

_LEAST_NOVEL = (
    0.08  # a cluster that is almost in the group already would otherwise gain by rounding
)


@njit(cache=True, nogil=True, fastmath=True)
def multiply(a: np.ndarray, b: np.ndarray, squared: bool) -> np.ndarray:
    """a @ b, or a @ b², over as many rows of b as a has columns."""
    out, inner = np.zeros((len(a), b.shape[1]), np.float32), a.shape[1]
    done = 0 if squared else inner - inner % 8
    # Eight rows of b at a time, in strips that stay in the first cache for every row of a.
    for strip in range(0, b.shape[1], 1024):
        start, stop = np.uint64(strip), np.uint64(min(strip + 1024, b.shape[1]))
        for k in range(0, done, 8):
            for i in range(len(a)):
                a0, a1, a2, a3 = a[i, k], a[i, k + 1], a[i, k + 2], a[i, k + 3]
                a4, a5, a6, a7 = a[i, k + 4], a[i, k + 5], a[i, k + 6], a[i, k + 7]
                for j in range(start, stop):
                    out[i, j] += (
                        a0 * b[k, j] + a1 * b[k + 1, j] + a2 * b[k + 2, j] + a3 * b[k + 3, j]
                    ) + (a4 * b[k + 4, j] + a5 * b[k + 5, j] + a6 * b[k + 6, j] + a7 * b[k + 7, j])
        for k in range(done, inner):
            for i in range(len(a)):
                factor = a[i, k]
                for j in range(start, stop):
                    out[i, j] += factor * (b[k, j] * b[k, j] if squared else b[k, j])
    return out


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def gains_of_adding(
    overlaps: np.ndarray, powers: np.ndarray, shared: np.ndarray, amounts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What adding each cluster takes off each group's residual, and at which expansion.

    `overlaps` (with the data) and `powers` are by expansion and cluster. `shared` holds the
    overlaps with each group's orthonormal basis, of which the data hold `amounts`.
    """
    (groups, size), clusters = amounts.shape, powers.shape[1]
    gains = np.zeros((groups, clusters), np.float32)
    expansions = np.zeros((groups, clusters), np.int32)
    left, novel = np.empty(clusters, np.float32), np.empty(clusters, np.float32)
    for g in range(groups):
        for e in range(len(overlaps)):
            for c in range(clusters):
                left[c], novel[c] = overlaps[e, c], powers[e, c]
            for n in range(size):
                amount, row = amounts[g, n], shared[g * size + n, e]
                for c in range(clusters):
                    left[c] -= amount * row[c]
                    novel[c] -= row[c] * row[c]
            for c in range(clusters):
                gain = (
                    left[c] * abs(left[c]) / max(novel[c], np.float32(_LEAST_NOVEL) * powers[e, c])
                )
                expansions[g, c] = e if gain > gains[g, c] else expansions[g, c]
                gains[g, c] = max(gain, gains[g, c])
    return gains, expansions
