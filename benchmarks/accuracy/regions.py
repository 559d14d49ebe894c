"""Maps of whole spreads against what is known of them. Scores are Fowlkes-Mallows indices.

python -m benchmarks.accuracy.regions [SPREADS_FOLDER [LIBRARY]]

LIBRARY is `inorganic` extended with the known compounds; without it Bi-Cu-V-O is left out.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from periodictable.formulas import formula
from phasewatch.analysis.regions import MapSettings, Points, Spread, fowlkes_mallows, map_spread
from phasewatch.simulators import simulate_wafer
from phasewatch.storage.spreads import read_spread
from scipy.optimize import linear_sum_assignment

SPREADS = "../shared/data/spreads"
WAFERS = range(1000, 1020)  # None of these was used to choose a default.
LACKING = ("Bi12V2O23", "Bi8V2O17", "Bi4.1Cu0.2V1.7O10.6")
"""The published phases of Bi-Cu-V-O that the library has no structure of."""


def score(spread, regions=None):
    return fowlkes_mallows(spread.labels, map_spread(spread, MapSettings(regions=regions)).regions)


def show(what, scores):
    span = f" ({min(scores):.2f} to {max(scores):.2f})" if len(scores) > 1 else ""
    print(f"{what}: {np.median(scores):.3f}{span}", flush=True)


def alloy(folder):
    spread = read_spread(folder / "fe-ga-pd.npz")
    rng = np.random.default_rng(0)
    show("Fe-Ga-Pd", [score(spread)])
    parts = [spread.take(rng.permutation(278)[:250]) for _ in range(10)]
    show("  10 subsamples of 90%", [score(part) for part in parts])


def synthetic_oxide(folder):
    path = folder / "al-li-fe-o-synthetic.npz"
    spread = read_spread(path)
    weights = np.load(path)["phase_weights"]
    found = map_spread(spread)
    show("Al-Li-Fe-O", [fowlkes_mallows(spread.labels, found.regions)])
    fractions = found.amounts.fractions
    order = linear_sum_assignment(-weights.T @ fractions)[1]
    errors = np.abs(fractions[:, order] - weights)
    print(
        f"  errors of its {fractions.shape[1]} components' amounts: mean {errors.mean():.3f}, "
        f"{np.mean(errors <= 0.05):.0%} within 0.05, largest {errors.max():.2f}"
    )
    size = 0.01 * spread.intensity.max(axis=1, keepdims=True)
    noisy = spread.intensity + size * np.random.default_rng(0).normal(
        size=(3, *spread.intensity.shape)
    )
    show("  3 draws of 1% noise", [score(replace(spread, intensity=each)) for each in noisy])


def metals_of(text):
    """A formula's Bi, Cu and V in percent, by which names from two sources are matched."""
    atoms = {atom.symbol: count for atom, count in formula(text.removesuffix("+x")).atoms.items()}
    counts = np.array([atoms.get(symbol, 0) for symbol in ("Bi", "Cu", "V")])
    return 100 * counts / max(counts.sum(), 1)


def measured_oxide(folder, library):
    path = folder / "bi-cu-v-o.npz"
    spread = read_spread(path)
    published = np.load(path)
    start = time.process_time()
    found = map_spread(spread, MapSettings(model=library))
    seconds = time.process_time() - start
    show(f"Bi-Cu-V-O, in {seconds:.0f} CPU s", [fowlkes_mallows(spread.labels, found.regions)])
    formulas = np.array([name.split("_")[0] for name in published["phase_names"]])
    theirs = formulas[published["phase_weights"].argmax(axis=1)]
    ours = np.array(found.amounts.formulas)[found.amounts.fractions.argmax(axis=1)]
    same = [
        np.allclose(metals_of(a), metals_of(b), atol=1) for a, b in zip(theirs, ours, strict=True)
    ]
    held = ~np.isin(theirs, LACKING)
    print(f"  the published main phase at {np.mean(same, where=held):.0%} of {held.sum()} points")
    print(f"  at the other {np.sum(~held)}, {np.mean(ours[~held] != ''):.0%} get another's name")


def cells(folder):
    folder = folder / "cr-fe-v-o"
    paths = [folder / f"reference_lp_{axis}.csv" for axis in "abc"]
    published = np.array([np.loadtxt(path, delimiter=",", skiprows=1) for path in paths])
    iron = published[0, :, 0]
    points = Points(np.c_[1 - iron, iron, np.ones(len(iron))], ("Cr", "Fe", "V"))
    patterns = np.load(folder / "CrFeVO_data.npy")[::-1]  # They run from the iron-rich end.
    spread = Spread(points, np.load(folder / "CrFeVO_q.npy"), patterns, "q_nm^-1")
    lengths = map_spread(spread, MapSettings(model=str(folder))).amounts.cells[:, 0, :3]
    print(f"Cr-Fe-V-O, worst cell length: {np.abs(lengths / published[:, :, 1].T - 1).max():.2%}")


def simulated():
    show("20 simulated films", [score(simulate_wafer(seed, 300)) for seed in WAFERS])
    mixed = [simulate_wafer(seed, 300, equilibrium=True) for seed in WAFERS[:5]]
    show("5 simulated wafers that mix by the lever rule", [score(each) for each in mixed])


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else SPREADS)
    alloy(folder)
    synthetic_oxide(folder)
    cells(folder)
    if len(sys.argv) > 2:
        measured_oxide(folder, sys.argv[2])
    simulated()
