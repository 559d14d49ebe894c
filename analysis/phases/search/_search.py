"""Decide which phases are in a pattern, by adding, dropping and exchanging them."""

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model._catalogue import Catalogue, Phase
from ..model._fit import Fit
from ..model._priors import plausible
from ._baseline import Baseline
from ._candidates import Candidates, PhaseCandidate, Shortlist
from ._evidence import Evidence, Miss, weigh
from ._expectation import Expectation
from ._hidden import hidden_phases
from ._leftovers import tallest_foreign
from ._observed import observed_peaks
from ._rivals import Contest, Rivalry, without_mimics

_HIDDEN_TRIALS = 2
_TRIALS = 5  # fits for each scan
_RETRY = 2.0  # the rise in a refused phase's rough log odds that earns it another trial


class PhaseSearch:
    """The search of one pattern. A series may hand it what earlier searches have settled."""

    def __init__(self, catalogue: Catalogue, expected: Expectation, shortlist: Shortlist) -> None:
        self.catalogue = catalogue
        self.expected = expected
        self.candidates = Candidates(catalogue, expected, shortlist)
        self.deep_look: Baseline | None = None
        """The fit whose unexplained peaks last got a slow second look, in vain."""
        self.refused: dict[Phase, float] = {}
        """The scan's odds for the phases that were tried in vain."""
        self.not_hidden: dict[Phase, float] = {}
        """The apparent heights of those that were tried in vain under another's peaks."""
        self.rivalries: dict[Phase, Rivalry] = {}
        """For the phases whose look-alikes have been tried."""
        self.lapsed: dict[Phase, Rivalry] = {}
        """Outcomes that no longer hold. Only those rivals need another trial."""
        self.misses: dict[Phase, Miss] = {}
        """The phases that were fitted and turned down, though some of their lines matched."""
        self._evidence: dict[Fit, list[Evidence]] = {}

    def evidence(self, fit: Fit) -> list[Evidence]:
        """For each phase of a fit."""
        if fit not in self._evidence:
            families = {phase: rivalry.family for phase, rivalry in self.rivalries.items()}
            self._evidence[fit] = [
                weigh(fit, place, self.expected, family=families.get(phase, 0))
                for place, phase in enumerate(fit.phases)
            ]
        return self._evidence[fit]

    def run(self, fit: Fit) -> Fit:
        """Complete and correct a fit."""
        fit = self._extend(self._prune(fit))
        for _ in range(3):
            before = _numbers(fit)
            fit = self._contested(fit)
            if _numbers(fit) == before:
                break
            self.refused.clear()
            fit = self._extend(self._prune(fit.reweighted().refined(6)))
        fit = without_mimics(fit, self.expected.kept)
        return self._prune(self._with_kept(fit).reweighted().refined())

    def _extend(self, fit: Fit) -> Fit:
        """Add phases for as long as the data support one."""
        dropped: set[Phase] = set()
        for _ in range(2 * T.most_phases):
            if len(fit.entries) == T.most_phases:
                break
            trial = self._addition(fit, dropped)
            if trial is None:
                break
            fit = self._prune(trial.refined(8).reweighted().refined(3))
            dropped |= {*trial.phases} - {*fit.phases}
        return fit

    def _addition(self, fit: Fit, barred: set[Phase]) -> Fit | None:
        """The fit with one more phase, by the quickest search that gives a firm one."""
        trial = self._best_addition(fit, self.candidates.followed(fit), barred)
        trial = trial or self._best_addition(fit, self.candidates.additions(fit), barred)
        if trial and weigh(trial, len(fit.entries), self.expected).against_chance > T.firm:
            return trial
        # A weak phase may only be taking the few peaks that a hidden one shows.
        return self._hidden_addition(fit, barred) or trial or self._far_addition(fit, barred)

    def _hidden_addition(self, fit: Fit, barred: set[Phase]) -> Fit | None:
        suspects = hidden_phases(fit, self.candidates.usual(fit), self.expected)
        for hidden in suspects[:_HIDDEN_TRIALS]:
            entry = self.catalogue.get(hidden.phase)
            grown = hidden.height > T.growth * self.not_hidden.get(hidden.phase, 0)
            if entry is None or hidden.phase in barred or not grown:
                continue
            trial = hidden.tried(fit, entry)
            found = weigh(trial, len(fit.entries), self.expected)
            if min(found.against_chance, found.against_relative) > 0:
                return trial
            self.not_hidden[hidden.phase] = hidden.height
        return None

    def _far_addition(self, fit: Fit, barred: set[Phase]) -> Fit | None:
        if tallest_foreign(fit) <= T.unknown_height:
            return None
        if self.deep_look and not self.deep_look.has_new_peak(fit, T.unknown_height):
            return None
        trial = self._best_addition(fit, self.candidates.far_additions(fit), barred)
        self.deep_look = None if trial else Baseline.of(fit)
        return trial

    def _best_addition(
        self, fit: Fit, found: list[PhaseCandidate], barred: set[Phase]
    ) -> Fit | None:
        best, best_odds = None, T.worth_a_trial
        fresh = [
            candidate
            for candidate in found
            if candidate.phase not in barred
            and candidate.odds > self.refused.get(candidate.phase, -np.inf) + _RETRY
        ]
        for candidate in fresh[:_TRIALS]:
            trial = self._tried(fit, candidate)
            odds = -np.inf
            if trial is not None:
                evidence = weigh(trial, len(fit.entries), self.expected)
                odds = evidence.against_chance
                self._note_miss(trial, len(fit.entries), evidence)
            if odds < T.stays:
                self.refused[candidate.phase] = candidate.odds
            if odds > best_odds:
                best, best_odds = trial, odds
            if odds > T.firm:
                break
        return best

    def _note_miss(self, fit: Fit, place: int, evidence: Evidence) -> None:
        if evidence.against_chance < T.stays and evidence.lines > T.firm:
            self.misses[fit.phases[place]] = Miss.of(fit, place, evidence)

    def _tried(self, fit: Fit, candidate: PhaseCandidate) -> Fit | None:
        entry = self.catalogue.get(candidate.phase)
        trial = candidate.tried(fit, entry) if entry else None
        return trial if trial and plausible(trial.thetas[-1]) else None

    def _contested(self, fit: Fit) -> Fit:
        """With the best of its look-alikes in the place of each phase that has not met them."""
        for phase in fit.phases:
            if phase in fit.phases and phase not in self.rivalries:
                place = fit.phases.index(phase)
                earlier = self.lapsed.get(phase)
                contest = Contest(
                    fit, place, self.catalogue, self.candidates, self.expected, earlier
                )
                fit, rivalry = contest.decide()
                self.rivalries[rivalry.winner] = rivalry
        return fit

    def _prune(self, fit: Fit) -> Fit:
        """Drop the phases that chance would match as well, the weakest first."""
        while fit.entries:
            odds = np.array([evidence.against_chance for evidence in self.evidence(fit)])
            odds[[not plausible(theta) for theta in fit.thetas]] = -np.inf
            odds[[p.number in self.expected.kept and not p.twin for p in fit.phases]] = np.inf
            if odds.min() >= T.stays:
                break
            weakest = int(np.argmin(odds))
            self._note_miss(fit, weakest, self.evidence(fit)[weakest])
            fit = fit.without(weakest).refined(6)
        return fit

    def _with_kept(self, fit: Fit) -> Fit:
        """With the phases that the user says are present, however little they show."""
        for index in sorted({*self.expected.kept} - {phase.number for phase in fit.phases}):
            phase = next((p for p in self.expected.seen if p.number == index), Phase(index))
            if entry := self.catalogue.get(phase):
                found = self.candidates.of(fit, [phase], observed_peaks(fit))
                fit = (found or [self.candidates.blind(fit, entry)])[0].tried(fit, entry)
        return fit


def _numbers(fit: Fit) -> set[int]:
    return {phase.number for phase in fit.phases}
