"""Decide how many clusters the data call for, and whether the catalogue explains them at all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._fit import SCALE, U
from ._mixtures import enlarge, exchange, without_each
from ._residual import Residual
from ._search import Fit, Search

_WORTH_A_SEARCH = 12.0  # of cost, promised by the best partner
_TO_JOIN, _TO_STAY = 28.0, 16.0  # of cost; the best of the catalogue gains about 15 from noise
# A measured single cluster leaves room for a false second one of up to a sixth of the signal.
_LEAST_SHARE, _LARGE_SHARE = 0.04, 0.21
_LEAST_GAIN, _LARGE_GAIN = 0.003, 0.02  # of the signal's power
_MOST_MISFIT, _MOST_MIXED_MISFIT = 0.07, 0.05  # of the signal's power
_GOOD_RW, _MOST_RW = 0.25, 0.55  # without noise
_LONGEST_REST = 24


class Memory(NamedTuple):
    """What one frame of a series tells the next."""

    fit: Fit | None = None
    """The answer, unless it was "unknown"."""
    ids: tuple[int, ...] = ()
    """What the last search for mixtures found."""
    left: float = 0.0
    """The residual then."""
    rest: int = 0
    """Frames until the next search, unless the residual grows."""
    pause: int = 1
    """The length of the last rest. It doubles while the searches change nothing."""


def compose(
    search: Search, singles: Sequence[Fit], most: int, memory: Memory
) -> tuple[Residual, Memory]:
    """The fewest clusters that account for the data."""
    current = Residual(search, singles[0])
    if memory.fit and len(memory.fit.ids) > 1:
        parameters = memory.fit.parameters.copy()
        parameters[:, SCALE] = 0
        current = _reduce(search, search.fit([(memory.fit.ids, parameters)])[0], current)
    before = current.fit
    if memory.rest and before.ids == memory.ids and current.left < 1.4 * memory.left:
        return current, memory._replace(fit=before, rest=memory.rest - 1)

    fits = singles
    if len(before.ids) > 1:
        fits = exchange(search, [before])
        current = Residual(search, fits[0])
    frontier = current
    while len(fits[0].ids) < most and _promises_more(search, frontier):
        fits = enlarge(search, fits)
        if not fits or fits[0].cost > frontier.fit.cost - _TO_JOIN:
            break
        # A pair that is not good enough can still lead to three that are.
        smaller, frontier = frontier, Residual(search, fits[0])
        if _is_called_for(frontier, smaller):
            current = frontier
        elif frontier.misfit < _MOST_MIXED_MISFIT:
            break
    unchanged = set(current.fit.ids) == set(memory.ids)
    pause = min(2 * memory.pause, _LONGEST_REST) if unchanged else 2
    return current, Memory(current.fit, current.fit.ids, current.left, pause, pause)


def doubt(residual: Residual, rw: float) -> str:
    """Why this fit does not explain the data, or nothing if it does."""
    if residual.fit.square > 0.5 * residual.spectrum.power or rw > 0.85:
        return "nothing in the catalogue shows: the sample is crystalline, or the signal is noise"
    rw = np.sqrt(max(rw**2 - residual.spectrum.unweighted_noise, 0))
    # Silica is much like a dichromate or a divanadate, so those have to fit well.
    if rw > _GOOD_RW and residual.left_by_container_alone - residual.noise < 0.2:
        return "it looks like glass or solvent, not a cluster; subtract the background"
    poor = residual.misfit > _MOST_MISFIT
    if rw > _MOST_RW or (poor and residual.left_by_surroundings - residual.noise > _MOST_MISFIT):
        return "no cluster of the catalogue explains it"
    return ""


def _reduce(search: Search, fit: Fit, single: Residual) -> Residual:
    """The last frame's mixture, less the clusters that have gone."""
    while len(fit.ids) > 1:
        residual = Residual(search, fit)
        smaller = single.fit if len(fit.ids) == 2 else search.fit(without_each(fit))[0]
        needed = smaller.cost - fit.cost > _TO_STAY and residual.least_share > _LEAST_SHARE
        if needed and residual.misfit < 2 * _MOST_MIXED_MISFIT:
            return residual
        fit = smaller
    return single


def _promises_more(search: Search, residual: Residual) -> bool:
    """Whether a search for one more cluster is worth its time."""
    fit, spectrum = residual.fit, search.spectrum
    if residual.misfit < max(_LEAST_GAIN, 0.3 * residual.noise):
        return False
    if residual.left > 0.8 / len(fit.ids) ** 1.3:
        return False  # the best member of a true mixture explains more
    if residual.misfit > max(0.008, residual.noise):
        return True
    best = search.partners([fit.start], 1, fit.parameters[0, U])
    return bool(best) and best[0][0] < fit.square * np.exp(-_WORTH_A_SEARCH / spectrum.points)


def _is_called_for(larger: Residual, smaller: Residual) -> bool:
    """A better fit alone does not prove a mixture: one more cluster also patches the others' flaws."""
    share = larger.least_share
    if larger.misfit > _MOST_MIXED_MISFIT or share < _LEAST_SHARE:
        return False
    if larger.left < smaller.left / 6 - _LEAST_GAIN / 3:
        return True
    gain = smaller.left_by_surroundings - larger.left_by_surroundings
    if gain < max(_LEAST_GAIN, larger.misfit / 2) or larger.left > smaller.left_by_surroundings:
        return False
    return share > _LARGE_SHARE or gain > _LARGE_GAIN
