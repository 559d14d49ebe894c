"""A catalogue's scattering, tabulated for fitting and for screening by correlation."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from ._debye import Probe, form_factor, pair_sums
from ._fit import EXPANSION, TABLE_STEP, TYPICAL, U, curves
from ._structure import Cluster
from ._transform import Q_LIMIT, Q

EXPANSIONS = np.linspace(-0.024, 0.024, 9)
COUNTING_Q = 6.0
"""Å⁻¹, amid the signal, where a fitted scale is turned into a number of clusters."""


class Library:
    """The tables of some clusters, for data that reach `reach` Å."""

    def __init__(self, clusters: Sequence[Cluster], probe: Probe, reach: float) -> None:
        count = int(1.04 * Q_LIMIT / TABLE_STEP) + 4
        self.tables = np.empty((len(clusters), count, 5), np.float32)
        self.metal_per_scale = np.empty(len(clusters))
        for n, cluster in enumerate(clusters):
            sums, mean_squared = pair_sums(cluster, TABLE_STEP, count, probe, reach)
            atoms = len(cluster.elements)
            self.tables[n] = (sums / (atoms * mean_squared)).T
            mean_there = mean_squared[round(COUNTING_Q / TABLE_STEP)]
            self.metal_per_scale[n] = cluster.metal_atoms / (atoms * mean_there)
        contrast = (form_factor("W", Q, probe) / form_factor("O", Q, probe)) ** 2
        self.dilution = contrast / contrast[0] - 1
        """On `Q`: how F(Q) changes shape when light atoms are added to the composition."""
        self._templates = np.empty((len(Q[::2]), len(EXPANSIONS), len(clusters)), np.float32)
        ids, at_rest = np.arange(len(clusters)), np.tile(TYPICAL, (len(clusters), 1))
        at_rest[:, U] = 0
        for e, expansion in enumerate(EXPANSIONS):
            at_rest[:, EXPANSION] = expansion
            self._templates[:, e] = self.curves(ids, at_rest)[:, ::2].T
        self._powers = np.square(self._templates).mean(axis=1)

    def curves(self, ids: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """F(Q) on `Q` of each of these clusters, with its row of parameters."""
        return curves(self.tables, ids, parameters, Q, self.dilution, np.ones(len(Q), np.float32))

    def overlaps(self, vectors: np.ndarray, first: int) -> np.ndarray:
        """Each vector's dot product with each cluster at rest, by vector, expansion and cluster.

        The vectors lie on every second point of `Q`, from `first` on.
        """
        flat = self._templates.reshape(len(self._templates), -1)
        products = _multiply(vectors.astype(np.float32), flat[first:])
        return products.reshape(len(vectors), len(EXPANSIONS), -1)

    def powers(self, envelopes: np.ndarray, first: int) -> np.ndarray:
        """The squared length of each cluster at rest times each envelope."""
        return _multiply(np.square(envelopes, dtype=np.float32), self._powers[first:]) + 1e-30


@njit(cache=True, nogil=True, fastmath=True)
def _multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b[: a.shape[1]], on this thread: too small a job to wake BLAS's pool for."""
    out, inner = np.zeros((len(a), b.shape[1]), np.float32), a.shape[1]
    for k in range(0, inner - 3, 4):
        for i in range(len(a)):
            a0, a1, a2, a3 = a[i, k], a[i, k + 1], a[i, k + 2], a[i, k + 3]
            for j in range(b.shape[1]):
                out[i, j] += a0 * b[k, j] + a1 * b[k + 1, j] + a2 * b[k + 2, j] + a3 * b[k + 3, j]
    for k in range(inner - inner % 4, inner):
        for i in range(len(a)):
            for j in range(b.shape[1]):
                out[i, j] += a[i, k] * b[k, j]
    return out
