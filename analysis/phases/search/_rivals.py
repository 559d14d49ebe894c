"""Choose between look-alikes, and list those that the data cannot rule out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model import _kernels as k
from ..model._catalogue import Catalogue, Phase
from ..model._fit import Fit
from ..model._priors import plausible
from ._candidates import Candidates, PhaseCandidate
from ._cells import IDENTITY
from ._evidence import weigh
from ._expectation import Expectation
from ._leftovers import foreign, leftover_peaks
from ._lines import lines_of
from ._observed import observed_peaks

_MOST_RIVALS, _MOST_HIDDEN = 8, 3
# The correlation of two phases' curves from which they compete, and from which they share work.
_SAME_LATTICE, _SAME_PEAKS, _SOME_PEAKS = 0.9, 0.5, 0.25


@dataclass(frozen=True)
class Rivalry:
    """The outcome for one set of peaks."""

    winner: Phase
    alternatives: tuple[int, ...]
    """The library indices of those that fit as well, likeliest first."""
    rivals: frozenset[int]
    """Of all that came close."""
    family: float
    """How many other compounds fit about as well, at whatever cell."""
    theta: np.ndarray
    """The winner's parameters at the time."""

    def holds(self, fit: Fit) -> bool:
        """False once the winner has been outgrown, or may have changed symmetry."""
        change = (fit.thetas[fit.phases.index(self.winner)] - self.theta)[k.DISTORTION : k.TEXTURE]
        moved = np.linalg.norm(change) * np.median(fit.data.q) > T.drift * fit.data.width
        return not (moved or self.outgrown(fit))

    def outgrown(self, fit: Fit) -> bool:
        """Whether there is now so much more of the winner that close rivals can be told better."""
        amount = fit.thetas[fit.phases.index(self.winner), k.AMOUNT]
        return len(self.rivals) > 1 and amount > T.growth**2 * self.theta[k.AMOUNT]


@dataclass(frozen=True, eq=False)
class _Outcome:
    """A phase in another's place, with its log odds against that one."""

    phase: Phase
    fit: Fit
    by_chemistry: float = 0.0
    by_cell: float = 0.0
    by_fit: float = 0.0

    @property
    def odds(self) -> float:
        return self.by_chemistry + self.by_cell + self.by_fit


