"""How often the network shortlists the true phases, from a library that it did not learn.

    python -m benchmarks.accuracy.shortlist [LIBRARY] [--fit]

Beside it stand two classical shortlists, on the same lines and the same curve: a peak index and a
correlation. No elements are given. A measured sample's phase counts as found at the rank of the
first entry with its composition; those sets need ../shared. With --fit, the whole search runs
on the measured sets with the network, and with the peak index or random numbers in its place.
"""

import argparse
import time
from collections import Counter, defaultdict
from functools import partial

import numpy as np
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings, proposer_input
from phasewatch.analysis.phases.crystal import parse_formula
from phasewatch.analysis.phases.network._evidence import SHIFTS
from phasewatch.analysis.phases.network._features import UNMEASURED
from phasewatch.analysis.phases.network._sticks import ROWS, add_up, look_ups
from phasewatch.training.phases import learnt_phases, simulate_mixtures
from scipy.ndimage import maximum_filter1d
from scipy.signal import find_peaks

from .phases_data import DATA, SETS, measured

RANKS = (1, 5, 30, 100, 600)
SPREAD = 4  # of a classical score, in the log odds that the search expects


def peak_index(curve):
    """Whether a peak lies within 0.4% of each Q. A line counts by the root of its area."""
    marks = np.zeros_like(curve)
    marks[find_peaks(curve.clip(0), prominence=0.15)[0]] = 1
    return maximum_filter1d(marks, 5)


def correlation(curve):
    """Of the roots of both intensities, with 0.2% of Q as tolerance."""
    return maximum_filter1d(curve.clip(0), 3)


class Classical:
    """Sums what `read` makes of a curve under each phase's lines, at the best shift.

    A measured cell may be 1% off, and a computed one from 1% too small to 3% too large.
    """

    def __init__(self, read, library):
        rows, shares = look_ups(library.sticks.q, library.sticks.area)
        roots = np.sqrt(library.sticks.area) * (shares > 0)
        weights = roots / np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-9)
        shift = np.arange(SHIFTS) - SHIFTS // 2
        offsets = np.where([abs(shift) <= 5, shift >= -5], 0, -300).astype(np.float32)
        self.read = read
        self.phases = offsets, rows % ROWS, weights, np.array(library.computed)

    def scores(self, curve, offered):
        y, inside = self.read(curve), curve != UNMEASURED
        # So large a factor turns the kernel's soft maximum over the shifts into a plain one.
        table = np.pad(100 * (y - y[inside].mean()) * inside, SHIFTS // 2).astype(np.float32)
        return add_up(table, *self.phases, offered)

    def __call__(self, q, intensity, offered):
        scores = self.scores(proposer_input(q, intensity), offered)
        return SPREAD * (scores - scores.mean()) / (scores.std() + 1e-9)


def random_numbers(rng, q, intensity, offered):
    return rng.normal(0, SPREAD, len(offered))


def composition(formula):
    """Without hydrogen, which structures often lack."""
    amounts = {e: n for e, n in parse_formula(formula).items() if e != "H"}
    return frozenset((e, round(n / sum(amounts.values()), 2)) for e, n in amounts.items())


def simulated_sets(library, count):
    rng = np.random.default_rng(0)
    chosen = rng.permutation(np.setdiff1d(np.arange(len(library)), learnt_phases(library)))[:1600]
    structures = [library.classes[i][0] for i in chosen]
    samples = simulate_mixtures(structures, library.computed[chosen], count, 1)
    sets = defaultdict(list)
    for curve, phases, heights, residual in zip(*samples, strict=True):
        kind = "residuals" if residual else "one phase" if phases[1] < 0 else "2 to 5 phases"
        sets[f"simulated, {kind}"].append((curve, [[chosen[p]] for p in phases[heights > 0]]))
    return dict(sorted(sets.items()))


def measured_sets(library, mixtures):
    entries = defaultdict(list)
    for index, formula in enumerate(library.formulas):
        entries[composition(formula)].append(index)
    return {
        name: [
            (
                proposer_input(case.pattern.q, case.pattern.intensity),
                [entries[composition(formula)] for formula in case.truth],
            )
            for case in cases
        ]
        for name, cases in mixtures.items()
    }


def ranks_of(method, cases, offered):
    """Of the true phases that the library has, and the CPU seconds a pattern."""
    ranks, seconds = [], []
    for curve, truths in cases:
        start = time.process_time()
        scores = method.scores(curve, offered)
        seconds.append(time.process_time() - start)
        ranks += [np.sum(scores >= scores[entries].max()) for entries in truths if entries]
    return np.array(ranks), np.median(seconds)


def print_recall(library, methods, sets):
    title = f"% among the first, of {len(library):,} phases"
    print(f"{title:46}{''.join(f'{rank:6}' for rank in RANKS)}  phases    ms")
    for name, cases in sets.items():
        for label, method in methods.items():
            ranks, seconds = ranks_of(method, cases, np.arange(len(library)))
            shares = "".join(f"{100 * np.mean(ranks <= rank):6.0f}" for rank in RANKS)
            print(f"{name:32}{label:14}{shares}{len(ranks):8}{1e3 * seconds:6.1f}", flush=True)


def print_fits(model, methods, mixtures):
    """A phase is right if it, or one of its alternatives, has a true composition."""
    finders = {label: PhaseFinder(PhaseSettings(model=model)) for label in methods}
    print(f"\n{'the whole search':46}  true  found  wrong  CPU s a pattern")
    for label, finder in finders.items():
        finder.shortlist = methods[label]
        finder(next(iter(mixtures.values()))[0].pattern)  # loads what is compiled
    for name, cases in mixtures.items():
        for label, finder in finders.items():
            counts, start = Counter(), time.process_time()
            for case in cases:
                truth = {composition(formula) for formula in case.truth}
                answers = [
                    {composition(each.formula) for each in (phase, *phase.alternatives)}
                    for phase in finder(case.pattern).phases
                ]
                counts.update(true=len(truth), found=len(truth & set().union(*answers)))
                counts.update(wrong=sum(not answer & truth for answer in answers))
            seconds = (time.process_time() - start) / len(cases)
            numbers = f"{counts['true']:6}{counts['found']:7}{counts['wrong']:7}{seconds:17.2f}"
            print(f"{name:30}{label:16}{numbers}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", nargs="?", default="inorganic")
    parser.add_argument("--simulated", type=int, default=1280, help="mixtures")
    parser.add_argument("--sets", nargs="+", default=[*SETS, "rruff-minerals"], help="measured")
    parser.add_argument("--fit", action="store_true", help="run the whole search instead")
    options = parser.parse_args()
    finder = PhaseFinder(PhaseSettings(model=options.library))
    library = finder.library
    methods = {
        "network": finder.shortlist,
        "peak index": Classical(peak_index, library),
        "correlation": Classical(correlation, library),
    }
    mixtures = {name: list(measured(name)) for name in options.sets if DATA.exists()}
    if options.fit:
        methods["random numbers"] = partial(random_numbers, np.random.default_rng(0))
        del methods["correlation"]
        print_fits(options.library, methods, mixtures)
    else:
        sets = simulated_sets(library, options.simulated) | measured_sets(library, mixtures)
        print_recall(library, methods, sets)


if __name__ == "__main__":
    main()
