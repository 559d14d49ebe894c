"""What a fit leaves, and how much of it noise and the cluster's surroundings account for."""

from functools import cached_property

import numpy as np

from ._search import Fit, Search
from ._spectrum import Spectrum

_CLOSE = 0.05


class Residual:
    """The residual of one fit. Its measures are shares of the signal's weighted power."""

    def __init__(self, search: Search, fit: Fit) -> None:
        self.spectrum, self.fit = search.spectrum, fit
        self._parts = search.curves(fit.ids, fit.parameters)
        outer = self.spectrum.band.outer @ (self.spectrum.y - self._parts.sum(axis=0))
        # Either estimate is too high if there is structure where it looks.
        noise = min(self.spectrum.noise, outer @ outer / len(outer) * self.spectrum.points)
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
