"""Phase identification on measured mixtures and minerals, and on independently simulated frames.

    python -m benchmarks.accuracy.phases [LIBRARY]

LIBRARY is `inorganic` extended by the known compounds. It needs ../shared/data and the benchmarks
extra.
"""

import sys

import numpy as np
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings
from phasewatch.analysis.phases.crystal import parse_formula

from .phases_data import DATA, SETS, measured
from .phases_frames import hot_mixtures

CIFS = DATA / "structures" / "common-powders"


def summary(truths, results, key="formula"):
    exact = hits = named = wanted = 0
    errors = []
    for truth, result in zip(truths, results, strict=True):
        found = {}
        for phase in result.phases:
            found[getattr(phase, key)] = found.get(getattr(phase, key), 0) + phase.weight_fraction
        exact += found.keys() == truth.keys()
        hits += len(found.keys() & truth)
        named += len(found)
        wanted += len(truth)
        if len(truth) > 1:
            errors += [100 * abs(found.get(p, 0) - w) for p, w in truth.items() if w is not None]
    text = f"exact set {exact}/{len(truths)}, F1 {2 * hits / (named + wanted):.3f}"
    if errors:
        text += f", weight error mean {np.mean(errors):.2f} worst {max(errors):.2f} wt%"
    return f"{text}, unknown phase in {sum(result.unknown_phase for result in results)}"


def same_compound(a, b):
    """Whether two formulae agree to 3 at.% in each element but hydrogen, which files often lack."""
    shares = []
    for formula in (a, b):
        amounts = {e: n for e, n in parse_formula(formula).items() if e != "H"}
        shares.append({e: n / sum(amounts.values()) for e, n in amounts.items()})
    first, second = shares
    return first.keys() == second.keys() and all(abs(first[e] - second[e]) < 0.03 for e in first)


def rank_of(mineral, result):
    """The truth's place in the main phase's list, from 1. 0 if it is not there; None, no list."""
    if not result.phases:
        return None
    [truth], main = mineral.truth, result.phases[0]
    hits = [same_compound(truth, each.formula) for each in (main, *main.alternatives)]
    return hits.index(True) + 1 if any(hits) else 0


def mineral_summary(minerals, results):
    ranks = [*map(rank_of, minerals, results, strict=True)]
    five = sum(rank in range(1, 6) for rank in ranks)
    return (
        f"first {ranks.count(1)}/{len(ranks)}, among five {five}, "
        f"wrong list {ranks.count(0)}, no name {ranks.count(None)}"
    )


def score(model, given):
    finder = PhaseFinder(PhaseSettings(model=model))
    print(f"{model}, {'elements given' if given else 'no elements'}")
    for name in (*SETS, "rruff-minerals"):
        samples = list(measured(name))
        results = [finder(each.pattern, each.elements if given else None) for each in samples]
        if name in SETS:
            print(f"  {name}: {summary([each.truth for each in samples], results)}")
        else:
            print(f"  {name}: {mineral_summary(samples, results)}")


def hot_frames(count=300):
    """Names, and how often the truth lies within 2σ where the set of phases is right."""
    patterns, truths, edges = zip(*hot_mixtures(sorted(CIFS.glob("*.cif")), count), strict=True)
    for model in ("common-powders", "inorganic"):
        results = [*map(PhaseFinder(PhaseSettings(model=model)), patterns)]
        print(f"hot frames, {model}: {summary(truths, results, 'name')}")
        weights, cells = [], []
        for truth, lengths, result in zip(truths, edges, results, strict=True):
            if {phase.name for phase in result.phases} != truth.keys():
                continue
            for phase in result.phases:
                weights.append((phase.weight_fraction - truth[phase.name]) / phase.weight_sigma)
                order = np.argsort(phase.cell[:3])
                off = np.array(phase.cell)[order] - np.sort(lengths[phase.name])
                if abs(off).max() < 0.1:  # or else the two codes chose different cells
                    cells += [*off / np.array(phase.cell_sigma)[order]]
        within = [f"{np.mean(np.abs(each) < 2):.1%} of {len(each)}" for each in (weights, cells)]
        print("  within 2σ: {} weights, {} cell edges".format(*within))


def main(library=None):
    score("common-powders", given=False)
    for model in filter(None, ("inorganic", library)):
        score(model, given=False)
        score(model, given=True)
    hot_frames()


if __name__ == "__main__":
    main(*sys.argv[1:])
