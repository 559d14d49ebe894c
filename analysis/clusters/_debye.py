"""The Debye equation: the one forward model of fitting, training and simulation.

I(Q) = Σ f_i² + Σ_{i≠j} f_i f_j sin(Q r_ij) / (Q r_ij) exp(-U Q²)
"""

from functools import lru_cache

import numpy as np
from numba import njit

from .._form_factors import Probe, form_factor
from .structures._cluster import Cluster, element

HEAVY, BONDS, LIGHT, HEAVY_FAR, LIGHT_FAR = range(5)
"""The parts of a pair sum. The first three add up to it, and differ in how they vibrate.

The last two repeat HEAVY and LIGHT with weights that grow with r, for damping to be fitted.
"""
FAR_DAMPING = 0.04
"""Å⁻¹: subtracting the far parts once is a Qdamp of this size."""
TAPER = 2.0
"""Å over which pairs and data fade out at the end of the range."""

_HEAVY_Z = 19
_BOND = 2.5
_MANY_PAIRS = 3000
_BIN = 0.004  # Å, which broadens a peak by a thousandth of what vibration does


@lru_cache(maxsize=512)
def _factor_on_grid(symbol: str, step: float, count: int, probe: Probe) -> np.ndarray:
    return form_factor(symbol, step * np.arange(count), probe)


@njit(cache=True, nogil=True, fastmath=True)
def _add_sines(
    r: np.ndarray,
    counts: np.ndarray,
    step: float,
    reach: float,
    product: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
) -> None:
    """Add product(Q) Σ sin(Q r) / r, by sin((k+1)x) = 2 cos x sin kx - sin((k-1)x)."""
    fade = counts * np.sin(np.pi / 2 * np.minimum((reach - r) / TAPER, 1.0)) ** 2
    distant = 1 - np.exp(-0.5 * (FAR_DAMPING * r) ** 2)
    twice_cosine = 2 * np.cos(step * r)
    now, before = 2 * fade * np.sin(step * r) / r, np.zeros_like(r)
    for k in range(1, len(product)):
        total = distant_total = 0.0
        for i in range(len(r)):
            value = now[i]
            total += value
            distant_total += value * distant[i]
            now[i] = twice_cosine[i] * value - before[i]
            before[i] = value
        near[k] += product[k] * total
        far[k] += product[k] * distant_total


@njit(cache=True, nogil=True)
def _counted(r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distances and how often each occurs. Many are binned, each shared between two bins."""
    if len(r) < _MANY_PAIRS:
        return r, np.ones(len(r))
    counts = np.zeros(int(r.max() / _BIN) + 3)
    for distance in r:
        place = max(distance / _BIN, 1.0)
        counts[int(place)] += 1 - place % 1
        counts[int(place) + 1] += place % 1
    filled = np.flatnonzero(counts)
    return _BIN * filled, counts[filled]


@njit(cache=True, nogil=True)
def _pair_sums(
    xyz: np.ndarray,
    starts: np.ndarray,
    heavy: np.ndarray,
    factors: np.ndarray,
    step: float,
    reach: float,
) -> np.ndarray:
    sums = np.zeros((6, factors.shape[1]))
    for a in range(len(factors)):
        for b in range(a, len(factors)):
            r, n = np.empty((starts[a + 1] - starts[a]) * (starts[b + 1] - starts[b])), 0
            for i in range(starts[a], starts[a + 1]):
                for j in range(max(starts[b], i + 1), starts[b + 1]):
                    x, y, z = xyz[i, 0] - xyz[j, 0], xyz[i, 1] - xyz[j, 1], xyz[i, 2] - xyz[j, 2]
                    r[n] = max(np.sqrt(x * x + y * y + z * z), 1e-3)
                    n += r[n] < reach
            r, counts = _counted(r[:n])
            product = factors[a] * factors[b]
            part = HEAVY if heavy[a] and heavy[b] else LIGHT
            if part == LIGHT and np.any(r < _BOND):
                bond = r < _BOND
                _add_sines(r[bond], counts[bond], step, reach, product, sums[BONDS], sums[5])
                r = r[~bond]
                counts = counts[~bond]
            far = sums[HEAVY_FAR if part == HEAVY else LIGHT_FAR]
            for first in range(0, len(r), 1024):  # pieces that stay in the first cache
                piece = slice(first, first + 1024)
                _add_sines(r[piece], counts[piece], step, reach, product, sums[part], far)
    return sums[:5]


def pair_sums(
    cluster: Cluster, step: float, count: int, probe: Probe = "xray", reach: float = 1e6
) -> tuple[np.ndarray, np.ndarray]:
    """Σ f_i f_j sin(Q r) / r at rest, in its five parts, and ⟨|f|⟩², at Q = 0, step, 2 step, ….

    Pairs fade out over the last `TAPER` before `reach` Å.
    """
    symbols, kind, counts = np.unique(cluster.elements, return_inverse=True, return_counts=True)
    factors = np.array([_factor_on_grid(symbol, step, count, probe) for symbol in symbols.tolist()])
    heavy = np.array([element(symbol).atomic_number >= _HEAVY_Z for symbol in symbols.tolist()])
    xyz = np.asarray(cluster.xyz, float)[np.argsort(kind)]
    sums = _pair_sums(xyz, np.append(0, np.cumsum(counts)), heavy, factors, step, reach)
    # Magnitudes, because hydrogen can bring the mean neutron scattering length to zero.
    return sums, (counts @ np.abs(factors) / len(kind)) ** 2


def reduced_structure_function(
    cluster: Cluster, step: float, count: int, u_iso: float = 0.0, probe: Probe = "xray"
) -> np.ndarray:
    """F(Q) = Q (S(Q) - 1) at Q = 0, step, 2 step, … Å⁻¹, with `u_iso` in Å²."""
    sums, mean_squared = pair_sums(cluster, step, count, probe)
    vibration = np.exp(-u_iso * (step * np.arange(count)) ** 2)
    return sums[:HEAVY_FAR].sum(axis=0) * vibration / (len(cluster.elements) * mean_squared)


def debye_intensity(
    cluster: Cluster, q: np.ndarray, u_iso: float = 0.0, probe: Probe = "xray"
) -> np.ndarray:
    """One cluster's coherent I(Q) at any Q in Å⁻¹, with `u_iso` in Å²."""
    step = 0.1 / max(np.ptp(cluster.xyz, axis=0).max(), 10.0)
    grid = step * np.arange(int(np.nanmax(q) / step) + 3)
    pairs = pair_sums(cluster, step, len(grid), probe)[0][:HEAVY_FAR].sum(axis=0)
    symbols, counts = np.unique(cluster.elements, return_counts=True)
    alone = counts @ np.array([form_factor(symbol, q, probe) ** 2 for symbol in symbols.tolist()])
    return alone + np.interp(q, grid[1:], pairs[1:] / grid[1:]) * np.exp(-u_iso * q**2)
