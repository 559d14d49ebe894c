"""Whether a series has changed enough since its last search to need another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model import _kernels as k
from ..model._fit import Fit
from ._observed import observed_peaks

_NOISE = 15.0  # in χ²
_CLEAR = 4.0  # standard deviations of a leftover peak, which noise alone seldom reaches
_MINOR = 0.1  # of the weight
_WIDTHS = slice(k.BROADENING, k.OWN_ETA)
_AREAS = slice(k.TEXTURE, k.PARAMETERS)


@dataclass(frozen=True, eq=False)
class Baseline:
    """A fit as a search left it."""

    fit: Fit
    leftovers: np.ndarray
    """Rows of Q and height."""

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls(fit, _leftovers(fit, T.peak_significance))

    def continued_by(self, fit: Fit) -> bool:
        """Whether the same phases, refined on a new frame, fit it at all."""
        return fit.cost < 2.5 * self.fit.cost + 100

    def has_changed(self, fit: Fit) -> bool:
        """Whether a phase may have come or gone."""
        before, now = (each.masses / (each.masses.sum() + 1e-30) for each in (self.fit, fit))
        minor = np.minimum(before, now) < _MINOR
        moved = (abs(np.log((now + 0.005) / (before + 0.005))) > np.log(T.growth)) & minor
        worse = fit.cost > T.growth * self.fit.cost + _NOISE
        return bool(worse or moved.any() or self._has_new_peak(fit))

    def has_bent(self, fit: Fit) -> bool:
        """Whether a main phase's peaks have changed in width or in height, as if over another's."""
        change = fit.thetas - self.fit.thetas
        change[:, k.BROADENING] += change[:, k.INSTRUMENT_WIDTH]
        for entry, curve, own in zip(fit.entries, fit.curves, change, strict=True):
            for rows in (_WIDTHS, _AREAS) if curve.max() > 2 * _MINOR else ():
                effect = own[rows] @ entry.table[rows, :8]
                if np.sqrt(np.mean(effect**2)) > T.drift:
                    return True
        return False

    def _has_new_peak(self, fit: Fit) -> bool:
        (q, heights), (old_q, old_heights) = _leftovers(fit, _CLEAR), self.leftovers
        same = abs(q[:, None] - old_q) < fit.data.width + 0.003 * q[:, None]
        return bool(np.any(heights > T.growth * np.max(same * old_heights, axis=1, initial=0)))


def _leftovers(fit: Fit, sigmas: float) -> np.ndarray:
    found = [np.zeros((2, 0))]
    for _, peaks, curve in observed_peaks(fit, fewest=1):
        heights = np.exp(peaks[2])
        clear = heights > sigmas * np.interp(peaks[0], curve[0], curve[2])
        found.append(np.array([peaks[0, clear], heights[clear]]))
    return np.concatenate(found, axis=1)
