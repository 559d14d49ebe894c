"""A catalogue's scattering, tabulated for fitting and for screening by correlation."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .._form_factors import Probe, form_factor
from ._debye import pair_sums
from ._fit import EXPANSION, TABLE_STEP, TYPICAL, U, curves
from ._screen import multiply
from ._transform import Q_LIMIT, Q
from .structures._cluster import Cluster

EXPANSIONS = np.linspace(-0.024, 0.024, 9)
COUNTING_Q = 6.0
"""Å⁻¹, amid the signal, where a fitted scale is turned into a number of clusters."""

_ROWS = int(1.04 * Q_LIMIT / TABLE_STEP) + 4
_UNWEIGHTED = np.ones(len(Q), np.float32)


class ClusterLibrary:
    """The tables of some clusters, for data that reach `reach` Å.

    A template is a cluster at rest, at one of `EXPANSIONS`, on every second point of `Q`. The
    vectors that templates are compared with begin at the `first` of those points.
    """

    def __init__(
        self, clusters: Sequence[Cluster], modes: np.ndarray, probe: Probe, reach: float
    ) -> None:
        self.clusters, self.modes = clusters, modes
        self.tables = np.empty((len(clusters), _ROWS, 5), np.float32)
        self.metal_per_scale = np.empty(len(clusters))
        for n, cluster in enumerate(clusters):
            self.tables[n], self.metal_per_scale[n] = _table(cluster, probe, reach)
        contrast = (form_factor("W", Q, probe) / form_factor("O", Q, probe)) ** 2
        self.dilution = contrast / contrast[0] - 1
        """On `Q`: how F(Q) changes shape when light atoms are added to the composition."""
        templates = np.empty((len(Q[::2]), len(EXPANSIONS), len(clusters)), np.float32)
        ids, at_rest = np.arange(len(clusters)), np.tile(TYPICAL, (len(clusters), 1))
        at_rest[:, U] = 0
        for e, expansion in enumerate(EXPANSIONS):
            at_rest[:, EXPANSION] = expansion
            templates[:, e] = self.curves(ids, at_rest)[:, ::2].T
        self._templates = templates.reshape(len(templates), len(EXPANSIONS) * len(clusters))
        self._unexpanded = templates[:, len(EXPANSIONS) // 2].copy()

    def curves(self, ids: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """F(Q) on `Q` of each of these clusters, with its row of parameters."""
        return curves(self.tables, self.modes, ids, parameters, Q, self.dilution, _UNWEIGHTED)

    def overlaps(self, vectors: np.ndarray, first: int) -> np.ndarray:
        """Each vector's dot product with each template, by vector, expansion and cluster."""
        products = multiply(vectors.astype(np.float32), self._templates[first:], False)
        return products.reshape(len(vectors), len(EXPANSIONS), -1)

    def powers(self, envelope: np.ndarray, blind: np.ndarray, first: int) -> np.ndarray:
        """Each template's squared length under an envelope, by expansion and cluster."""
        return _powers(self._templates[first:], envelope[None], blind).reshape(len(EXPANSIONS), -1)

    def rough_powers(self, envelopes: np.ndarray, blind: np.ndarray, first: int) -> np.ndarray:
        """The same without regard to expansion, by envelope and cluster."""
        return _powers(self._unexpanded[first:], envelopes, blind)


@lru_cache(maxsize=1024)
def _table(cluster: Cluster, probe: Probe, reach: float) -> tuple[np.ndarray, float]:
    """The parts of a cluster's F(Q), and its metal atoms for a unit of scale."""
    sums, mean_squared = pair_sums(cluster, TABLE_STEP, _ROWS, probe, reach)
    norm = len(cluster.elements) * mean_squared
    metal = cluster.metal_atoms / norm[round(COUNTING_Q / TABLE_STEP)]
    return (sums / norm).T.astype(np.float32), metal


def _powers(templates: np.ndarray, envelopes: np.ndarray, blind: np.ndarray) -> np.ndarray:
    """Squared lengths, less what lies along the `blind` rows."""
    whole = multiply(np.square(envelopes), templates, True)
    rows = (envelopes[:, None] * blind).reshape(-1, blind.shape[1])
    hidden = np.square(multiply(rows, templates, False)).reshape(len(envelopes), len(blind), -1)
    return np.maximum(whole - hidden.sum(axis=1), 1e-4 * whole) + 1e-30
