"""Extend the measured points' regions over the spread, and value each next measurement."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ._grids import evenly_chosen

LENGTH = 0.7
"""Of the Matérn 3/2 kernel, in the spread's root-mean-square radius, up to `DENSE` points."""
DENSE = 150
NUGGET = 0.03
SHARPNESS = 4.0
CURIOSITY = 0.02
"""The doubt left inside a region, where an island may hide."""
SURVEY = 12
"""So many points are spread out before any border is followed."""
SHORTLIST = 400


class Field:
    """A Gaussian process over the regions' memberships, with further log `odds` for each region."""

    def __init__(
        self,
        space: np.ndarray,
        measured: np.ndarray,
        memberships: np.ndarray,
        odds: np.ndarray | None = None,
    ) -> None:
        self._space = space
        # More points resolve finer borders.
        self._length = LENGTH * min(1, DENSE / max(len(measured), 1)) ** 0.25
        cross = self._kernel(measured, slice(None))
        factor = cholesky(cross[:, measured] + NUGGET * np.eye(len(measured)), lower=True)
        factor = factor.astype(np.float32)
        self._basis = solve_triangular(factor, cross, lower=True, check_finite=False)
        self._variance = np.maximum(1 - np.einsum("ij,ij->j", self._basis, self._basis), 1e-4)
        deviation = np.sqrt(self._variance)
        loads = solve_triangular(factor, memberships.astype(np.float32), lower=True)
        nearness = self._basis.T @ loads * SHARPNESS / deviation[:, None]
        self.probabilities = softmax(nearness if odds is None else odds + nearness / 4, axis=1)
        """Points × regions."""
        self.probabilities[measured] = memberships
        self.surveying = len(measured) < SURVEY
        border = 1 - self.probabilities.max(axis=1)
        self._doubt = deviation if self.surveying else border + CURIOSITY * deviation
        self._doubt[measured] = 0

    @property
    def distance(self) -> np.ndarray:
        """For each point, from about 0 at a measurement to 1 far from any."""
        return self._variance

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        """Return the doubt that measuring each candidate would remove, as a share of the points."""
        judges = np.flatnonzero(self._doubt)
        if not len(judges):
            return np.zeros(len(candidates))
        share = len(judges) / len(self._space)
        judges = judges[evenly_chosen(len(judges), 2500)]
        explained = self._covariance(candidates, judges) ** 2 / self._variance[judges]
        explained /= self._variance[candidates, None] + NUGGET
        return explained @ self._doubt[judges] * share / len(judges)

    def promise(self) -> np.ndarray:
        """Return a quick guide to each point's gain, for making a shortlist."""
        return self._doubt * np.sqrt(self._variance)

    def confidence(self, labels: np.ndarray) -> np.ndarray:
        """Return how sure each label is: less near a border, or far from any measurement."""
        # The odds that guide the search are too bold to report.
        odds = np.where(self._doubt[:, None] > 0, np.sqrt(self.probabilities), self.probabilities)
        return odds[np.arange(len(labels)), labels] / odds.sum(axis=1) * (1 - self._variance**4 / 2)

    def expecting(self, points: Sequence[int]) -> Field:
        """Return the field as if `points` were measured, so that a batch spreads out."""
        after = copy(self)
        for point in points:
            row = after._covariance(np.array([point]), slice(None))
            row /= np.sqrt(after._variance[point] + NUGGET)
            left = np.maximum(after._variance - row[0] ** 2, 1e-4)
            after._doubt = after._doubt * left / after._variance
            after._doubt[point] = 0
            after._basis, after._variance = np.vstack([after._basis, row]), left
        return after

    def _covariance(self, rows: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        return self._kernel(rows, columns) - self._basis[:, rows].T @ self._basis[:, columns]

    def _kernel(self, rows: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        r = cdist(self._space[rows], self._space[columns]).astype(np.float32)
        r *= np.float32(np.sqrt(3) / self._length)
        return (1 + r) * np.exp(-r)
