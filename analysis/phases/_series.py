"""Follow the phases along a series, starting each fit from the last."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._data import Pattern
from ._result import PhaseResult
from ._thresholds import THRESHOLDS as T
from .model._catalogue import Catalogue, Entry, Phase
from .model._fit import Fit
from .model._measured import Measured, prepare
from .model._priors import instrument_priors
from .report._report import Findings, report
from .search._baseline import Baseline
from .search._evidence import Evidence, Miss
from .search._expectation import Expectation
from .search._rivals import Rivalry
from .search._search import PhaseSearch
from .search._verdict import Verdict, judge

if TYPE_CHECKING:
    from ._finder import PhaseFinder

_FEW = 12  # of so few phases on offer, each gets a detection limit


@dataclass
class _LastSearch:
    """What the last search found, which holds until the patterns change."""

    catalogue: Catalogue
    baseline: Baseline
    evidence: list[Evidence]
    rivalries: dict[Phase, Rivalry]
    refused: dict[Phase, float]
    not_hidden: dict[Phase, float]
    deep_look: Baseline | None
    misses: list[Miss]
    age: int = 0


class PhaseSeries:
    """Call it with each batch of patterns, in order."""

    def __init__(self, finder: PhaseFinder, elements: Iterable[str] | None) -> None:
        self._finder = finder
        self._offer = finder.offer(elements)
        self._opinion = finder.opinion(self._offer)
        self._fit: Fit | None = None
        self._last: _LastSearch | None = None
        self._seen: dict[Phase, np.ndarray] = {}
        self._named: dict[Phase, np.ndarray] = {}
        self._wary = 0
        """For how many more frames an unknown phase is taken to be about."""

    def __call__(
        self, patterns: Sequence[Pattern], monitors: Sequence[float | None] | None = None
    ) -> list[PhaseResult]:
        """A result for each pattern. Scale factors are divided by the monitors."""
        monitors = [None] * len(patterns) if monitors is None else monitors
        return [self._next(*each) for each in zip(patterns, monitors, strict=True)]

    def take_over(self, earlier: PhaseSeries) -> None:
        """Go on from the cells that a series under other settings, or another library, followed."""
        old, new = earlier._finder.library, self._finder.library
        offered = {new.names[i]: i for i in self._offer.indices.tolist()}
        for phase, strain in earlier._seen.items():
            if (number := offered.get(old.names[phase.number])) is None:
                continue
            cell = old.classes[phase.number][phase.variant].cell
            for variant, structure in enumerate(new.classes[number]):
                if np.array_equal(structure.cell, cell):
                    same = Phase(number, variant, phase.twin)
                    self._seen[same] = strain
                    if phase in earlier._named:
                        self._named[same] = earlier._named[phase]

    def _next(self, pattern: Pattern, monitor: float | None) -> PhaseResult:
        finder = self._finder
        data = prepare(pattern, finder.settings.exclude)
        catalogue = finder.catalogue(pattern, data)
        fit, last = self._analyse(pattern, data, catalogue)
        verdict = judge(fit, last.evidence, finder.declared.kept, wary=self._wary > 0)
        self._wary = T.look_every if verdict.unknown else self._wary - 1
        self._remember(fit, last, verdict)
        findings = Findings(
            fit=fit,
            verdict=verdict,
            alternatives={phase: each.alternatives for phase, each in last.rivalries.items()},
            misses=self._misses(fit, last, verdict),
            absent=self._absent(catalogue),
            proposals=self._opinion(data, changed=last.age == 0),
        )
        return report(findings, pattern, finder.library, finder.declared, monitor)

    def _analyse(
        self, pattern: Pattern, data: Measured, catalogue: Catalogue
    ) -> tuple[Fit, _LastSearch]:
        """Refine the last fit, and search as much as the change since calls for."""
        last, fit = self._last, None
        if self._fit and last and last.catalogue is catalogue:
            fit = self._fit.moved_to(data).refined(6, 3 + 0.15 * last.baseline.fit.cost)
            last.age += 1
        continued = last is None or fit is None or last.baseline.continued_by(fit)
        expected = self._expectation(pattern, catalogue, continued)
        search = PhaseSearch(catalogue, expected, self._finder.shortlist)

        bent = last.baseline.bent(fit) if last and fit and continued else set()
        if last and fit and continued:
            unbent = {p: r for p, r in last.rivalries.items() if p in fit.phases and p not in bent}
            lapsed = {p: r for p, r in unbent.items() if not r.holds(fit)}
            due = last.age >= T.look_every
            if not (due or bent or lapsed or last.baseline.has_changed(fit)):
                return fit, last
            if not due:
                search.rivalries = {p: r for p, r in unbent.items() if p not in lapsed}
                search.lapsed, search.deep_look = lapsed, last.deep_look
                search.refused = {} if bent else last.refused
                search.not_hidden = last.not_hidden
            search.candidates.likely.update(*(each.rivals for each in last.rivalries.values()))
        if fit and continued and not bent:
            fit = search.run(fit.reweighted())
        else:
            # A phase that has grown over another would keep its peaks, so all start afresh.
            fit = search.run(Fit.blank(data, instrument_priors(catalogue.optics, data.width)))
        return fit, _LastSearch(
            catalogue=catalogue,
            baseline=Baseline.of(fit),
            evidence=search.evidence(fit),
            rivalries=search.rivalries,
            refused=search.refused,
            not_hidden=search.not_hidden,
            deep_look=search.deep_look,
            misses=list(search.misses.values()),
        )

    def _expectation(self, pattern: Pattern, catalogue: Catalogue, continued: bool) -> Expectation:
        named = self._named if continued else {}
        return Expectation(
            offer=self._offer,
            temperature=pattern.temperature,
            reflection=catalogue.optics.reflection,
            kept=self._finder.declared.kept,
            limits=self._finder.declared.limits,
            seen=dict(self._seen),
            followed=named.keys() & self._seen.keys(),
            named=named,
        )

    def _remember(self, fit: Fit, last: _LastSearch, verdict: Verdict) -> None:
        self._fit, self._last = fit, last
        self._named = {fit.phases[i]: fit.thetas[i] for i in np.flatnonzero(verdict.named)}
        for entry, theta, evidence in zip(fit.entries, fit.thetas, last.evidence, strict=True):
            if entry.phase in self._named and evidence.against_chance > T.firm:
                self._seen[entry.phase] = entry.strain(theta)

    def _misses(self, fit: Fit, last: _LastSearch, verdict: Verdict) -> list[Miss]:
        doubted = np.flatnonzero(~verdict.named & ~verdict.trace)
        misses = [Miss.of(fit, int(place), last.evidence[place]) for place in doubted]
        if verdict.unknown:
            misses += [miss for miss in last.misses if miss.phase not in fit.phases]
        return misses

    def _absent(self, catalogue: Catalogue) -> dict[Entry, np.ndarray]:
        """The phases that were looked for in particular and not named, with their strains."""
        offered = self._offer.indices
        wanted = self._finder.declared.watched.union(
            offered.tolist() if len(offered) <= _FEW else ()
        )
        earlier = {phase.number: phase for phase in self._seen if not phase.twin}
        named = {phase.number for phase in self._named}
        phases = [earlier.get(i, Phase(i)) for i in sorted((wanted | earlier.keys()) - named)]
        return {
            entry: self._seen.get(phase, np.zeros(6))
            for phase in phases
            if (entry := catalogue.get(phase)) and entry.peaks.structure.weighable
        }
