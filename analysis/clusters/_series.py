"""Choose the answer for one frame, given the answer for the last."""

from collections.abc import Sequence
from typing import NamedTuple

from ._mixtures import enlarge, exchange, without_each
from ._residual import Residual
from ._search import ClusterFit, Search, Start
from ._spectrum import Spectrum
from ._verdict import (
    is_bent,
    is_called_for,
    is_improved,
    is_solvated,
    is_still_there,
    may_be_solvated,
    promises_more,
)

_LONGEST_REST = 32
_GROWTH = 1.5  # of the residual; noise alone changes it by about 15%
_DRIFT = 0.3  # of the power, since the last search


class Memory(NamedTuple):
    """What one frame of a series tells the next."""

    answer: ClusterFit | None = None
    singles: Sequence[Start] = ()
    """The best clusters on their own."""
    solvated: bool = False
    spectrum: Spectrum | None = None
    """That of the last search of the catalogue."""
    left: float = 0.0
    """The residual then."""
    rest: int = 0
    """Frames until the next search, unless the data change or the residual grows."""
    pause: int = 0
    """The length of this rest. It grows while the searches change nothing."""
    unknown: bool = False

    @property
    def members(self) -> frozenset[int]:
        """The clusters of the answer."""
        return frozenset(self.answer.ids if self.answer else ())

    def agrees_with(self, fit: ClusterFit) -> bool:
        """Whether this is the same answer. What is nearest to an unknown changes with the noise."""
        return self.unknown or self.members == set(fit.ids)


def identify(
    search: Search, proposed: Sequence[int], count: int, most: int, memory: Memory
) -> tuple[list[ClusterFit], Residual, Memory]:
    """Fit about `count` clusters alone, and find the fewest, `most` or less, that fit the data."""
    if memory.rest and memory.spectrum and search.spectrum.resembles(memory.spectrum):
        follow = search.solvated if memory.solvated else search
        singles = follow.fit(memory.singles)
        found = _carry_over(follow, singles[0], memory)
        if memory.agrees_with(found.fit) and found.left < _GROWTH * memory.left:
            starts = [fit.start for fit in singles]
            return (
                singles,
                found,
                memory._replace(answer=found.fit, singles=starts, rest=memory.rest - 1),
            )
    singles = search.fit(search.correlated(count + 3, [*proposed, *sorted(memory.members)]))
    if _stays_unknown(best := Residual(search, singles[0]), memory):
        starts = [fit.start for fit in singles[:count]]
        rest = memory.rest - 1
        return singles, best, memory._replace(answer=best.fit, singles=starts, rest=rest)
    found = _revise(search, singles, _carry_over(search, singles[0], memory), most)
    solvated = memory.solvated or may_be_solvated(found)
    solvated = solvated and is_solvated(search.solvated, found, singles, memory.solvated)
    if solvated:
        search = search.solvated
        singles = search.fit(
            search.correlated(
                count + 3, [fit.ids[0] for fit in singles[:3]] + sorted(memory.members)
            )
        )
        found = _revise(search, singles, _carry_over(search, singles[0], memory), most)
    pause = min(3 * memory.pause + 2, _LONGEST_REST) if memory.agrees_with(found.fit) else 0
    starts = [fit.start for fit in singles[:count]]
    return (
        singles,
        found,
        Memory(found.fit, starts, solvated, search.spectrum, found.left, pause, pause),
    )


def _stays_unknown(best: Residual, memory: Memory) -> bool:
    """Whether a sample that nothing explained is only drifting further off, as crystals grow."""
    if not (memory.unknown and memory.rest and memory.spectrum):
        return False
    is_no_nearer = not best.is_close and best.left > memory.left
    return is_no_nearer and best.spectrum.resembles(memory.spectrum, _DRIFT)


def _carry_over(search: Search, single: ClusterFit, memory: Memory) -> Residual:
    """The last frame's mixture less the clusters that have gone, or else the best single."""
    fit = single
    if memory.answer and len(memory.answer.ids) > 1:
        fit = search.fit([memory.answer.start])[0]
    current = Residual(search, fit)
    while len(current.fit.ids) > 1:
        smaller = _one_fewer(search, current.fit, single)
        if is_still_there(current, smaller):
            break
        current = smaller
    return current


def _revise(search: Search, singles: list[ClusterFit], current: Residual, most: int) -> Residual:
    """Search the catalogue for better members of the current answer, and for more."""
    fits = singles
    if len(current.fit.ids) > 1:
        fits = exchange(search, [current.fit])
        if fits[0] is not current.fit:
            # A newcomer has to earn its place, or a fading cluster would turn into a false one.
            rival = Residual(search, fits[0])
            if is_called_for(rival, _one_fewer(search, rival.fit, singles[0])):
                current = rival
            else:
                fits = [current.fit]
    frontier = current
    while len(frontier.fit.ids) < most and promises_more(search, frontier):
        fits = enlarge(search, fits)
        if not fits or not is_improved(fits[0], frontier.fit):
            break
        smaller, frontier = frontier, Residual(search, fits[0])
        if is_called_for(frontier, smaller):
            current = frontier
        elif frontier.is_close and not is_bent(frontier):
            break  # only a pair that fits badly can still lead to three that are called for
    return current


def _one_fewer(search: Search, mixture: ClusterFit, single: ClusterFit) -> Residual:
    fit = single if len(mixture.ids) == 2 else search.fit(without_each(mixture))[0]
    return Residual(search, fit)
