"""Group measured points into regions, by their patterns and by who their neighbours are."""

from functools import cached_property

import numba
import numpy as np
from scipy.spatial import KDTree

NEIGHBOURS = 6
SHARP, GRADUAL = (0.8, 0.15), (0.55, 0.25)
"""The powers, in the cost of a merge, of the groups' size and of the contrast along their border.
Ward's criterion has 1 and 0, and would rather halve a large gradient than keep a small region."""
ISLAND_PENALTY = 2.0
DISTINCT_COST = 0.02
LEAST_SCATTER = 0.04
LEAST_APART = 0.08
"""Regions whose mean patterns are closer than this differ only by a shift, or by texture."""
ABRUPT, FAR_APART = 1.5, 0.3
"""Where peaks drift, a border needs so many times the contrast inside, or sides so far apart."""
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
        self._gradual, self._powers = gradual, GRADUAL if gradual else SHARP
        self.matrix = np.asarray(matrix, float)
        self.weights = np.full(count, 1 / count) if weights is None else weights / weights.sum()
        nearest = KDTree(space).query(space, range(1, min(NEIGHBOURS + 1, count) + 1))[1]
        self._touching = np.zeros((count, count), np.float32)
        np.put_along_axis(self._touching, np.asarray(nearest), 1, axis=1)
        self._touching = np.maximum(self._touching, self._touching.T)
        np.fill_diagonal(self._touching, 0)

    @cached_property
    def _tree(self) -> tuple[np.ndarray, ...]:
        return _merge(self.matrix.copy(), self._touching.copy(), self.weights.copy(), self._powers)

    def group(self, regions: int | None, drifting: bool) -> np.ndarray:
        """Return each point's region, from 0, making as many as stand out if not told."""
        labels = self._cut(regions or self._count(drifting))
        # In a gradient, moving points to the nearest mean drags a border away from its place.
        return labels if self._gradual else self._refine(labels)

    def _count(self, drifting: bool) -> int:
        _, costs, apart, abrupt = self._tree
        scatter = max(self.weights @ self.matrix @ self.weights, LEAST_SCATTER)
        least = DISTINCT_COST * np.sqrt(scatter)
        if self._gradual:  # Sizes are fractions, so their lower power raises every cost.
            distinct = costs > 2 * least
        else:
            drift = drifting & (abrupt < ABRUPT) & (apart < FAR_APART)
            distinct = (costs > least) & (apart > LEAST_APART) & ~drift
        return min(MAX_REGIONS, 1 + int(distinct.sum()))

    def _cut(self, regions: int) -> np.ndarray:
        labels = np.arange(len(self.matrix))
        for kept, joined in self._tree[0][: max(0, len(labels) - regions)][::-1]:
            labels[joined] = labels[kept]
        return np.unique(labels, return_inverse=True)[1]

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
        for labels in map(self._cut, range(2, min(12, len(points)))):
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


@numba.njit(cache=True, nogil=True)
def _merge(
    mean: np.ndarray, border: np.ndarray, weight: np.ndarray, powers: tuple[float, float]
) -> tuple[np.ndarray, ...]:
    """Join the cheapest two groups until one is left. Return the pairs, costs and gaps.

    `mean` holds the mean dissimilarity of two groups' points, and `border` counts their
    neighbouring pairs. All three arrays are used up.
    """
    count = len(mean)
    contrast = mean * border
    pairs = np.empty((count - 1, 2), np.int64)
    paid, gaps, abrupt = np.zeros((3, count - 1))

    def gap(i: int, j: int) -> float:
        return max(mean[i, j] - (mean[i, i] + mean[j, j]) / 2, 1e-6)

    def price(i: int, j: int) -> float:
        apart = gap(i, j)
        step = contrast[i, j] / border[i, j] if border[i, j] else mean[i, j]
        size = weight[i] * weight[j] / (weight[i] + weight[j])
        cost = size ** powers[0] * apart * (max(step, 1e-6) / apart) ** powers[1]
        return cost if border[i, j] else cost * ISLAND_PENALTY

    costs = np.full((count, count), np.inf)
    for i in range(count):
        for j in range(i):
            costs[i, j] = costs[j, i] = price(i, j)
    best = np.array([costs[i].argmin() for i in range(count)])
    least = np.array([costs[i, best[i]] for i in range(count)])
    for step in range(count - 1):
        i = least.argmin()
        j = best[i]
        pairs[step, 0], pairs[step, 1], gaps[step] = i, j, gap(i, j)
        # The penalty orders the merges; it makes two islands no more distinct.
        paid[step] = least[i] if border[i, j] else least[i] / ISLAND_PENALTY
        inner, links = contrast[i, i] + contrast[j, j], border[i, i] + border[j, j]
        measurable = border[i, j] > 0 and inner > 0
        abrupt[step] = contrast[i, j] * links / (border[i, j] * inner) if measurable else np.inf
        contrast[i, i], border[i, i] = inner + contrast[i, j], links + border[i, j]
        a = weight[i] / (weight[i] + weight[j])
        mean[i, i] = a * a * mean[i, i] + (1 - a) ** 2 * mean[j, j] + 2 * a * (1 - a) * mean[i, j]
        weight[i], weight[j], least[j] = weight[i] + weight[j], 0, np.inf
        costs[i, j] = np.inf
        for k in range(count):
            if k == i or not weight[k]:
                continue
            mean[i, k] = mean[k, i] = a * mean[i, k] + (1 - a) * mean[j, k]
            contrast[i, k] = contrast[k, i] = contrast[i, k] + contrast[j, k]
            border[i, k] = border[k, i] = border[i, k] + border[j, k]
            costs[i, k] = costs[k, i] = price(i, k)
            costs[k, j] = np.inf
            if costs[k, i] < least[k]:
                best[k] = i
            elif best[k] in (i, j):
                best[k] = costs[k].argmin()
            least[k] = costs[k, best[k]]
        best[i] = costs[i].argmin()
        least[i] = costs[i, best[i]]
    return pairs, paid, gaps, abrupt
