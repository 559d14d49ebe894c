"""How often the network shortlists the true phases, from a library that it did not learn.

    python -m benchmarks.accuracy.shortlist [LIBRARY]

Beside it stands the classical shortlist: the correlation of a phase's lines with the pattern, at
the best of the same shifts. No elements are given and nothing is fitted. A measured sample's
phase counts as found at the rank of the first entry with its composition. Those need ../shared.
"""

import argparse
import csv
import time
from collections import defaultdict

import numpy as np
from phasewatch.analysis.phases import Proposer, load_library, proposer_input
from phasewatch.analysis.phases.crystal import parse_formula
from phasewatch.analysis.phases.network._evidence import SHIFTS
from phasewatch.analysis.phases.network._features import UNMEASURED
from phasewatch.analysis.phases.network._sticks import ROWS, add_up, look_ups
from phasewatch.storage.files import read_pattern
from phasewatch.training.phases import learnt_phases, simulate_mixtures
from scipy.ndimage import maximum_filter1d

from .phases_data import DATA, SETS, measured

RANKS = (1, 5, 30, 100, 600)


class Correlation:
    """With square roots of both intensities, and a step of the grid as tolerance."""

    def __init__(self, sticks):
        self.rows = look_ups(sticks.q, sticks.area)[0] % ROWS
        roots = np.sqrt(sticks.area)
        self.weights = roots / np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-9)

    def __call__(self, curve):
        y, inside = maximum_filter1d(curve.clip(0), 3), curve != UNMEASURED
        # So large a factor turns the kernel's soft maximum over the shifts into a plain one.
        table = np.pad(100 * (y - y[inside].mean()) * inside, SHIFTS // 2).astype(np.float32)
        offsets, offered = np.zeros((2, SHIFTS), np.float32), np.arange(len(self.rows))
        return add_up(table, offsets, self.rows, self.weights, offered < 0, offered)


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


def measured_sets(library):
    entries = defaultdict(list)
    for index, formula in enumerate(library.formulas):
        entries[composition(formula)].append(index)
    sets = {name: [(m.pattern, list(m.truth)) for m in measured(name)] for name in SETS}
    folder = DATA / "mixtures" / "rruff-minerals"
    with open(folder / "labels.csv") as labels:
        sets[folder.name] = [
            (read_pattern(folder / row["file"], "2th_deg", "Cu"), [row["formula"]])
            for row in csv.DictReader(labels)
        ]
    return {
        name: [
            (proposer_input(p.q, p.intensity), [entries[composition(f)] for f in formulas])
            for p, formulas in cases
        ]
        for name, cases in sets.items()
    }


def ranks_of(score, cases):
    """Of the true phases that the library has, and the CPU seconds a pattern."""
    ranks, seconds = [], []
    for curve, truths in cases:
        start = time.process_time()
        scores = score(curve)
        seconds.append(time.process_time() - start)
        ranks += [np.sum(scores >= scores[entries].max()) for entries in truths if entries]
    return np.array(ranks), np.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", nargs="?", default="inorganic")
    parser.add_argument("--simulated", type=int, default=1280, help="mixtures")
    options = parser.parse_args()
    library = load_library(options.library)
    proposer = Proposer(library.sticks.q, library.sticks.area, library.computed)
    methods = {
        "network": lambda curve: proposer.scores(curve, np.arange(len(library))),
        "correlation": Correlation(library.sticks),
    }
    sets = simulated_sets(library, options.simulated)
    sets |= measured_sets(library) if DATA.exists() else {}
    title = f"% among the first, of {len(library):,} phases"
    print(f"{title:46}{''.join(f'{rank:6}' for rank in RANKS)}  phases    ms")
    for name, cases in sets.items():
        for method, score in methods.items():
            ranks, seconds = ranks_of(score, cases)
            shares = "".join(f"{100 * np.mean(ranks <= rank):6.0f}" for rank in RANKS)
            print(f"{name:32}{method:14}{shares}{len(ranks):8}{1e3 * seconds:6.1f}", flush=True)


if __name__ == "__main__":
    main()
