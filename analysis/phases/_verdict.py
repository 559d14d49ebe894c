"""Which phases of a fit are named, and what is then left unexplained."""

from dataclasses import dataclass

import numpy as np

from . import _kernels as k
from ._evidence import confidence, support
from ._fit import Fit
from ._leftovers import foreign, leftover_peaks
from ._priors import penalty

_UNKNOWN_HEIGHT = 0.04


@dataclass(frozen=True, eq=False)
class Verdict:
    """A phase may stay in the fit unnamed, so that it is ready if it grows."""

    support: np.ndarray
    confidence: np.ndarray
    """At least 1 for the phases that are named."""
    leftovers: np.ndarray
    """Rows of Q and height, for the peaks that the whole fit leaves."""
    unexplained: np.ndarray
    """The Q of the peaks that call for a phase that is not named, tallest first."""


def judge(fit: Fit) -> Verdict:
    """Weigh the evidence for each phase against how much is unexplained."""
    evidence, leftovers = support(fit), leftover_peaks(fit)
    unknown = foreign(fit, leftovers)
    sure = confidence(fit, evidence, unknown[1].max(initial=0))
    named = fit
    for place in np.flatnonzero(sure < 1)[::-1]:
        named = named.without(int(place))
    if named is not fit:
        unknown = foreign(named, leftover_peaks(named))
    tall = unknown[0, unknown[1] > _UNKNOWN_HEIGHT]
    return Verdict(evidence, sure, leftovers, np.append(tall, _doubtful(named)))


def _doubtful(fit: Fit) -> list[float]:
    """The main peak of each phase that is far strained and fits poorly: it may be a relative."""
    return [
        float(fit.data.q[np.argmax(curve)])
        for entry, theta, curve, error in zip(
            fit.entries, fit.thetas, fit.curves, fit.errors, strict=True
        )
        if error > 0.06 and penalty(theta[k.EXPANSION, None], entry.priors[k.EXPANSION, None]) > 5
    ]
