"""How much of a phase could be in the sample without showing."""

from collections.abc import Mapping

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model import _kernels as k
from ..model._catalogue import Entry
from ..model._fit import Fit

_LINES = 8
_SIGMAS = 3.0
_SLACK = np.linspace(-0.005, 0.005, 5)[:, None]  # the cell is known only so well


def detection_limits(
    fit: Fit, absent: Mapping[Entry, np.ndarray], found_mass: float, spare: np.ndarray
) -> list[float]:
    """The weight fraction that the data rule out, for each phase with its expected strain.

    At that fraction two of its strongest lines would stand three standard deviations above what
    is `spare` there: the data less the named phases. Its crystals are taken to be like theirs.
    """
    if not absent:
        return []
    q = fit.data.q
    room = np.maximum(spare, 0) + _SIGMAS * np.sqrt(fit.variance_beside(None) / 3)
    main = int(np.nanargmax(fit.masses))
    limits = []
    for entry, strain in absent.items():
        theta = np.zeros(k.PARAMETERS)
        theta[: k.SHARED] = fit.shared
        theta[k.AMOUNT] = 1
        theta[k.BROADENING] = fit.thetas[main, k.BROADENING]
        theta[k.EXPANSION : k.EXPANSION + len(entry.basis)] = entry.basis @ strain
        centres, _, heights = (values[:_LINES] for values in entry.peaks.profile(theta))
        there = np.interp(centres * (1 + _SLACK), q, room, left=np.inf, right=np.inf).max(axis=0)
        amount = np.sort(there / heights)[:2].max()
        limits.append(max(1 / (1 + found_mass * entry.peaks.unit / float(amount)), T.least_weight))
    return limits
