"""What a fit leaves, and how much of it noise and the cluster's surroundings account for."""

from functools import cached_property

import numpy as np

from ._fit import COUNT, DISTORTION, EXPANSION, U_BONDS, U_LIGHT
from ._search import ClusterFit, Search
from ._spectrum import Spectrum
from .structures._cluster import Cluster

_CLOSE = 0.05

# The terms of `stretch` were weighed by logistic regression on simulations of deformed clusters,
# each with and without its own entry in the catalogue.
_STIFFNESS = np.zeros(COUNT)
_STIFFNESS[[EXPANSION, U_BONDS, U_LIGHT]] = np.array([0.009, 0.0016, 0.0021]) ** -2
_STIFFNESS[DISTORTION:] = 1
_PER_MISS = 4.3
_PER_SOLVENT = 9.5  # a shell of solvent in data that are otherwise exact is more likely a patch
_MIDDLE_Q = (3.5, 11.0)  # Å⁻¹
_MODEL_ERROR = 0.02  # of the rms signal, in exact data
_ARTEFACTS_PER_ERROR = 0.0005  # the share of artefacts that adds as much error again
_MOST_SLACK = 3.0


class Residual:
    """The residual of one fit. Its measures are shares of the signal's weighted power."""

    def __init__(self, search: Search, fit: ClusterFit) -> None:
        self.spectrum, self.fit = search.spectrum, fit
        self._library = search.library
        self._parts = search.curves(fit.ids, fit.parameters)
        outer = self.spectrum.band.outer @ (self.spectrum.y - self._parts.sum(axis=0))
        # Either estimate is too high if there is structure where it looks.
        noise = min(self.spectrum.noise, float(outer @ outer) / len(outer) * self.spectrum.points)
        self.noise_square = noise
        power = (self.spectrum.dry or self.spectrum).power
        self._signal = max(power - noise, 1e-6 * power, 1e-30)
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
        """What is left once a shell of solvent and the container may join the fit."""
        spectrum = self.spectrum
        rows = spectrum.seen(
            np.vstack([spectrum.band.container, spectrum.band.shells]) * spectrum.weights
        )
        return (
            spectrum.power - _explained(spectrum, np.vstack([rows, self._parts]))
        ) / self._signal

    @cached_property
    def stretch(self) -> float:
        """How far the models had to be bent, and what they still miss, as a sum of squared σ.

        The true cluster needs little bending and leaves only noise in the middle range of Q, where
        neither solvent nor slight deformation matters. A relative of it needs much, or leaves
        more. A measurement with artefacts of its own is allowed more of both.
        """
        spectrum = self.spectrum
        flaws = self._flaws
        middle = (spectrum.band.q > _MIDDLE_Q[0]) & (spectrum.band.q < _MIDDLE_Q[1])
        left = spectrum.y - self._parts.sum(axis=0)
        variances = spectrum.variances + flaws * _MODEL_ERROR**2 * self._signal / len(left)
        missed = _PER_MISS * np.mean(left[middle] ** 2 / variances[middle])
        solvent = _PER_SOLVENT / flaws * (spectrum.dry is not None)
        return float(self.bending.mean() + missed + solvent)

    @property
    def bending(self) -> np.ndarray:
        """Each member's part in `stretch`."""
        return self.fit.parameters**2 @ _STIFFNESS / min(self._flaws, _MOST_SLACK)

    @property
    def _flaws(self) -> float:
        return max(self.spectrum.artefacts / _ARTEFACTS_PER_ERROR - 1, 1)

    @cached_property
    def members(self) -> list[Cluster]:
        """The clusters that were fitted."""
        return [self._library.clusters[n] for n in self.fit.ids]

    @property
    def least_share(self) -> float:
        """The smallest member's share of the signal."""
        lengths = np.linalg.norm(self._parts / self.spectrum.weights, axis=1)
        return lengths.min() / (lengths.sum() + 1e-30)


def container_share(spectrum: Spectrum) -> float:
    """The share of the signal's power that glass and organic matter explain on their own."""
    rows = spectrum.seen(spectrum.band.container * spectrum.weights)
    return _explained(spectrum, rows) / max(spectrum.power - spectrum.noise, 0.5 * spectrum.power)


def _explained(spectrum: Spectrum, rows: np.ndarray) -> float:
    """The power that a linear fit of these rows takes out."""
    gram, overlaps = rows @ rows.T, rows @ spectrum.y
    gram.flat[:: len(gram) + 1] += 1e-9 * gram.trace() + 1e-30
    return float(overlaps @ np.linalg.solve(gram, overlaps))
