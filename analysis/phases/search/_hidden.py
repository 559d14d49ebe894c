"""Phases that lie under another's peaks, as FePO4 does under LiFePO4, or are lost in a crowd.

A refinement bends the others over them, and leaves no peak that a scan could find. What it does
leave still resembles the hidden phase's lines at their expected places.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model import _curves
from ..model import _kernels as k
from ..model._catalogue import Entry, Phase
from ..model._fit import Fit
from . import _cells
from ._expectation import Expectation

_START = 0.15  # of its host's tallest peak
_SPREADS = np.linspace(-1, 1, 5)[:, None, None]  # of a cell's expansion, in standard deviations


@dataclass(frozen=True, eq=False)
class Hidden:
    """A phase whose lines fall on what a fit leaves."""

    phase: Phase
    match: float
    """The correlation of its lines with the weighted residual."""
    height: float
    """Of its strongest line, that would account for that residual."""
    strain: np.ndarray

    def tried(self, fit: Fit, entry: Entry) -> Fit:
        """The fit with this phase added, shaped like its host, and all refined together."""
        host = int(np.argmax([np.interp(entry.peaks.q[0], fit.data.q, c) for c in fit.curves]))
        theta = np.concatenate([fit.shared, entry.priors[k.SHARED :, 0]])
        theta[k.BROADENING] = fit.thetas[host, k.BROADENING]
        theta[k.AMOUNT] = _START * fit.thetas[host, k.AMOUNT]
        theta[k.EXPANSION : k.EXPANSION + len(entry.basis)] = entry.basis @ self.strain
        return fit.with_phase(entry, theta, 2).refined(10)


def hidden_phases(fit: Fit, numbers: Collection[int], expected: Expectation) -> list[Hidden]:
    """Those of some library indices that may be hidden in a fit, the likeliest first."""
    # A phase's polymorphs are its rivals. Any two of them would fit a flaw better than one.
    present = [i for phase in fit.phases for i in expected.offer.polymorphs(phase.number)]
    pool = np.setdiff1d(list(numbers), present).astype(int)
    if not len(pool) or not fit.entries:
        return []
    q, area, dyads = (column[pool] for column in expected.offer.library.sticks)
    cells = _cells.condensed(expected.library_cells(pool))[:, 0]
    strains = cells[:, _cells.MEAN] + _SPREADS * cells[:, _cells.EVEN, None] * _cells.IDENTITY
    places = q * (1 - np.einsum("plc,spc->spl", dyads.astype(float), strains)) + fit.displacement

    def at_lines(curve: np.ndarray) -> np.ndarray:
        return np.interp(places, fit.data.q, _curves.smooth(curve, 4), left=0, right=0)

    weight = at_lines(fit.weight)
    area = area * (weight > 0)
    pull = np.sum(area * at_lines(fit.weight * fit.residual), axis=2)
    known = np.sum(area**2 * weight, axis=2) + 1e-30
    misfit = np.sum(fit.weight * fit.residual**2 / fit.data.per_peak)
    match = pull / np.sqrt(known * misfit)
    best = match.argmax(axis=0), np.arange(len(pool))
    match, heights, strains = match[best], (pull / known)[best], strains[best]
    return [
        Hidden(Phase(int(pool[i])), float(match[i]), float(heights[i]), strains[i])
        for i in np.argsort(-match)
        if match[i] > T.hidden_match
    ]
