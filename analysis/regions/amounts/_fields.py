"""Phase fields: the parts of a spread that have the same phases."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .._grids import farthest_first
from .._merging import Neighbourhood
from ._presence import neighbours_of
from ._result import UNKNOWN, Amounts

LEFT_OVER, FOREIGN = 0.35, 0.6
"""The unexplained shares from which a point has an unknown phase, and little else."""


class Fields:
    """The fields of points at `space`, or so many `regions` made of them.

    `groups` of like patterns tell apart the points that the phases hardly explain.
    """

    def __init__(
        self, amounts: Amounts, space: np.ndarray, groups: np.ndarray, regions: int | None
    ) -> None:
        self._amounts, self._neighbours = amounts, neighbours_of(space)
        # One point's stray spot is no phase.
        left = np.minimum(amounts.unexplained, amounts.unexplained[self._neighbours].max(axis=1))
        self._unknown = left > LEFT_OVER
        self.present = np.column_stack([amounts.fractions > 0, self._unknown])
        """Points × phases, and a last column for an unknown one."""
        keys = np.column_stack([self.present, (groups + 1) * (left > FOREIGN)])
        self.labels = np.unique(keys, axis=0, return_inverse=True)[1]
        """Each point's region, from 0."""
        if regions and regions != self.labels.max() + 1:
            self.labels = self._regroup(keys, space, min(regions, len(space)))

    def confidence(self) -> np.ndarray:
        """Return less for a point at a border, or with peaks unexplained."""
        alike = (self.labels[self._neighbours] == self.labels[:, None]).mean(axis=1)
        return (0.6 + 0.4 * alike) * (1 - self._amounts.unexplained / 2)

    def typical(self) -> np.ndarray:
        """Return the point of each region whose amounts are nearest to its mean."""
        fractions = self._amounts.fractions
        return np.array(
            [
                rows[((fractions[rows] - fractions[rows].mean(axis=0)) ** 2).sum(axis=1).argmin()]
                for rows in self._members()
            ]
        )

    def names(self) -> list[str]:
        """Name the phases that most of each region has, the most abundant first."""
        names = []
        for rows in self._members():
            common = self.present[rows].mean(axis=0) >= 0.5
            order = np.argsort(-self._amounts.fractions[rows].mean(axis=0), kind="stable")
            phases = [self._amounts.names[k] for k in order if common[k]]
            names.append(" + ".join(phases + [UNKNOWN] * int(common[-1])) or "no peaks")
        return names

    def _members(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.labels == label) for label in range(self.labels.max() + 1)]

    def _regroup(self, keys: np.ndarray, space: np.ndarray, regions: int) -> np.ndarray:
        """Join the smallest fields to their like, or divide fields where their amounts differ."""
        fractions, count = self._amounts.fractions, self.labels.max() + 1
        if regions < count:
            members = self._members()
            fractions, space = (
                np.array([a[b].mean(axis=0) for b in members]) for a in (fractions, space)
            )
            keys = keys[[rows[0] for rows in members]]
            units, weights = self.labels, np.bincount(self.labels)
        else:
            places = np.column_stack([keys, fractions, space / 10])
            marks = farthest_first(places, 1200)
            units = np.asarray(KDTree(places[marks]).query(places)[1])
            keys, fractions, space = keys[marks], fractions[marks], space[marks]
            weights = None
        matrix = cdist(keys, keys, "hamming") * keys.shape[1]
        matrix += (0.5 if regions < count else 0.01) * cdist(fractions, fractions, "sqeuclidean")
        labels = Neighbourhood(matrix, space, weights).cut(regions)[units]
        return np.unique(labels, return_inverse=True)[1]
