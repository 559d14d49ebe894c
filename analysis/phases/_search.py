"""Decide which phases are in a pattern, by adding, dropping and exchanging them."""

from collections.abc import Sequence

import numpy as np

from ._catalogue import Entry
from ._evidence import misfit, support
from ._fit import Fit
from ._scan import Match, scan

THRESHOLD = 25.0
MAX_PHASES = 10
DEBUG = False


def search(fit: Fit, entries: Sequence[Entry], hints: Sequence[int] = ()) -> Fit:
    """Extend and mend a fit. `hints` are library indices to try even if the scan doubts them."""
    barred: set[int] = set()
    for _ in range(2 * MAX_PHASES):
        taken = barred | {*fit.indices}
        matches = scan(fit, [entry for entry in entries if entry.index not in taken])
        trial = _best_addition(fit, matches, hints) if len(fit.entries) < MAX_PHASES else None
        if trial is None:
            break
        before = {*trial.indices}
        fit = prune(trial.refined(8).reweighted().refined(3))
        barred |= before - {*fit.indices}
    for entry in fit.entries:
        fit = _exchange(fit, entry, entries)
    return fit.reweighted().refined()


def prune(fit: Fit) -> Fit:
    """Drop the phases that the data do not need."""
    while fit.entries:
        evidence = support(fit)
        weakest = int(np.argmin(evidence))
        if evidence[weakest] >= THRESHOLD:
            break
        if DEBUG: print("   drop", fit.entries[weakest].peaks.structure.name, evidence[weakest])
        fit = fit.without(weakest).refined(6)
    return fit


def _best_addition(fit: Fit, matches: Sequence[Match], hints: Sequence[int]) -> Fit | None:
    best, best_gain = None, 0.0
    for rank, match in enumerate(matches):
        promising = rank < 4 and match.gain > max(0.3 * matches[0].gain, 0.4 * THRESHOLD)
        if not (promising or (match.entry.index in hints and match.gain > 0.2 * best_gain)):
            continue
        trial = fit.with_phase(match.entry, match.theta)
        gain = fit.cost - trial.cost
        if DEBUG: print("   try", match.entry.peaks.structure.name, round(match.gain), round(gain), misfit(trial)[-1].round(1), round(fit.error, 3))
        if gain > max(best_gain, THRESHOLD * misfit(trial)[-1]):
            best, best_gain = trial, gain
    return best


def _exchange(fit: Fit, entry: Entry, entries: Sequence[Entry]) -> Fit:
    """Put a look-alike in a phase's place, if it fits better."""
    if entry not in fit.entries:
        return fit
    rest = fit.without(fit.entries.index(entry))
    matches = scan(rest, [other for other in entries if other.index not in rest.indices])
    own = next(match.gain for match in matches if match.entry is entry)
    best = fit
    for match in matches[:3]:
        if match.entry is not entry and match.gain > 0.6 * own:
            trial = rest.with_phase(match.entry, match.theta)
            if trial.cost - fit.cost < 0.2 * (rest.cost - fit.cost):
                trial = trial.refined(6)
            if DEBUG: print("   swap", entry.peaks.structure.name, match.entry.peaks.structure.name, round(fit.cost - trial.cost))
            best = min(best, trial, key=lambda candidate: candidate.cost)
    return fit if best is fit else prune(best)
