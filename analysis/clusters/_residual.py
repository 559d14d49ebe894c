"""What a fit leaves, and how much of it noise and the cluster's surroundings account for."""

from functools import cached_property

import numpy as np

from ._search import Fit, Search

_CLOSE = 0.05


class Residual:
    """The residual of one fit. Its measures are shares of the signal's weighted power."""

    def __init__(self, search: Search, fit: Fit) -> None:
        self.spectrum, self.fit = search.spectrum, fit
        self._parts = search.curves(fit.ids, fit.parameters)
        outer = self.spectrum.band.outer @ (self.spectrum.y - self._parts.sum(axis=0))
        # Either estimate is too high if there is structure where it looks.
        noise = min(self.spectrum.noise, outer @ outer / len(outer) * self.spectrum.points)
        self._signal = max(self.spectrum.power - noise, 1e-6 * self.spectrum.power, 1e-30)
        self.noise, self.left = noise / self._signal, fit.square / self._signal

    @property
    def misfit(self) -> float:
        """What is left that is not noise."""
        return max(self.left - self.noise, 0)

    @property
    def is_close(self) -> bool:
        """Whether the misfit is small enough for a mixture, which has much freedom, to count."""
        return self.misfit < _CLOSE

    @cached_property
    def left_by_surroundings(self) -> float:
        """What is left once solvent and container may join the fit."""
        band = self.spectrum.band
        rows = self._weigh(np.vstack([band.container, band.solvation]))
        return self._left_by(np.vstack([rows, self._parts]))

    @property
    def left_by_container_alone(self) -> float:
        """What is left if glass and organic matter replace the fit."""
        return self._left_by(self._weigh(self.spectrum.band.container))

    @property
    def least_share(self) -> float:
        """The smallest member's share of the signal."""
        lengths = np.linalg.norm(self._parts / self.spectrum.weights, axis=1)
        return lengths.min() / (lengths.sum() + 1e-30)

    def _weigh(self, rows: np.ndarray) -> np.ndarray:
        return self.spectrum.seen(rows * self.spectrum.weights)

    def _left_by(self, rows: np.ndarray) -> float:
        gram, overlaps = rows @ rows.T, rows @ self.spectrum.y
        gram.flat[:: len(gram) + 1] += 1e-9 * gram.trace() + 1e-30
        return (self.spectrum.power - overlaps @ np.linalg.solve(gram, overlaps)) / self._signal