class Contest:
    """One phase of a fit against its look-alikes and their variants.

    After an `earlier` contest, only its rivals and the phase's polymorphs are tried.
    """

    def __init__(
        self,
        fit: Fit,
        place: int,
        catalogue: Catalogue,
        scans: Candidates,
        expected: Expectation,
        earlier: Rivalry | None,
    ) -> None:
        self._fit = fit
        self._place = place
        self._catalogue = catalogue
        self._scans = scans
        self._expected = expected
        self._phase = fit.phases[place]
        self._rest = fit.without(place)
        self._observed = observed_peaks(self._rest)
        self._poor = fit.errors[place] > T.poor_fit
        self._earlier = earlier
        # A choice that was made when the phase was faint does not bind.
        self._remember = not (earlier and earlier.outgrown(fit))
        self._own_standing = cache(partial(self._standing, fit, place))

    def decide(self) -> tuple[Fit, Rivalry]:
        """The fit with the best of them in the phase's place."""
        rivals = self._rivals()
        chosen = self._worth_a_trial(rivals)
        outcomes = [_Outcome(self._phase, self._fit), *self._try(chosen)]
        outcomes.sort(key=lambda outcome: -outcome.odds)
        close = [each.phase for each in outcomes if outcomes[0].odds - each.odds < T.far_fetched]
        outcomes += self._try(self._variants(close[:_MOST_HIDDEN]))
        outcomes.sort(key=lambda outcome: -outcome.odds)

        best, fit = outcomes[0], outcomes[0].fit
        number = best.phase.number
        as_good = [each for each in outcomes if best.by_fit - each.by_fit < T.indistinct]
        alike = [
            each.phase.number
            for each in as_good
            if self._same_formula(each.phase, best.phase) or not _far_fetched(each, best)
        ]
        # Of the rivals that were not tried, the same share would fit as well.
        family = self._expected.offer.family(number, [each.phase.number for each in as_good])
        return fit, Rivalry(
            winner=best.phase,
            alternatives=tuple(other for other in dict.fromkeys(alike) if other != number),
            rivals=frozenset(each.phase.number for each in outcomes if _came_close(each, best)),
            family=family * max((len(rivals) - 1) / len(chosen), 1) if chosen else 0,
            theta=fit.thetas[fit.phases.index(best.phase)],
        )

    def _rivals(self) -> list[PhaseCandidate]:
        """The phases whose strongest line the scan puts on a strong line of this one."""
        fit, number, scans = self._fit, self._phase.number, self._scans
        earlier = self._earlier
        pool = set(self._expected.offer.polymorphs(number).tolist())
        pool.update(earlier.rivals if earlier else scans.likely)
        # The scan underrates overlapping lines, so beside a poor fit its weak matches count too.
        pool.update(scans.pool(self._rest).tolist() if self._poor and not earlier else ())
        pool -= {other.number for other in self._rest.phases}
        least = -T.indistinct if self._poor else T.least_match
        # However many rare compounds resemble it, the common ones get their own scan and trials.
        numbers, common = np.array(sorted(pool), int), self._catalogue.library.common
        groups = [numbers[common[numbers]], numbers[~common[numbers]]]
        found = [c for g in groups for c in scans.among(self._rest, g, self._observed, least)]
        found.sort(key=lambda candidate: -candidate.odds)
        odds = next((c.odds for c in found if c.phase.number == number), 0.0)
        bar = -np.inf if self._poor else odds - max(T.far_fetched, 0.4 * odds)
        curve = fit.curves[self._place]
        nearby = fit.displacement + fit.data.width * np.arange(-1, 1.1, 0.5)
        return [
            c
            for c in found
            if (c.odds > bar or self._same_formula(c.phase, self._phase))
            and c.height > 0.25 * curve.max()
            and np.interp(c.q + nearby, fit.data.q, curve).max() > 0.1 * curve.max()
        ]

    def _worth_a_trial(self, found: list[PhaseCandidate]) -> list[PhaseCandidate]:
        """The first few, a few common ones, and the phase's own forms with two edges exchanged."""
        others = [c for c in found if c.phase.number != self._phase.number]
        late = [c for c in others[_MOST_RIVALS:] if self._catalogue.library.common[c.phase.number]]
        chosen = others[:_MOST_RIVALS] + late[:_MOST_HIDDEN]
        return chosen + [
            replace(c, strain=IDENTITY * c.strain[:3].mean())
            for c in [c for c in found if c.phase == self._phase] + chosen
            if self._may_swap_edges(c)
        ]

    def _may_swap_edges(self, candidate: PhaseCandidate) -> bool:
        """A nearly tetragonal cell fits almost as well with two edges exchanged."""
        same = self._same_formula(candidate.phase, self._phase)
        entry = self._catalogue.get(candidate.phase) if same else None
        if entry is None or len(entry.basis) < 3 or entry.peaks.structure.computed:
            return False
        edges = np.sort(entry.peaks.structure.cell[:3])
        return bool(np.any(edges[1:] < 1.01 * edges[:-1]))

    def _variants(self, phases: list[Phase]) -> list[PhaseCandidate]:
        classes, present = self._catalogue.library.classes, {p.number for p in self._rest.phases}
        others = {
            phase._replace(variant=variant)
            for phase in phases
            if phase.number not in present
            for variant in range(len(classes[phase.number]))
        }
        return self._scans.of(self._rest, others - {*phases}, self._observed, remember=False)

    def _try(self, candidates: list[PhaseCandidate]) -> Iterator[_Outcome]:
        fit, place, rest = self._fit, self._place, self._rest
        for candidate in candidates:
            entry = self._catalogue.get(candidate.phase)
            if entry is None:
                continue
            trial = candidate.tried(rest, entry, fit.thetas[place])
            likeness = _likeness(trial.curves[-1], fit.curves[place])
            if likeness < _SAME_PEAKS or not plausible(trial.thetas[-1]):
                continue
            if trial.cost - fit.cost < 0.25 * (rest.cost - fit.cost):
                trial = trial.refined(8)
            polymorph = self._same_formula(candidate.phase, self._phase)
            isotype = len(entry.basis) == len(fit.entries[place].basis) and likeness > _SAME_LATTICE
            gain = _better_fit(trial, fit, place, self._lines)
            if gain < -3 * T.far_fetched and not (isotype or polymorph):
                continue
            standing = self._standing(trial, len(rest.entries), polymorph)
            by_chemistry, by_cell, by_fit = standing - self._own_standing(polymorph)
            by_fit += gain
            if isotype and not polymorph:
                by_fit = np.clip(by_fit, -T.poor_file, T.poor_file)
            yield _Outcome(candidate.phase, trial, by_chemistry, by_cell, by_fit)

    def _standing(self, fit: Fit, place: int, polymorph: bool) -> np.ndarray:
        """A phase's log odds by its chemistry, by its cell, and by the peaks it adds or leaves.

        A phase may turn into its `polymorph` at any frame, so between those the series has no say,
        and the lower symmetry must earn each of its extra parameters.
        """
        evidence = weigh(fit, place, self._expected, remember=self._remember and not polymorph)
        left = np.count_nonzero(foreign(fit, leftover_peaks(fit))[1] > T.unknown_height / 2)
        return np.array(
            [
                evidence.presence + self._expected.by_elements(fit.entries),
                evidence.cell if polymorph else evidence.rough_cell,
                (evidence.missing + left * np.log(T.line_missing)) / 2,
            ]
        )

    @cached_property
    def _lines(self) -> int:
        return len(lines_of(self._fit, self._place).column)

    def _same_formula(self, a: Phase, b: Phase) -> bool:
        formulas = self._catalogue.library.formulas
        return formulas[a.number] == formulas[b.number]


