"""Decide which phases are in a pattern, by adding, dropping and exchanging them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ..model._catalogue import Entry
from ..model._fit import Fit
from ..model._priors import cell_bonus, plausible
from ._evidence import THRESHOLD, misfit, overlap, support
from ._scan import Match, scan

MAX_PHASES = 10
_TRIALS = 6
_HEAD_START, _PER_ELEMENT = 10.0, 3.0  # in χ²


@dataclass(frozen=True)
class Search:
    """The phases on offer, and what is expected of them. Phases are named by library index."""

    entries: Sequence[Entry]
    shortlist: Collection[int] = ()
    """Searched first, and tried even if the scan doubts them."""
    expected: Collection[int] = ()
    """Preferred to a look-alike that fits no better: the last frame's, and declared ones."""
    followed: Collection[int] = ()
    """Named in the last frame, and since refined in small steps: neither doubted nor exchanged."""

    def extend(self, fit: Fit) -> Fit:
        """Add phases for as long as the data support one."""
        barred: set[int] = set()
        for _ in range(2 * MAX_PHASES):
            taken = barred | {*fit.indices}
            others = [entry for entry in self.entries if entry.index not in taken]
            trial = self._best_addition(fit, others) if len(fit.entries) < MAX_PHASES else None
            if trial is None:
                break
            fit = trial.refined(8).reweighted().refined(3)
            fit = self._prune(fit, _entry_bar(fit))
            barred |= {*trial.indices} - {*fit.indices}
        return fit

    def settle(self, fit: Fit) -> Fit:
        """Undo the mistakes of adding phases one at a time, and finish the refinement."""
        for _ in range(3):
            before = fit
            for entry in fit.entries:
                if entry in fit.entries and entry.index not in self.followed:
                    fit = self._exchange(fit, entry)
            if fit is before:
                break
            fit = self.extend(fit)
        return self._prune(_drop_mimics(fit).reweighted().refined())

    def _cost(self, fit: Fit) -> float:
        """What sets of phases are compared by. The small terms decide between look-alikes."""
        expected = sum(index in self.expected for index in fit.indices)
        elements = {e for entry in fit.entries for e in entry.peaks.structure.elements.tolist()}
        as_filed = sum(
            cell_bonus(t, e.priors) for e, t in zip(fit.entries, fit.thetas, strict=True)
        )
        return fit.cost - _HEAD_START * expected + _PER_ELEMENT * len(elements) - as_filed

    def _best_addition(self, fit: Fit, entries: Sequence[Entry]) -> Fit | None:
        # In a large library, the network spares most rounds the scan of everything.
        listed = [e for e in entries if e.index in self.shortlist or e.index in self.expected]
        trial = self._try(fit, scan(fit, listed)) if len(entries) > 100 else None
        return trial or self._try(fit, scan(fit, entries))

    def _try(self, fit: Fit, matches: Sequence[Match]) -> Fit | None:
        best, best_gain, least = None, 0.0, _entry_bar(fit)
        for rank, match in enumerate(matches):
            index, bar = match.entry.index, max(matches[0].gain, least)
            proposed = index in self.shortlist or index in self.expected
            if match.gain < (0.05 if proposed else 0.3 if rank < _TRIALS else np.inf) * bar:
                continue
            trial = fit.with_phase(match.entry, match.theta)
            gain = self._cost(fit) - self._cost(trial)
            if gain > max(best_gain, least * misfit(trial)[-1]) and self._sound(trial)[-1]:
                best, best_gain = trial, gain
        return best

    def _exchange(self, fit: Fit, entry: Entry) -> Fit:
        """Put a look-alike in a phase's place, if it fits better."""
        rest = fit.without(fit.entries.index(entry))
        matches = scan(rest, [other for other in self.entries if other.index not in rest.indices])
        own = next((match.gain for match in matches if match.entry is entry), 0)
        best = fit
        for match in matches[:4]:
            if match.entry is not entry and match.gain > 0.5 * own:
                trial = rest.with_phase(match.entry, match.theta)
                if trial.cost - fit.cost < 0.2 * (rest.cost - fit.cost):
                    trial = trial.refined(8)
                if self._sound(trial).all():
                    best = min(best, trial, key=self._cost)
        return fit if best is fit else self._prune(best)

    def _sound(self, fit: Fit) -> np.ndarray:
        """Which phases are plausible. One that was followed there from frame to frame is."""
        pairs = zip(fit.entries, fit.thetas, strict=True)
        return np.array([e.index in self.followed or plausible(t, e.priors) for e, t in pairs])

    def _prune(self, fit: Fit, least: float = THRESHOLD) -> Fit:
        """Drop the phases that the data do not need, or need only bent out of shape."""
        while fit.entries and (evidence := support(fit) * self._sound(fit)).min() < least:
            fit = fit.without(int(np.argmin(evidence))).refined(6)
        return fit


def _entry_bar(fit: Fit) -> float:
    """The gain in χ² with which a phase is let in on trial.

    Missing phases under broad peaks pass for errors of the others, and so shrink all χ².
    """
    poor = fit.errors.max(initial=0) > 0.04
    return float(np.clip(0.1 * fit.cost, 6, THRESHOLD)) if poor else THRESHOLD


def _drop_mimics(fit: Fit) -> Fit:
    """Drop a phase whose work the others can do: two look-alikes always fit better than one."""
    whole = fit.curves**2 @ fit.weight
    simpler = []
    for place in np.flatnonzero(overlap(fit) > 0.15):
        trial = fit.without(int(place)).refined(12)
        if trial.cost - fit.cost < max(min(0.08 * whole[place], 0.4 * fit.cost), THRESHOLD):
            simpler.append(trial)
    return _drop_mimics(min(simpler, key=lambda trial: trial.cost)) if simpler else fit
