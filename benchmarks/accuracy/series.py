"""Phases along measured series, beside their authors' refinements and their frames alone.

    python -m benchmarks.accuracy.series [LIBRARY]

LIBRARY is `inorganic` extended by the known compounds. It needs ../shared/data.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace

import numpy as np
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings
from phasewatch.analysis.phases.crystal import parse_formula
from phasewatch.storage.files import read_pattern

from .phases_data import DATA, Y_MN_O, series, y_mn_o_cifs

# The authors' phases that the known compounds hold, by our formula.
TOPAS = {name: name for name in ("YCl3", "Na2CO3", "Mn2O3", "NaCl", "YOCl", "Y2O3", "Y2Mn2O7")}


def weights(result):
    total = Counter()
    for phase in result.phases:
        total[phase.formula] += phase.weight_fraction
    return total


def among_the_rest(result):
    """Weights without Y3O4Cl and the Na-Mn oxides, which the known compounds lack."""
    found = {
        formula: weight
        for formula, weight in weights(result).items()
        if formula != "Y3O4Cl" and parse_formula(formula).keys() != {"Na", "Mn", "O"}
    }
    return {formula: weight / sum(found.values()) for formula, weight in found.items()}


def against_topas(results, rows):
    """The share of phases over 10 wt% that are named, their mean error, and the false share.

    A frame is false if phases that the authors do not have in it pass 5 wt% together. They leave
    Na2CO3 out of some stretches, so it is never false.
    """
    named, errors, false = [], [], []
    for result, row in zip(results, rows, strict=True):
        truth = {formula: float(row[column]) for formula, column in TOPAS.items()}
        found = among_the_rest(result)
        for formula, weight in truth.items():
            if weight > 0.1:
                named.append(formula in found)
                errors.append(abs(found.get(formula, 0) - weight / sum(truth.values())))
        false.append(sum(w for f, w in found.items() if not truth.get(f) and f != "Na2CO3") > 0.05)
    return np.mean(named), np.mean(errors), np.mean(false)


def behind(results, alone):
    """For each frame, by how much the series is behind that frame alone, in its worst phase.

    Both are compared among the phases that the frame alone names.
    """
    gaps = []
    for followed, single in zip(map(weights, results), map(weights, alone), strict=True):
        total = sum(followed[formula] for formula in single) or 1
        gaps.append(max((w - followed[f] / total for f, w in single.items()), default=0))
    return np.array(gaps)


def follow(name, model=None, elements=None):
    """A series' results and labels, after saying how they stand against its frames alone."""
    patterns, rows = series(name)
    finder = PhaseFinder(PhaseSettings(model=model or str(DATA / "series" / name / "cifs")))
    results = finder.series(elements)(patterns)
    gaps = behind(results, [finder(pattern, elements) for pattern in patterns])
    print(f"{name}: over 3 wt% behind its frames alone in {np.sum(gaps > 0.03)} of {len(gaps)}")
    return results, rows


def y_mn_o(title, model):
    results, rows = follow("y-mn-o-17bm", model, Y_MN_O)
    blind = [replace(pattern, temperature=None) for pattern in series("y-mn-o-17bm")[0]]
    blind = PhaseFinder(PhaseSettings(model=model)).series(Y_MN_O)(blind)
    for condition, found in (("with", results), ("without", blind)):
        named, error, false = against_topas(found, rows)
        print(
            f"  {title}, {condition} temperatures: named {named:.1%}, off by {100 * error:.1f} "
            f"wt%, false phases in {false:.1%} of frames"
        )


def battery():
    results, rows = follow("lnmo-danmax")
    spinel = sum(bool(r.phases) and all("LNMO" in p.name for p in r.phases) for r in results)
    cells = ", ".join(f"{phase.cell[0]:.4f}" for phase in results[-1].phases)
    expected = f"{rows[-1]['a_main']}, {rows[-1]['a_second']}"
    print(f"  only spinel in {spinel} of {len(rows)}; last cells {cells} against {expected} Å")


def chromite():
    results, rows = follow("cucr2o4-11bm")
    found = [result.phases[0].space_group.replace(" ", "").split(":")[0] for result in results]
    pairs = [(f, row["symmetry"]) for f, row in zip(found, rows, strict=True)]
    right = [f == symmetry for f, symmetry in pairs if "transition" not in symmetry]
    cell = np.sort(results[0].phases[0].cell[:3]) - sorted(float(rows[0][edge]) for edge in "abc")
    print(f"  symmetry right in {sum(right)} of {len(right)}; at 7 K {abs(cell).max():.4f} Å off")


def titanate():
    results, rows = follow("batio3-xpd")
    lists = [{p.name for p in (r.phases[0], *r.phases[0].alternatives)} for r in results]
    listed = sum(row["phase"] in names for row, names in zip(rows, lists, strict=True))
    alone = sum(len(names) == 1 for names in lists)
    print(f"  the nominal polymorph is listed in {listed} of {len(rows)}; {alone} lists are of one")


def melt(model):
    files = sorted((DATA / "series" / "nacl-crcl3-melt").glob("*.chi"))
    patterns = [read_pattern(file, "q_A^-1") for file in files]
    finder = PhaseFinder(PhaseSettings(model=model))
    for elements in (None, ["Na", "Cr", "Cl"]):
        counts = Counter(p.formula for r in finder.series(elements)(patterns) for p in r.phases)
        print(f"nacl-crcl3-melt, {model}, elements {elements}: {dict(counts)}")


def main(library=None):
    with tempfile.TemporaryDirectory() as folder:
        y_mn_o("its elements' CIFs", y_mn_o_cifs(folder))
    if library:
        y_mn_o("the library", library)
    battery()
    chromite()
    titanate()
    for model in filter(None, ("common-powders", "inorganic", library)):
        melt(model)


if __name__ == "__main__":
    main(*sys.argv[1:])