def _came_close(outcome: _Outcome, best: _Outcome) -> bool:
    return best.odds - outcome.odds < 2 * T.far_fetched


def _far_fetched(outcome: _Outcome, best: _Outcome) -> bool:
    """Whether a phase is too unlikely to list, all told or for the cell that it needs."""
    by_cell = best.by_cell - outcome.by_cell
    return best.odds - outcome.odds > T.far_fetched or by_cell > T.far_fetched / 2


def _better_fit(trial: Fit, fit: Fit, place: int, lines: int = 0) -> float:
    """The log likelihood ratio of two fits of the peaks that one phase has.

    What the better fit leaves beyond noise is an error of unknown size that both models share.
    Integrating over that size gives Student's likelihood, which is χ² / 2 for a good fit.
    """
    better = min(trial, fit, key=lambda each: each.cost)
    noise = fit.noise * fit.data.variance
    under = fit.curves[place] ** 2 > noise
    excess = max(float(fit.weight[under] @ (better.residual**2 - noise)[under]), 0.0)
    gain, errors = fit.cost - trial.cost, max(T.systematic_errors, lines)
    return float(np.sign(gain) * errors / 2 * np.log1p(abs(gain) / (errors + excess)))


def without_mimics(fit: Fit, kept: Collection[int]) -> Fit:
    """Drop a phase whose work the others can do: two look-alikes always fit better than one."""
    matrix, _ = k.normal_equations(fit.curves, fit.weight, fit.residual)
    norms = np.sqrt(matrix.diagonal()) + 1e-15
    likeness = (matrix / np.outer(norms, norms) - np.eye(len(norms))).max(axis=1, initial=0)
    simpler = []
    for place in np.flatnonzero(likeness > _SOME_PEAKS).tolist():
        phase = fit.phases[place]
        if phase.twin or phase.number not in kept:
            trial = fit.without(place).refined(12)
            if _better_fit(trial, fit, place) > -T.indistinct:
                simpler.append(trial)
    return without_mimics(min(simpler, key=lambda trial: trial.cost), kept) if simpler else fit


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-30))
