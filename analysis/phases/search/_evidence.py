"""The odds that a phase of a fit is in the sample.

It has two rivals that no library holds. Its lines may lie on an unknown phase's peaks by chance.
Or they may be those of a relative: another compound with the same structure.
"""

from dataclasses import dataclass

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model import _kernels as k
from ..model._catalogue import Entry, Phase
from ..model._fit import Fit
from . import _cells
from ._expectation import Expectation
from ._lines import Lines, lines_of

_AREAS = np.flatnonzero((k.KINDS == k.AREA) & (np.arange(k.PARAMETERS) >= k.SHARED))
_ROUGH = np.array([0.001, *[0.002] * 5])  # expansion and distortions
_AMOUNT_SPREAD = 1.5  # of the log amount
# The r.m.s. error of a phase's unrefined log areas, as the median and log spread over samples.
_OWN_AREAS, _TEXTURED_AREAS, _OTHER_ATOMS = (0.13, 0.7), (0.22, 0.7), (0.6, 0.45)
_SAME_AREAS = 0.3  # the share of relatives whose atoms scatter alike


@dataclass(frozen=True)
class Evidence:
    """Log odds in favour of one phase."""

    lines: float
    """Of its lines against their decoys."""
    presence: float
    """The prior of its presence."""
    cell: float
    """The price of its cell: for being tuned, and for being far from what was expected."""
    rough_cell: float
    """The same at the precision to which different compounds' cells can be compared."""
    tuning: float
    """The price of its other parameters."""
    against_relative: float
    missing: float
    """The part of `lines` that comes from those which speak against the phase."""

    @property
    def against_chance(self) -> float:
        """A phase that the data do not speak for at all has no odds, however likely it was."""
        by_data = self.lines + self.cell + self.tuning
        return by_data + self.presence if self.lines > T.least_match else -np.inf


@dataclass(frozen=True)
class Miss:
    """A phase that was fitted and is not named."""

    phase: Phase
    expansion: float
    """Of its cell's edges, as a share."""
    evidence: Evidence

    @classmethod
    def of(cls, fit: Fit, place: int, evidence: Evidence) -> Miss:
        expansion = max(1 - 2 * fit.thetas[place, k.EXPANSION], 0.5) ** -0.5 - 1
        return cls(fit.phases[place], float(expansion), evidence)


def weigh(
    fit: Fit, place: int, expected: Expectation, *, remember: bool = True, family: float = 0
) -> Evidence:
    """The evidence for one phase of a fit.

    With `remember`, the series' earlier frames count. `family` is how many other compounds of the
    library fit about as well, at whatever cell.
    """
    entry, theta = fit.entries[place], fit.thetas[place]
    phase, lines = entry.phase, lines_of(fit, place)
    table = entry.table[:, lines.column].astype(float)

    terms = slice(k.EXPANSION, k.EXPANSION + len(entry.basis))
    slopes = table[terms] * table[k.PARAMETERS]
    known = slopes * lines.on_position @ slopes.T
    rough = np.linalg.solve(np.eye(len(known)) + known * _ROUGH[: len(known)] ** 2, known)
    prior = expected.cells(entry, fit, remember=remember)
    cases = [(prior, known), (prior, rough), (_cells.relatives_of(prior), known)]
    cell, rough_cell, of_relative = _cells.cell_evidence(
        cases, entry.soft, entry.basis, theta[terms]
    )
    outside = 0.0 if expected.allows(entry, theta) else -np.inf
    # The factor that refinement has given each line's area, apart from the amount and B.
    refined = theta[_AREAS] @ table[_AREAS] - theta[k.B] * table[k.B]
    tuning = -_price_of_areas(table, theta, entry.priors, lines, refined)
    tuning -= k.penalty(theta[k.BROADENING, None], entry.priors[k.BROADENING, None]) / 2

    if remember and phase in expected.followed:
        tuning = -_AMOUNT_SPREAD  # its texture and its width were paid for when it was first found

    against_relative = np.inf
    vouched = phase.number in expected.offer.declared and not phase.twin
    if not (vouched or (remember and phase in expected.followed)):
        against_relative = expected.offer.against_relatives(phase.number, len(lines.column), family)
        against_relative += cell - of_relative + _by_areas(refined, lines, entry)
    # Lines can match well and yet be too faint to be needed.
    found = min(lines.evidence.sum(), fit.support[place] / 2)
    others = fit.entries[:place] + fit.entries[place + 1 :]
    return Evidence(
        lines=float(found),
        presence=expected.log_prior(phase, others, remember=remember),
        cell=cell + outside,
        rough_cell=rough_cell + outside,
        tuning=float(tuning),
        against_relative=float(against_relative),
        missing=float(np.minimum(lines.evidence, 0).sum()),
    )


def _price_of_areas(
    table: np.ndarray, theta: np.ndarray, priors: np.ndarray, lines: Lines, refined: np.ndarray
) -> float:
    """The Occam factor of the amount, and the lesser price for texture and the like.

    One price is their Occam factor. The other is what the lines would lose without them.
    """
    amount = np.log1p(_AMOUNT_SPREAD**2 * lines.on_area.sum()) / 2
    slopes = table[_AREAS] * priors[_AREAS, 1:].mean(axis=1)[:, None]
    slopes = np.vstack([slopes[slopes.any(axis=1)], np.full(len(lines.column), _AMOUNT_SPREAD)])
    occam = np.linalg.slogdet(np.eye(len(slopes)) + slopes * lines.on_area @ slopes.T)[1] / 2
    tuned = occam + k.penalty(theta[_AREAS], priors[_AREAS]) / 2
    untuned = amount + np.log1p(lines.on_area * refined**2 / 2).sum()
    return float(min(tuned, untuned))


def _by_areas(refined: np.ndarray, lines: Lines, entry: Entry) -> float:
    """Log odds against a relative, from how far the lines' areas are from the structure's own."""
    if entry.optics.film or np.count_nonzero(lines.clarity > 0.3) < 3:
        return 0.0
    off = refined + np.log(lines.ratio.clip(0.2, 5))
    off -= np.average(off, weights=lines.clarity)
    # Pressing a flat sample aligns its grains, unless they are cubic.
    own = _TEXTURED_AREAS if entry.optics.reflection and len(entry.basis) > 1 else _OWN_AREAS
    error = max(np.sqrt(np.average(off**2, weights=lines.clarity)), own[0])

    def density(median: float, spread: float) -> float:
        return np.exp(-0.5 * (np.log(min(error, 1) / median) / spread) ** 2) / spread

    return -np.log(_SAME_AREAS + (1 - _SAME_AREAS) * density(*_OTHER_ATOMS) / density(*own))
