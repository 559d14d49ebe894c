"""Whether a series has changed enough since its last search to need another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model import _kernels as k
from ..model._catalogue import Phase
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
        return bool(worse or moved.any() or self.has_new_peak(fit))

    def bent(self, fit: Fit) -> set[Phase]:
        """The main phases whose peaks have changed in width or in height, as if over another's."""
        change = fit.thetas - self.fit.thetas
        change[:, k.BROADENING] += change[:, k.INSTRUMENT_WIDTH]
        return {
            entry.phase
            for entry, curve, own in zip(fit.entries, fit.curves, change, strict=True)
            for rows in (_WIDTHS, _AREAS)
            if curve.max() > 2 * _MINOR
            and np.sqrt(np.mean((own[rows] @ entry.table[rows, :8]) ** 2)) > T.drift
        }

    def has_new_peak(self, fit: Fit, least: float = 0) -> bool:
        """Whether a leftover peak taller than `least` has come, or grown."""
        (q, heights), (old_q, old_heights) = _leftovers(fit, _CLEAR), self.leftovers
        same = abs(q[:, None] - old_q) < fit.data.width + 0.003 * q[:, None]
        before = np.max(same * old_heights, axis=1, initial=0)
        return bool(np.any(heights > np.maximum(T.growth * before, least)))


def _leftovers(fit: Fit, sigmas: float) -> np.ndarray:
    found = [np.zeros((2, 0))]
    for each in observed_peaks(fit, fewest=1):
        q, heights = each.peaks[0], np.exp(each.peaks[2])
        clear = heights > sigmas * np.interp(q, each.curve[0], each.curve[2])
        found.append(np.array([q[clear], heights[clear]]))
    return np.concatenate(found, axis=1)
