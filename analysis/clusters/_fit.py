"""Least-squares fits of clusters to a weighted F(Q).

A cluster's model, with its tabulated pair sums read at Q (1 + expansion), is

    scale (1 + dilution h(Q)) exp(-u Q²) [heavy + exp(-u_bonds Q²) bonds + exp(-u_light Q²) light]

less (damping + flexibility (Q/10)²) times the far parts. `dilution` allows for a G(r) that was
normalised by another composition than the cluster's own, such as the whole solution's. The last
four parameters are the amounts of the cluster's distortion modes.
"""

import numpy as np
from numba import njit

from ._transform import Q_STEP

SCALE, EXPANSION, U, U_BONDS, U_LIGHT, DILUTION, DAMPING, FLEXIBILITY, DISTORTION = range(9)
COUNT = 12
TABLE_STEP = 0.03
"""Å⁻¹."""

TYPICAL = np.array([1.0, 0.0, 0.006, 0.0, 0.0, 0.0, 0.4, 0.0, 0, 0, 0, 0])
_SPREAD = np.array([1e30, 0.012, 0.02, 0.003, 0.004, 0.15, 0.4, 0.3, 1, 1, 1, 1])
_LOWEST = np.array([0.0, -0.035, -0.002, -0.03, -0.006, -0.2, -0.3, -0.3, -4, -4, -4, -4])
_HIGHEST = np.array([1e30, 0.035, 0.05, 0.02, 0.04, 1.5, 3.0, 2.0, 4, 4, 4, 4])
# Clusters in one solution share a temperature and an instrument.
_ALIKE = np.array([0, 0, 0.008**-2, 0, 0, 0, 0.2**-2, 0, 0, 0, 0, 0])
_HOPELESS = 16.0
_FLOOR = 1e-5  # of y·y: the tables and transforms are no more exact


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _model(
    table: np.ndarray,
    modes: np.ndarray,
    p: np.ndarray,
    q: np.ndarray,
    h: np.ndarray,
    w: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the weighted derivatives by each parameter. q is evenly spaced."""
    # Gaussians on an even grid follow from two products a point.
    q0, dq = q[0], q[1] - q[0]
    a, b, c = np.exp(-p[U] * q0**2), np.exp(-p[U_BONDS] * q0**2), np.exp(-p[U_LIGHT] * q0**2)
    rise = dq * (2 * q0 + dq)
    a1, b1, c1 = np.exp(-p[U] * rise), np.exp(-p[U_BONDS] * rise), np.exp(-p[U_LIGHT] * rise)
    rise = 2 * dq * dq
    a2, b2, c2 = np.exp(-p[U] * rise), np.exp(-p[U_BONDS] * rise), np.exp(-p[U_LIGHT] * rise)
    stretch, scale, dilution = (1 + p[EXPANSION]) / TABLE_STEP, p[SCALE], p[DILUTION]
    damping, flexibility = p[DAMPING], p[FLEXIBILITY] / 100
    for k in range(len(q)):
        x, squared = q[k] * stretch, q[k] * q[k]
        i = max(int(x), 1)
        t = x - i
        lost = damping + flexibility * squared
        bonds = light = far = total = slope = 0.0
        for j in range(4):
            # Cubic Lagrange weights, and their derivatives.
            if j == 0:
                v, d = -t * (t - 1) * (t - 2) / 6, -(3 * t * t - 6 * t + 2) / 6
            elif j == 1:
                v, d = (t + 1) * (t - 1) * (t - 2) / 2, (3 * t * t - 4 * t - 1) / 2
            elif j == 2:
                v, d = -(t + 1) * t * (t - 2) / 2, -(3 * t * t - 2 * t - 2) / 2
            else:
                v, d = (t + 1) * t * (t - 1) / 6, (3 * t * t - 1) / 6
            n = np.uint64(i - 1 + j)
            bonds_j, light_j = b * table[n, 1], c * (table[n, 2] - lost * table[n, 4])
            total_j = table[n, 0] - lost * table[n, 3] + bonds_j + light_j
            bonds += v * bonds_j
            light += v * light_j
            far += v * (table[n, 3] + c * table[n, 4])
            total += v * total_j
            slope += d * total_j
        unit = w[k] * a * (1 + dilution * h[k])
        full = scale * unit
        x *= TABLE_STEP / Q_STEP
        i = min(int(x), len(modes) - 2)
        t = min(x - i, 1.0)
        for j in range(COUNT - DISTORTION):
            mode = (1 - t) * modes[np.uint64(i), j] + t * modes[np.uint64(i + 1), j]
            out[DISTORTION + j, k] = full * mode
            total += p[DISTORTION + j] * mode
        out[SCALE, k] = unit * total
        out[EXPANSION, k] = full * slope * q[k] / TABLE_STEP
        out[U, k] = -full * total * squared
        out[U_BONDS, k] = -full * bonds * squared
        out[U_LIGHT, k] = -full * light * squared
        out[DILUTION, k] = scale * w[k] * a * h[k] * total
        out[DAMPING, k] = -full * far
        out[FLEXIBILITY, k] = -full * far * squared / 100
        a, b, c = a * a1, b * b1, c * c1
        a1, b1, c1 = a1 * a2, b1 * b2, c1 * c2


@njit(cache=True, nogil=True)
def curves(
    tables: np.ndarray,
    modes: np.ndarray,
    ids: np.ndarray,
    p: np.ndarray,
    q: np.ndarray,
    h: np.ndarray,
    w: np.ndarray,
) -> np.ndarray:
    """The weighted F(Q) of each of these clusters, with its row of parameters."""
    out, rows = np.empty((len(ids), len(q))), np.empty((COUNT, len(q)), np.float32)
    for n in range(len(ids)):
        _model(tables[ids[n]], modes[ids[n]], p[n], q, h, w, rows)
        for k in range(len(q)):
            out[n, k] = p[n, SCALE] * rows[SCALE, k]
    return out


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _dot(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    total = np.float32(0)
    for k in range(a.shape[1]):
        total += a[i, k] * b[j, k]
    return total  # pyright: ignore[reportReturnType]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve(a: np.ndarray, b: np.ndarray) -> None:
    """Solve a positive definite system, given as its lower triangle, in place."""
    n = len(b)
    for i in range(n):
        for j in range(i + 1):
            total = a[i, j]
            for k in range(j):
                total -= a[i, k] * a[j, k]
            a[i, j] = np.sqrt(max(total, 1e-30)) if i == j else total / a[j, j]
        for k in range(i):
            b[i] -= a[i, k] * b[k]
        b[i] /= a[i, i]
    for i in range(n - 1, -1, -1):
        for k in range(i + 1, n):
            b[i] -= a[k, i] * b[k]
        b[i] /= a[i, i]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _step(
    rows: np.ndarray, blind: np.ndarray, p: np.ndarray, precision: float, free: int
) -> tuple[np.ndarray, float]:
    """The Gauss-Newton step in each cluster's first `free` parameters, and the gain it promises.

    `rows` holds the derivatives and, last, the residual.
    """
    n = len(p) * free
    hidden, normal, slope = np.empty((n, len(blind))), np.empty((n, n)), np.empty(n)
    for i in range(n):
        cluster, kind = divmod(i, free)
        row = COUNT * cluster + kind
        for m in range(len(blind)):
            hidden[i, m] = _dot(rows, row, blind, m)
        for other in range(cluster + 1):
            for j in range(other * free, min(other * free + free, i + 1)):
                total = np.float64(_dot(rows, row, rows, COUNT * other + j - other * free))
                for m in range(len(blind)):
                    total -= hidden[i, m] * hidden[j, m]
                normal[i, j] = precision * total
        value, stiffness = p[cluster, kind], _SPREAD[kind] ** -2
        slope[i] = precision * _dot(rows, row, rows, len(rows) - 1)
        slope[i] -= stiffness * (value - TYPICAL[kind])
        normal[i, i] = 1.0001 * normal[i, i] + stiffness
        for other in range(len(p)):
            if other != cluster:
                slope[i] -= _ALIKE[kind] * (value - p[other, kind])
                normal[i, i] += _ALIKE[kind]
            if other < cluster:
                normal[i, other * free + kind] -= _ALIKE[kind]
        if value <= _LOWEST[kind] if slope[i] < 0 else value >= _HIGHEST[kind]:
            normal[i, i] *= 1e8  # held at its bound
    step = slope.copy()
    _solve(normal, step)
    gain = 0.0
    for i in range(n):
        gain += step[i] * slope[i]
    return step, gain


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _residual(rows: np.ndarray, y: np.ndarray, blind: np.ndarray, p: np.ndarray) -> float:
    """Write the residual in the last row, and return its sum of squares."""
    last = len(rows) - 1
    for k in range(len(y)):
        rows[last, k] = y[k]
    for cluster in range(len(p)):
        scale = np.float32(p[cluster, SCALE])
        for k in range(len(y)):
            rows[last, k] -= scale * rows[COUNT * cluster, k]
    for m in range(len(blind)):
        overlap = _dot(rows, last, blind, m)
        for k in range(len(y)):
            rows[last, k] -= overlap * blind[m, k]
    return _dot(rows, last, rows, last)


@njit(cache=True, nogil=True, error_model="numpy")
def refine(
    tables: np.ndarray,
    modes: np.ndarray,
    ids: np.ndarray,
    p: np.ndarray,
    q: np.ndarray,
    h: np.ndarray,
    w: np.ndarray,
    y: np.ndarray,
    blind: np.ndarray,
    points: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each row of `ids` as a mixture, improving its parameters `p` in place.

    Returns each one's cost, -2 log(posterior) with the noise level unknown, and sum of squares.
    A fit stops early if it cannot come within `_HOPELESS` of the best cost so far.
    """
    costs, squares = np.full(len(ids), np.inf), np.zeros(len(ids))
    members = ids.shape[1]
    rows = np.empty((COUNT * members + 1, len(q)), np.float32)
    floor, least = 0.0, np.inf
    for value in y:
        floor += _FLOOR * value * value
    for n in range(len(ids)):
        trial = p[n].copy()
        for attempt in range(14):
            penalty = 0.0
            for c in range(members):
                _model(
                    tables[ids[n, c]],
                    modes[ids[n, c]],
                    trial[c],
                    q,
                    h,
                    w,
                    rows[COUNT * c : COUNT * (c + 1)],
                )
                for kind in range(COUNT):
                    penalty += ((trial[c, kind] - TYPICAL[kind]) / _SPREAD[kind]) ** 2
                    for other in range(c):
                        penalty += _ALIKE[kind] * (trial[c, kind] - trial[other, kind]) ** 2
            square = _residual(rows, y, blind, trial) + floor
            cost = points * np.log(square) + penalty
            if not cost < costs[n]:
                for c in range(members):
                    for kind in range(COUNT):
                        trial[c, kind] = 0.7 * p[n, c, kind] + 0.3 * trial[c, kind]
                continue
            costs[n], squares[n] = cost, square
            for c in range(members):
                for kind in range(COUNT):
                    p[n, c, kind] = trial[c, kind]
            # A scale of zero asks for the scales to be found first.
            free = 1 if attempt == 0 and trial[0, SCALE] == 0 else COUNT
            step, gain = _step(rows, blind, trial, points / square, free)
            promised = cost + points * np.log(max(1 - 1.3 * gain / points, 1e-9))
            if free == COUNT and gain < (0.1 if promised < least + _HOPELESS else 0.02 * points):
                break
            for i in range(len(step)):
                c, kind = divmod(i, free)
                trial[c, kind] = min(max(trial[c, kind] + step[i], _LOWEST[kind]), _HIGHEST[kind])
        least = min(least, costs[n])
    return costs, squares
