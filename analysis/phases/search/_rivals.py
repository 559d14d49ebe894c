"""Choose between look-alikes, and list those that the data cannot rule out."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model import _kernels as k
from ..model._catalogue import Catalogue, Phase
from ..model._fit import Fit
from ..model._priors import plausible
from ._candidates import Candidate, Candidates
from ._cells import IDENTITY
from ._evidence import weigh
from ._expectation import Expectation
from ._leftovers import foreign, leftover_peaks
from ._lines import lines_of
from ._observed import observed_peaks
from ._offer import Offer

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
    theta: np.ndarray
    """The winner's parameters at the time."""

    def holds(self, fit: Fit) -> bool:
        """False once the winner's cell has changed shape by enough to have changed symmetry."""
        change = (fit.thetas[fit.phases.index(self.winner)] - self.theta)[k.DISTORTION : k.TEXTURE]
        return bool(np.linalg.norm(change) * np.median(fit.data.q) < T.drift * fit.data.width)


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


def contest(
    fit: Fit, place: int, catalogue: Catalogue, candidates: Candidates, expected: Expectation
) -> tuple[Fit, Rivalry]:
    """Try a phase's look-alikes and other variants in its place. Returns the best fit."""
    phase, formulas = fit.phases[place], catalogue.library.formulas
    rest, poor = fit.without(place), fit.errors[place] > T.poor_fit
    own = cache(partial(_standing, fit, place, expected))
    outcomes = [_Outcome(phase, fit)]
    for candidate in _rivals(fit, place, catalogue, candidates, expected.offer):
        entry = catalogue.get(candidate.phase)
        if entry is None:
            continue
        trial = candidate.tried(rest, entry)
        likeness = _likeness(trial.curves[-1], fit.curves[place])
        if likeness < _SAME_PEAKS or not plausible(trial.thetas[-1]):
            continue
        if trial.cost - fit.cost < 0.25 * (rest.cost - fit.cost):
            trial = trial.refined(8)
        polymorph = formulas[candidate.phase.number] == formulas[phase.number]
        standing = _standing(trial, len(rest.entries), expected, polymorph)
        by_chemistry, by_cell, by_fit = standing - own(polymorph)
        by_fit += _better_fit(trial, fit, place, len(lines_of(fit, place).column))
        isotype = len(entry.basis) == len(fit.entries[place].basis) and likeness > _SAME_LATTICE
        if isotype and not polymorph:
            by_fit = np.clip(by_fit, -T.poor_file, T.poor_file)
        outcomes.append(_Outcome(candidate.phase, trial, by_chemistry, by_cell, by_fit))

    outcomes.sort(key=lambda outcome: -outcome.odds)
    best, fit = outcomes[0], outcomes[0].fit
    number = best.phase.number
    alike = [
        each.phase.number
        for each in outcomes
        if _is_alternative(each, best, formulas[each.phase.number] == formulas[number])
    ]
    if poor:
        others = [each.fit for each in outcomes if each.phase.number not in (number, phase.number)]
        fit = _with_hidden(fit, others[:_MOST_HIDDEN], expected)
    return fit, Rivalry(
        winner=best.phase,
        alternatives=tuple(other for other in dict.fromkeys(alike) if other != number),
        rivals=frozenset(each.phase.number for each in outcomes),
        theta=fit.thetas[fit.phases.index(best.phase)],
    )


def _is_alternative(outcome: _Outcome, best: _Outcome, polymorph: bool) -> bool:
    """It fits as well, with a cell that it could have. A polymorph's always could."""
    if best.by_fit - outcome.by_fit > T.indistinct:
        return False
    far_fetched = best.odds - outcome.odds > T.far_fetched
    return polymorph or not (far_fetched or best.by_cell - outcome.by_cell > 1.5 * T.indistinct)


def _with_hidden(fit: Fit, trials: list[Fit], expected: Expectation) -> Fit:
    """A phase that fits poorly may have one of its look-alikes under its peaks."""
    for trial in trials if len(fit.entries) < T.most_phases else ():
        theta = np.concatenate([fit.shared, trial.thetas[-1, k.SHARED :]])
        theta[k.AMOUNT] /= 3
        both = fit.with_phase(trial.entries[-1], theta, 2).refined(10)
        evidence = weigh(both, len(fit.entries), expected)
        if min(evidence.against_chance, evidence.against_relative) > 0:
            return both
    return fit


def _rivals(
    fit: Fit, place: int, catalogue: Catalogue, scans: Candidates, offer: Offer
) -> list[Candidate]:
    phase, rest = fit.phases[place], fit.without(place)
    observed = observed_peaks(rest)
    present = {other.number for other in rest.phases}
    # The scan underrates overlapping lines, so beside a poor fit its weak matches are tried too.
    poor = fit.errors[place] > T.poor_fit
    pool = scans.likely.union(
        offer.polymorphs(phase.number).tolist(), scans.pool(rest).tolist() if poor else []
    )
    found = scans.among(
        rest,
        np.array(sorted(pool - present), int),
        observed,
        -T.indistinct if poor else T.least_match,
    )
    own = max((c.odds for c in found if c.phase.number == phase.number), default=0.0)
    bar = -np.inf if poor else own - max(T.far_fetched, 0.4 * own)
    q, curve = fit.data.q, fit.curves[place] / fit.curves[place].max()
    nearby = fit.displacement + fit.data.width * np.arange(-1, 1.1, 0.5)
    rivals = [
        c
        for c in found
        if c.phase.number != phase.number
        and c.odds > bar
        and c.height > 0.25 * fit.curves[place].max()
        and np.interp(c.q + nearby, q, curve).max() > 0.1
    ][:_MOST_RIVALS]
    formulas = catalogue.library.formulas
    for candidate in [c for c in found if c.phase == phase] + rivals:
        same = formulas[candidate.phase.number] == formulas[phase.number]
        entry = catalogue.get(candidate.phase) if same else None
        if entry and len(entry.basis) > 2 and not entry.peaks.structure.computed:
            # A nearly tetragonal cell fits almost as well with two edges exchanged.
            rivals.append(replace(candidate, strain=IDENTITY * candidate.strain[:3].mean()))
    if phase.number not in present:
        count = len(catalogue.library.classes[phase.number])
        variants = {phase._replace(variant=variant) for variant in range(count)} - {phase}
        rivals += scans.of(rest, variants, observed, remember=False)
    return rivals


def _standing(fit: Fit, place: int, expected: Expectation, polymorph: bool) -> np.ndarray:
    """A phase's log odds by its chemistry, by its cell, and by the peaks that it adds or leaves.

    A phase may turn into its `polymorph` at any frame, so between those the series has no say,
    and the lower symmetry must earn each of its extra parameters.
    """
    evidence = weigh(fit, place, expected, remember=not polymorph)
    left = np.count_nonzero(foreign(fit, leftover_peaks(fit))[1] > T.unknown_height / 2)
    return np.array(
        [
            evidence.presence + expected.by_elements(fit.entries),
            evidence.cell if polymorph else evidence.rough_cell,
            (evidence.missing + left * np.log(T.line_missing)) / 2,
        ]
    )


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
