"""Phase identification on measured mixtures, and on frames from an independent simulator.

Run as `python -m benchmarks.accuracy.phases`. It needs ../shared/data and the benchmarks extra.
"""

import csv
import json
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings
from phasewatch.storage.files import read_pattern

from .phases_frames import hot_mixtures

DATA = Path(__file__).parents[3] / "shared" / "data"
CIFS = DATA / "structures" / "common-powders"
SETS = ("dara-weighed", "iucr-qarr", "autoxrd")


@dataclass
class Mixture:
    pattern: object
    truth: dict
    """Weight fractions, or None, by formula."""


def measured(name):
    folder = DATA / "mixtures" / name
    with open(folder / "labels.csv") as labels:
        for row in csv.DictReader(labels):
            phases = row["phases"].split(";")
            weights = [float(w) for w in row["weight_fractions"].split(";") if w]
            truth = dict(zip(phases, weights or [None] * len(phases), strict=True))
            yield Mixture(read_pattern(folder / row["file"], "2th_deg", "Cu"), truth)


def summary(truths, results, key="formula"):
    exact = hits = named = wanted = 0
    errors = []
    for truth, result in zip(truths, results, strict=True):
        found = {}
        for phase in result.phases:
            found[getattr(phase, key)] = found.get(getattr(phase, key), 0) + phase.weight_fraction
        exact += found.keys() == truth.keys()
        hits, named, wanted = (
            hits + len(found.keys() & truth),
            named + len(found),
            wanted + len(truth),
        )
        if len(truth) > 1:
            errors += [100 * abs(found.get(p, 0) - w) for p, w in truth.items() if w is not None]
    text = f"exact set {exact}/{len(truths)}, F1 {2 * hits / (named + wanted):.3f}"
    if errors:
        text += f", weight error mean {np.mean(errors):.2f} worst {max(errors):.2f} wt%"
    return f"{text}, unknown phase in {sum(result.unknown_phase for result in results)}"


@cache
def finder_without(formula):
    """The library less every phase of one formula, as a folder of CIFs."""
    with tempfile.TemporaryDirectory() as folder:
        for structure, *_ in PhaseFinder().library.classes:
            if structure.formula != formula:
                shutil.copy(CIFS / f"{structure.name}.cif", folder)
        return PhaseFinder(PhaseSettings(model=folder))


def main():
    finder, plain = PhaseFinder(), PhaseFinder(PhaseSettings(model=str(CIFS)))
    for name in SETS:
        mixtures = list(measured(name))
        truths, results = [m.truth for m in mixtures], [finder(m.pattern) for m in mixtures]
        print(f"{name}: {summary(truths, results)}")
        print(f"  without the network: {summary(truths, [plain(m.pattern) for m in mixtures])}")
        flags = []
        for mixture, result in zip(mixtures, results, strict=True):
            if len(truth := mixture.truth) > 1:
                weighed = None not in truth.values()
                largest = max(truth, key=truth.get) if weighed else result.phases[0].formula
                flags.append(finder_without(largest)(mixture.pattern).unknown_phase)
        print(f"  main phase taken out of the library: unknown phase in {sum(flags)}/{len(flags)}")

    patterns, truths = zip(*hot_mixtures(sorted(CIFS.glob("*.cif")), 300), strict=True)
    truths = [{path.stem: weight for path, weight in truth.items()} for truth in truths]
    print(f"hot frames: {summary(truths, [finder(p) for p in patterns], 'name')}")
    print("the network alone, simulated:", json.dumps(finder.library.manifest["scores"]))


if __name__ == "__main__":
    main()
