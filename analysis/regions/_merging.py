"""Group measured points into regions, by their patterns and by who their neighbours are."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ._tree import Tree, grow_tree

NEIGHBOURS = 6
POWERS = (0.8, 0.15)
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
"""The confidence that a point has for having been measured at all."""
OPINIONS = 20
CHANCE = 9.0
"""Among n points chance alone raises the cost of a merge by about this share over n."""


class Neighbourhood:
    """Measured points, their dissimilarities, and the share of the spread each stands for."""

    def __init__(
        self,
        matrix: np.ndarray,
        space: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        count = len(matrix)
        self.matrix = np.asarray(matrix, float)
        self.weights = np.full(count, 1 / count) if weights is None else weights / weights.sum()
        self._chance = CHANCE * self.weights @ self.weights
        nearest = KDTree(space).query(space, min(NEIGHBOURS + 1, count))[1]
        self._touching = np.zeros((count, count), np.float32)
        np.put_along_axis(self._touching, np.reshape(nearest, (count, -1)), 1, axis=1)
        self._touching = np.maximum(self._touching, self._touching.T)
        np.fill_diagonal(self._touching, 0)

    @cached_property
    def _tree(self) -> Tree:
        return grow_tree(self.matrix, self._touching, self.weights, POWERS)

    def cut(self, regions: int) -> np.ndarray:
        """Return each point's region, from 0, as the merges alone make them."""
        return self._tree.cut(regions)

    def group(self, regions: int | None, drifting: bool) -> np.ndarray:
        """Return each point's region, from 0, making as many as stand out if not told."""
        labels = self.cut(regions) if regions else self._tree.without(self._borders(drifting))
        return self._refine(labels)

    def consensus(
        self, regions: int | None, drifting: bool, earlier: Sequence[np.ndarray] = ()
    ) -> tuple[np.ndarray, float]:
        """Group again as if other points had been taken, by giving them random weights.

        Returns the grouping that agrees best with the others, and that agreement, from 0 to 1.
        The labels that `earlier` maps gave these points have a say, lest a near tie flicker.
        """
        count = len(self.weights)
        # By column, so that a further point leaves the others' weights as they were.
        draws = np.random.default_rng(0).gamma(1.5, size=(count, OPINIONS)).T
        draws[0] = 1
        opinions = []
        for weights in draws[: max(5, 1_000_000 // count**2)] * self.weights:
            other = copy(self)
            other.weights = weights / weights.sum()
            vars(other).pop("_tree", None)
            opinions.append(other.group(regions, drifting))
        fresh = len(opinions)
        opinions += [np.unique(each, return_inverse=True)[1] for each in earlier]
        members = np.hstack([np.eye(each.max() + 1)[each] for each in opinions])
        owners = np.eye(len(opinions)).repeat([each.max() + 1 for each in opinions], axis=0)
        shared = (members.T * self.weights) @ members
        pairs = owners.T @ shared**2 @ owners
        scores = (pairs / np.sqrt(np.outer(np.diag(pairs), np.diag(pairs))))[:fresh]
        chosen = scores.mean(axis=1).argmax()
        # Each region of each opinion votes for those of the best that it overlaps.
        voters = owners[:, :fresh].any(axis=1)
        overlap = (shared / np.diag(shared)[:, None])[:, owners[:, chosen] > 0]
        voted = (members[:, voters] @ overlap[voters]).argmax(axis=1)
        if len(np.unique(voted)) <= opinions[chosen].max():
            voted = opinions[chosen]
        return voted, float(scores[chosen, :fresh].mean())

    def _borders(self, drifting: bool) -> np.ndarray:
        """Which merges join what should stay apart."""
        _, cost, apart, abrupt, fewest = self._tree
        least = DISTINCT_COST * np.sqrt(max(self.weights @ self.matrix @ self.weights, 0.04))
        least *= 1 + self._chance
        if drifting:
            clear = (apart > DRIFT_APART) & (abrupt > ABRUPT)
        else:  # Texture changes gradually, so a step need not be as large.
            clear = apart * np.sqrt(abrupt.clip(1, 2)) > LEAST_APART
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
        return soft / soft.sum(axis=1, keepdims=True)

    def confidence(self, labels: np.ndarray) -> np.ndarray:
        """Return how much each point belongs to its own region."""
        own = self.memberships(labels)[np.arange(len(labels)), labels]
        return CERTAIN + (1 - CERTAIN) * own

    def medoids(self, labels: np.ndarray) -> np.ndarray:
        """Return the most typical point of each region."""
        members = np.eye(labels.max() + 1)[labels]
        summed = self.matrix @ (members * self.weights[:, None])
        return np.where(members > 0, summed, np.inf).argmin(axis=0)

    def best_silhouette(self) -> float:
        """Return the greatest mean silhouette among maps of 2 to 11 regions."""
        scores, points = [0.0], np.arange(len(self.matrix))
        for labels in map(self._tree.cut, range(2, min(12, len(points)))):
            sizes = np.bincount(labels, self.weights)
            summed = self.matrix @ (np.eye(len(sizes))[labels] * self.weights[:, None])
            fellows = sizes[labels] - self.weights
            own = summed[points, labels] / np.maximum(fellows, 1e-12)
            summed[points, labels] = np.inf
            other = (summed / sizes).min(axis=1)
            widths = (fellows > 1e-12) * (other - own) / (np.maximum(own, other) + 1e-12)
            scores.append(float(self.weights @ widths))
        return max(scores)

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
