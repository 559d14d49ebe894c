"""Group measured points into regions, by their patterns and by who their neighbours are."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ._tree import Tree, grow_tree

NEIGHBOURS = 6
SHARP, GRADUAL = (0.8, 0.15), (0.55, 0.25)
"""The tree's powers. Ward's would rather halve a large gradient than keep a small region."""
DISTINCT_COST = 0.02
"""What a merge must cost to be a border, over the root of the spread's scatter."""
LEAST_APART, DRIFT_APART, FAR_APART = 0.11, 0.13, 0.3
"""How far texture, a drift within the window and any drift can set two groups' means apart."""
ABRUPT = 1.5
"""Where peaks drift, a border must show so many times the contrast that is inside regions."""
FEWEST = 4
"""So many unusual points are a rare phase, and fewer may be stray spots."""
MAX_REGIONS = 24
SOFTNESS = 4.0
"""In units of the scatter. Soft memberships place a border between two measured points."""
CERTAIN = 0.2


class Neighbourhood:
    """Measured points, their dissimilarities, and the share of the spread each stands for."""

    def __init__(
        self,
        matrix: np.ndarray,
        space: np.ndarray,
        weights: np.ndarray | None = None,
        gradual: bool = False,
    ) -> None:
        count = len(matrix)
        self._gradual = gradual
        self.matrix = np.asarray(matrix, float)
        self.weights = np.full(count, 1 / count) if weights is None else weights / weights.sum()
        nearest = KDTree(space).query(space, min(NEIGHBOURS + 1, count))[1]
        self._touching = np.zeros((count, count), np.float32)
        np.put_along_axis(self._touching, np.reshape(nearest, (count, -1)), 1, axis=1)
        self._touching = np.maximum(self._touching, self._touching.T)
        np.fill_diagonal(self._touching, 0)

    @cached_property
    def _tree(self) -> Tree:
        powers = GRADUAL if self._gradual else SHARP
        return grow_tree(self.matrix, self._touching, self.weights, powers)

    def group(self, regions: int | None, drifting: bool) -> np.ndarray:
        """Return each point's region, from 0, making as many as stand out if not told."""
        labels = self._tree.cut(regions) if regions else self._tree.without(self._borders(drifting))
        # In a gradient, moving points to the nearest mean drags a border away from its place.
        return labels if self._gradual else self._refine(labels)

    def _borders(self, drifting: bool) -> np.ndarray:
        """Which merges join what should stay apart."""
        _, cost, apart, abrupt, fewest = self._tree
        least = DISTINCT_COST * np.sqrt(max(self.weights @ self.matrix @ self.weights, 0.04))
        if self._gradual:  # Sizes are fractions, so their lower power raises every cost.
            borders = cost > 2 * least
        else:
            clear = (apart > DRIFT_APART) & (abrupt > ABRUPT) if drifting else apart > LEAST_APART
            far = apart > FAR_APART
            borders = ((cost > least) & (clear | far)) | (far & (fewest >= FEWEST))
        borders[np.flatnonzero(borders)[: 1 - MAX_REGIONS]] = False
        return borders

    def _refine(self, labels: np.ndarray) -> np.ndarray:
        """Move each point to the region that suits it best, as long as none is emptied."""
        for _ in range(8):
            moved = self._misfits(labels).argmin(axis=1)
            if np.array_equal(moved, labels) or len(np.unique(moved)) <= labels.max():
                break
            labels = moved
        return labels

    def memberships(self, labels: np.ndarray) -> np.ndarray:
        """Return points × regions: how much each point belongs to each."""
        misfits = self._misfits(labels)
        soft = np.exp((misfits.min(axis=1, keepdims=True) - misfits) / SOFTNESS)
        soft /= soft.sum(axis=1, keepdims=True)
        return (1 - CERTAIN) * soft + CERTAIN * np.eye(labels.max() + 1)[labels]

    def confidence(self, labels: np.ndarray) -> np.ndarray:
        """Return how much each point belongs to its own region."""
        return self.memberships(labels)[np.arange(len(labels)), labels]

    def medoids(self, labels: np.ndarray) -> np.ndarray:
        """Return the most typical point of each region."""
        members = np.eye(labels.max() + 1)[labels]
        summed = self.matrix @ (members * self.weights[:, None])
        return np.where(members > 0, summed, np.inf).argmin(axis=0)

    def best_silhouette(self) -> float:
        """Return the greatest mean silhouette among maps of 2 to 11 regions."""
        scores, points = [0.0], np.arange(len(self.matrix))
        for labels in map(self._tree.cut, range(2, min(12, len(points)))):
            sizes = np.bincount(labels)
            summed = self.matrix @ np.eye(len(sizes))[labels]
            own = summed[points, labels] / np.maximum(sizes[labels] - 1, 1)
            summed[points, labels] = np.inf
            other = (summed / sizes).min(axis=1)
            scores.append(
                np.mean((sizes[labels] > 1) * (other - own) / (np.maximum(own, other) + 1e-12))
            )
        return float(max(scores))

    def _misfits(self, labels: np.ndarray) -> np.ndarray:
        """Distances to each region's mean, in units of the scatter, less the neighbours' vote."""
        members = np.eye(labels.max() + 1)[labels]
        shares = members * self.weights[:, None]
        shares /= shares.sum(axis=0)
        means = self.matrix @ shares
        distances = means - (shares * means).sum(axis=0) / 2
        scatter = max(self.weights @ (distances * members).sum(axis=1), 1e-4)
        votes = self._touching @ members.astype(np.float32)
        return distances / scatter - votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)
