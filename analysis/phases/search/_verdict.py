"""Which phases of a fit are named, and what is then left unexplained."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..model import _kernels as k
from ..model._fit import Fit
from ..model._priors import penalty
from ._evidence import confidence, support
from ._leftovers import foreign, leftover_peaks

_UNKNOWN_HEIGHT = 0.04


@dataclass(frozen=True, eq=False)
class Verdict:
    """A phase may stay in the fit unnamed, so that it is ready if it grows."""

    support: np.ndarray
    confidence: np.ndarray
    """At least 1 for the phases that are named."""
    firm: set[int]
    """The library indices of those that are beyond doubt."""
    leftovers: np.ndarray
    """Rows of Q and height, for the peaks that the whole fit leaves."""
    unexplained: list[float]
    """The Q of the peaks that call for a phase that is not named, tallest first."""


def judge(fit: Fit, followed: Collection[int] = ()) -> Verdict:
    """Weigh the evidence for each phase. Those `followed` from frame to frame may strain freely."""
    evidence, leftovers = support(fit), leftover_peaks(fit)
    unknown = foreign(fit, leftovers)
    sure = confidence(fit, evidence, unknown[1].max(initial=0))
    strained = np.array([_is_strained(fit, place, followed) for place in range(len(sure))], bool)
    if unknown[1].max(initial=0) > _UNKNOWN_HEIGHT:
        # The library lacks something, so what fits only far strained is likely to stand in for it.
        sure = np.where(strained, 0, sure)
    named = fit
    for place in np.flatnonzero(sure < 1)[::-1]:
        named = named.without(int(place))
    if named is not fit:
        unknown = foreign(named, leftover_peaks(named))
    unexplained, firm = unknown[0, unknown[1] > _UNKNOWN_HEIGHT].tolist(), set()
    for place in np.flatnonzero(sure >= 1):
        if strained[place] and fit.errors[place] > 0.06:
            # Far strained and a poor fit too: it may stand in for a relative.
            unexplained.append(float(fit.data.q[np.argmax(fit.curves[place])]))
        elif sure[place] > 2:
            firm.add(fit.entries[place].index)
    return Verdict(evidence, sure, firm, leftovers, unexplained)


def _is_strained(fit: Fit, place: int, followed: Collection[int]) -> bool:
    entry, expansion = fit.entries[place], fit.thetas[place, k.EXPANSION, None]
    return entry.index not in followed and penalty(expansion, entry.priors[k.EXPANSION, None]) > 5
