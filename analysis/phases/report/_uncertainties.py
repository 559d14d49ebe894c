"""Weights, cells and sizes, each with its standard uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..model import _kernels as k
from ..model._fit import Fit
from ._sizes import Broadening

_STRAINS = slice(k.EXPANSION, k.TEXTURE)
_STEP = 1e-3  # for derivatives
_WIDTH_LINES = 8
_USUAL_SCATTER = 0.3  # the median, on frames simulated with pymatgen and pyFAI
# What is asked of the covariance, for each phase: the log mass, six strains and two log widths.
_MASS, _CELL, _WIDTHS, _EACH = 0, slice(1, 7), slice(7, 9), 9


@dataclass(frozen=True, eq=False)
class PhaseMeasurement:
    """One phase's numbers."""

    cell: np.ndarray
    cell_sigma: np.ndarray
    size: float | None
    size_sigma: float | None
    microstrain: float | None


class Uncertainties:
    """The covariance of one fit.

    `ruler` is the place of a standard whose cell is known, so that its apparent strain is the
    sample's drift, and is taken off every cell.
    """

    def __init__(self, fit: Fit, ruler: int | None) -> None:
        self._fit = fit
        self._drift = 0.0 if ruler is None else fit.thetas[ruler, k.EXPANSION]
        count = len(fit.entries)
        slopes = np.zeros((count, _EACH, count, k.PARAMETERS))
        self._ends = np.zeros((count, 2))
        for place, entry in enumerate(fit.entries):
            own = slopes[place, :, place]
            own[_MASS, k.AMOUNT] = 1 / fit.thetas[place, k.AMOUNT]
            own[_CELL, _STRAINS] = np.eye(6)
            strongest = entry.peaks.q[:_WIDTH_LINES]
            lines = [np.argmin(strongest), np.argmax(strongest)]
            self._ends[place] = strongest[lines]
            for rows in (slice(k.INSTRUMENT_WIDTH, k.INSTRUMENT_ETA), slice(k.BROADENING, k.SHAPE)):
                own[_WIDTHS, rows] = entry.peaks.table[rows, lines].T
            if ruler is not None:
                slopes[place, _CELL.start, ruler, k.EXPANSION] -= 1
        self._log_widths = np.einsum("awpk,pk->aw", slopes[:, _WIDTHS], fit.thetas)
        flat = fit.covariance(slopes.reshape(count * _EACH, count, k.PARAMETERS))
        self._covariance = flat.reshape(count, _EACH, count, _EACH)

    def of_fractions(self, fractions: np.ndarray) -> np.ndarray:
        """A fraction moves with its own log mass, less the weighted mean of all."""
        slopes = fractions[:, None] * (np.eye(len(fractions)) - fractions)
        return np.sqrt(abs(np.sum(slopes @ self._covariance[:, _MASS, :, _MASS] * slopes, axis=1)))

    def measure(self, place: int, broadening: Broadening) -> PhaseMeasurement:
        """The cell, the size and the microstrain of one phase."""
        peaks, theta = self._fit.entries[place].peaks, self._fit.thetas[place]
        own = self._covariance[place, :, place]
        terms = 1 + len(peaks.harmonics.tensors)
        strains = theta[_STRAINS][:terms] - self._drift * (np.arange(terms) == 0)
        covariance = own[_CELL, _CELL] * _scatter_of_positions(self._fit, place, terms + 1)
        cell, cell_sigma = _propagate(peaks.strained_cell, strains, covariance)

        ends = self._ends[place]
        shape = (
            theta[k.INSTRUMENT_ETA]
            + theta[k.OWN_ETA]
            + theta[k.INSTRUMENT_ETA + 1] * (ends / 3 - 1)
        )
        (from_size, microstrain), (sigma, _) = _propagate(
            lambda rows: np.array(
                [broadening(ends, np.exp(row), shape.clip(0, 1)) for row in rows]
            ),
            self._log_widths[place],
            own[_WIDTHS, _WIDTHS],
        )
        size = broadening.size(from_size, sigma, ends[0])
        return PhaseMeasurement(
            cell=cell,
            cell_sigma=cell_sigma,
            size=size,
            size_sigma=size and size * float(sigma / from_size),
            microstrain=None if np.isnan(microstrain) else float(microstrain),
        )


def _scatter_of_positions(fit: Fit, place: int, refined: int) -> float:
    """The variance of a phase's peaks about their fitted Q, over what the weights suppose.

    The weights allow for wrong heights, which move no peak. This is Birge's ratio, with one more
    peak of the usual scatter, so that a phase of few peaks keeps an uncertainty.
    """
    q, curve = fit.data.q, fit.curves[place].astype(float)
    slope = (curve[2:] - curve[:-2]) / (q[2:] - q[:-2])
    valleys = np.flatnonzero(np.concatenate([[True], (slope[:-1] <= 0) & (slope[1:] > 0)]))
    terms = fit.weight[1:-1] * slope * [fit.residual[1:-1], slope]
    pulls, known = np.add.reduceat(terms, valleys, axis=1)
    peaks = known.sum() ** 2 / (known @ known + 1e-30)
    scatter = peaks * (pulls @ pulls) / (known.sum() + 1e-30)
    return float((scatter + _USUAL_SCATTER) / (max(peaks - refined, 0) + 1))


def _propagate(
    function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The value of a function of rows, and its standard uncertainty to first order."""
    results = function(np.vstack([values, values + _STEP * np.eye(len(values))]))
    centre, slopes = results[0], results[1:] - results[0]
    covariance = covariance[: len(values), : len(values)] / _STEP**2
    return centre, np.sqrt(abs(np.sum(slopes * (covariance @ slopes), axis=0)))
