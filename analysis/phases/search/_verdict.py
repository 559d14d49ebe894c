"""Which phases of a fit are named, and what is then left unexplained."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from .._thresholds import THRESHOLDS as T
from ..model._fit import Fit
from ._evidence import Evidence
from ._leftovers import foreign, leftover_peaks, on_its_lattice

_AREA_PER_HEIGHT = 1.25  # of a peak of unit width, between a Gaussian and a Lorentzian


@dataclass(frozen=True, eq=False)
class Verdict:
    """A phase may stay in the fit unnamed, so that it is ready if it grows."""

    log_odds: np.ndarray
    """For each phase of the fit, that it is present."""
    named: np.ndarray
    """For each, whether it is named."""
    trace: np.ndarray
    """For each, whether there is too little of it to name."""
    unexplained: np.ndarray
    """Rows of Q, height and width of the peaks that no named phase explains, tallest first."""
    unexplained_share: float
    """Their area, over that of all peaks."""

    @property
    def probability(self) -> np.ndarray:
        return expit(self.log_odds)

    @property
    def unknown(self) -> bool:
        return _calls_for_a_phase(self.unexplained)


def judge(fit: Fit, evidence: Sequence[Evidence], kept: Collection[int], *, wary: bool) -> Verdict:
    """Name the phases that are likely enough, and those of the library indices `kept`.

    A `wary` judge knows of unknown phases in this sample, though it may see none.
    """
    vouched = np.array([p.number in kept and not p.twin for p in fit.phases], bool)
    doubtful = np.array([each.against_chance < 2 * T.firm for each in evidence], bool)
    trace = _traces(fit, doubtful)
    areas = np.trapezoid(fit.curves, fit.data.q)
    named = np.ones(len(evidence), bool)
    unexplained = foreign(fit, leftover_peaks(fit))
    while True:
        # Each phase that goes unnamed may show that the library lacks one, which weakens the rest.
        left = _AREA_PER_HEIGHT * unexplained[1] @ unexplained[2]
        odds = np.array([_log_odds(fit, *each, unexplained, wary) for each in enumerate(evidence)])
        overshadowed = doubtful & (areas < T.flaws * left)
        sure = named & (vouched | ((odds > logit(T.named)) & ~trace & ~overshadowed))
        if (sure == named).all():
            break
        named, shown = sure, fit
        for place in np.flatnonzero(~named)[::-1]:
            shown = shown.without(int(place))
        unexplained = foreign(shown, leftover_peaks(shown))
    share = float(left / (left + areas[named].sum() + 1e-30))
    return Verdict(odds, named, trace, unexplained, share)


def _log_odds(
    fit: Fit, place: int, evidence: Evidence, unexplained: np.ndarray, wary: bool
) -> float:
    """Against chance and against a relative. Both need an unknown phase, which may show."""
    relative = evidence.against_relative
    shows = _calls_for_a_phase(unexplained)
    if shows and np.isfinite(relative):
        # Peaks on its lattice come from a relative with more lines, or from a fault of its file.
        indexed = on_its_lattice(fit, place, unexplained)
        faulty = T.faulty_computed if fit.entries[place].peaks.structure.computed else T.faulty_file
        relative -= np.log((1 + T.superstructure * indexed) / (1 + faulty * indexed))
    against = np.logaddexp(-evidence.against_chance, -relative)
    return float(-against if shows or wary else -against - np.log(T.complete))


def _calls_for_a_phase(leftovers: np.ndarray) -> bool:
    return bool(leftovers[1].max(initial=0) > T.unknown_height)


def _traces(fit: Fit, doubtful: np.ndarray) -> np.ndarray:
    """Which phases are so faint that they could as well come from flaws in the others' models."""
    heights = fit.curves.max(axis=1, initial=0)
    heights = heights / (heights.max(initial=0) + 1e-30)
    shares = np.fmax(fit.masses / (np.nansum(fit.masses) + 1e-30), heights / 2)
    error = fit.errors @ heights**2 / (heights @ heights + 1e-30)
    return shares < np.maximum(T.least_weight, doubtful * T.flaws * error)
