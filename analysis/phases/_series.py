"""Follow the phases along a series, starting each fit from the last."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._data import Pattern
from ._report import report
from ._result import PhaseResult
from .model._catalogue import Catalogue
from .model._fit import Fit
from .model._measured import Measured, prepare
from .model._priors import instrument_priors
from .search._evidence import THRESHOLD
from .search._search import Search
from .search._verdict import judge

if TYPE_CHECKING:
    from ._finder import PhaseFinder

_SHORTLIST, _LIKELY = 8, 0.03
_LOOK_EVERY = 20  # frames, for a phase that creeps in under the others' peaks


class PhaseSeries:
    """Call it with each batch of patterns, in order."""

    def __init__(self, finder: "PhaseFinder", offered: Collection[int]) -> None:
        self._finder, self._offered = finder, offered
        self._fit: Fit | None = None
        self._catalogue: Catalogue | None = None
        self._named: set[int] = set()
        # As they were at the last search of the library:
        self._cost, self._age = 0.0, 0
        self._leftovers = np.zeros((2, 0))

    def __call__(
        self, patterns: Sequence[Pattern], monitors: Sequence[float | None] | None = None
    ) -> list[PhaseResult]:
        """A result for each pattern. Scale factors are divided by the monitors."""
        monitors = [None] * len(patterns) if monitors is None else monitors
        return [self._next(*each) for each in zip(patterns, monitors, strict=True)]

    def _next(self, pattern: Pattern, monitor: float | None) -> PhaseResult:
        finder = self._finder
        data = prepare(pattern, finder.settings.exclude)
        catalogue = finder.catalogue(pattern, data)
        self._age += 1
        fit = self._follow(catalogue, data)
        if fit is None:
            search = self._search(catalogue, data)
            blank = Fit.blank(data, instrument_priors(catalogue.optics, data.width))
            fit = search.settle(search.extend(blank))
            verdict, self._age = judge(fit), 0
        else:
            verdict = judge(fit, self._named)
            worse = fit.cost > 1.3 * self._cost + THRESHOLD
            fading = any(verdict.support < THRESHOLD)
            new = self._has_grown(verdict.leftovers, data.width)
            if worse or fading or new or self._age >= _LOOK_EVERY:
                fit = self._revise(fit.reweighted(), self._search(catalogue, data), worse, fading)
                verdict, self._age = judge(fit, self._named), 0
        if self._age == 0:
            self._cost, self._leftovers = fit.cost, verdict.leftovers
        self._fit, self._catalogue, self._named = fit, catalogue, verdict.firm
        roles = finder.container, finder.standard
        return report(fit, pattern, verdict, finder.settings, *roles, monitor)

    def _follow(self, catalogue: Catalogue, data: Measured) -> Fit | None:
        """The last fit refined on new data, or None if they are of another sample."""
        if self._fit is None or catalogue is not self._catalogue:
            return None
        fit = self._fit.moved_to(data).refined(6, tolerance=3 + 0.15 * self._cost)
        return fit if fit.cost < 2.5 * self._cost + 100 else None

    def _revise(self, fit: Fit, search: Search, worse: bool, fading: bool) -> Fit:
        """Look for a new phase. The firm ones are questioned only if nothing else explains."""
        trusting = replace(search, followed=self._named)
        extended = trusting.extend(fit)
        if fading or extended.indices != fit.indices:
            return trusting.settle(extended)
        return search.settle(fit) if worse else fit

    def _search(self, catalogue: Catalogue, data: Measured) -> Search:
        chances = self._finder.propose(data)
        entries = [entry for index in self._offered if (entry := catalogue.get(index))]
        likeliest = sorted(self._offered, key=lambda index: -chances[index])[:_SHORTLIST]
        shortlist = {index for index in likeliest if chances[index] > _LIKELY}
        expected = self._finder.declared | self._named
        return Search(entries, shortlist, expected)

    def _has_grown(self, leftovers: np.ndarray, width: float) -> bool:
        """Whether a leftover peak is new, or half as tall again, since the last search."""
        (q, heights), (old_q, old_heights) = leftovers, self._leftovers
        before = np.where(abs(q[:, None] - old_q) < width, old_heights, 0).max(axis=1, initial=0)
        return bool(np.any(heights > np.maximum(1.5 * before, 0.5 * old_heights.max(initial=0))))
