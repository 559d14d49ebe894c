"""Agglomerative clustering that knows which points are neighbours."""

from typing import NamedTuple

import numba
import numpy as np

ISLAND_PENALTY = 2.0
"""On the cost of joining two groups that do not touch."""


class Tree(NamedTuple):
    """Each merge of two groups, in order."""

    pairs: np.ndarray
    """A point of the heavier group, which names the new one, and a point of the lighter."""
    cost: np.ndarray
    apart: np.ndarray
    """The dissimilarity of the two groups' means."""
    abrupt: np.ndarray
    """The dissimilarity of neighbours across their border, over that of neighbours inside."""
    fewest: np.ndarray
    """The points in the smaller one."""

    def cut(self, regions: int) -> np.ndarray:
        """Return each point's region, from 0, with the last merges undone."""
        return self.without(np.arange(len(self.pairs))[::-1] < regions - 1)

    def without(self, undone: np.ndarray) -> np.ndarray:
        """Return each point's region, from 0, with the merges in a mask undone."""
        labels = np.arange(len(self.pairs) + 1)
        for kept, joined in self.pairs[~undone][::-1]:
            labels[joined] = labels[kept]
        return np.unique(labels, return_inverse=True)[1]


def grow_tree(
    matrix: np.ndarray, touching: np.ndarray, weights: np.ndarray, powers: tuple[float, float]
) -> Tree:
    """Join the cheapest two groups until one is left.

    A merge costs size^a × apart^(1 - b) × contrast^b, for `powers` a and b, where the contrast
    is the mean dissimilarity of neighbours across the border. Ward's criterion has a = 1, b = 0.
    """
    return Tree(*_merge(matrix.copy(), touching.copy(), weights.copy(), powers))


@numba.njit(cache=True, nogil=True)
def _merge(
    mean: np.ndarray, border: np.ndarray, weight: np.ndarray, powers: tuple[float, float]
) -> tuple[np.ndarray, ...]:
    """For two groups, `mean` holds their points' mean and `border` counts their neighbours."""
    count = len(mean)
    contrast = mean * border
    pairs = np.empty((count - 1, 2), np.int64)
    paid, gaps, abrupt, fewest = np.zeros((4, count - 1))
    members = np.ones(count)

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
        i = int(least.argmin())
        j = int(best[i])
        if weight[j] > weight[i]:
            i, j = j, i
        pairs[step, 0], pairs[step, 1], gaps[step] = i, j, gap(i, j)
        # The penalty orders the merges; it makes two islands no more distinct.
        paid[step] = costs[i, j] if border[i, j] else costs[i, j] / ISLAND_PENALTY
        inner, links = contrast[i, i] + contrast[j, j], border[i, i] + border[j, j]
        measurable = border[i, j] > 0 and inner > 0
        abrupt[step] = contrast[i, j] * links / (border[i, j] * inner) if measurable else np.inf
        contrast[i, i], border[i, i] = inner + contrast[i, j], links + border[i, j]
        fewest[step], members[i] = min(members[i], members[j]), members[i] + members[j]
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
    return pairs, paid, gaps, abrupt, fewest
