"""How often a name is false, when the library may lack what is in the sample.

Run as `python -m benchmarks.accuracy.phases_decoys LIBRARY [COUNT]`. Each sample mixes two or three
compounds of one chemical system, with cells, intensities and peak shapes that the library does not
know. It is fitted with the whole library, and again with its main phase taken out, so that every
other phase is a decoy.
"""

import sys

import numpy as np
from phasewatch.analysis import Pattern
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings, reflections_of
from phasewatch.analysis.phases.crystal._formula import parse_formula
from scipy.special import voigt_profile

Q = np.linspace(0.6, 7.5, 2000)
BINS = (0.9, 0.99, 0.999, 1.0001)


def curve_of(structure, rise, fwhm, rng):
    """Unit mass of a structure, `rise` kelvin above a room, as a real sample of it might be."""
    found = reflections_of(structure, 8.2, None)
    mean, even, uneven = (-0.006, 0.012, 0.01) if structure.computed else (0, 0.002, 0.001)
    noise = rng.normal(0, uneven + 3e-6 * rise, (3, 3))
    turns = structure.axes @ structure.rotations @ np.linalg.inv(structure.axes)
    strain = np.mean(turns @ (noise + noise.T) / 2 @ turns.transpose(0, 2, 1), axis=0)
    strain += np.eye(3) * (rng.normal(mean, even) + rise * rng.lognormal(np.log(1.2e-5), 0.5))
    centres = found.q / (1 + np.sum(found.directions @ strain * found.directions, axis=1))
    area = found.area * rng.lognormal(0, 0.15, len(centres))
    area *= np.exp(-rise / 600 * centres**2 / (8 * np.pi**2))
    strong = np.argsort(-area)[:300]
    gauss = np.hypot(fwhm, rng.uniform(0, 0.003) * centres[strong, None]) / 2.355
    lorentz = np.pi / rng.uniform(250, 3000)
    return area[strong] @ voigt_profile(Q - centres[strong, None], gauss, lorentz)


def samples(library, count, seed=0):
    """Yield a pattern, its elements, and its phases' indices with the main one first."""
    rng = np.random.default_rng(seed)
    usable = ~library.volatile & ~(library.pressure > 1)
    studied = usable * np.where(library.common, 30, library.entries @ [3, 0.3]).clip(0, 30)
    while count:
        first = rng.choice(len(library), p=studied / studied.sum())
        elements = {*parse_formula(library.formulas[first]), "O"}
        kin = library.offered(elements)
        if len(elements) > 5 or np.count_nonzero(studied[kin]) < 4:
            continue
        others = rng.choice(kin, rng.integers(1, 3), p=studied[kin] / studied[kin].sum())
        chosen = list({library.formulas[i]: i for i in [*others, first]}.values())[::-1]
        weights = np.sort(0.1 + rng.dirichlet(np.ones(len(chosen))))[::-1]
        rise, fwhm = rng.choice([0, rng.uniform(0, 700)]), rng.uniform(0.012, 0.04)
        structures = [library.classes[i][0] for i in chosen]
        y = sum(w * curve_of(s, rise, fwhm, rng) for w, s in zip(weights, structures, strict=True))
        glass = np.exp(-(((Q - 1.55) / 0.4) ** 2)) + 0.3 + np.exp(-Q)
        y = rng.poisson(
            10 ** rng.uniform(3.5, 5.5) * (y / y.max() + rng.uniform(0.02, 0.2) * glass)
        )
        yield Pattern(Q, y.astype(float), np.sqrt(y), temperature=295 + rise), elements, chosen
        count -= 1


def without(finder, pattern, elements, formula):
    """The answer when no phase of one formula is on offer."""
    offer = finder.offer(elements)
    whole = offer.indices
    formulas = np.array([finder.library.formulas[i] for i in whole])
    offer.indices = whole[formulas != formula]
    offer.polymorphs = lambda index: np.array([index])
    try:
        return finder(pattern, elements)
    finally:
        offer.indices = whole
        del offer.polymorphs


def names(result, truth):
    """For each named phase: its probability, and whether it or an alternative is in the sample."""
    return [
        (p.probability, bool(truth & {a.formula for a in (p, *p.alternatives)}))
        for p in result.phases
    ]


def main(model, count=200, seed=0):
    finder = PhaseFinder(PhaseSettings(model=model))
    drawn = list(samples(finder.library, int(count), int(seed)))
    for given in (True, False):
        whole, lacking, flagged, wanted = [], [], 0, 0
        for pattern, elements, chosen in drawn:
            truth = [finder.library.formulas[i] for i in chosen]
            elements = elements if given else None
            whole += names(finder(pattern, elements), {*truth})
            result = without(finder, pattern, elements, truth[0])
            lacking += names(result, {*truth})
            flagged += result.unknown_phase
            wanted += len(truth)
        print("elements given" if given else "no elements")
        for title, named in (("whole library", whole), ("main phase taken out", lacking)):
            chance, right = np.array(named).T
            groups = np.digitize(chance, BINS)
            by_bin = ", ".join(
                f"from {low}: {right[groups == i].sum():.0f}/{np.sum(groups == i)}"
                for i, low in enumerate(BINS[:-1], 1)
            )
            print(
                f"  {title}: {len(right) - right.sum():.0f} of {len(right)} false; right {by_bin}"
            )
        print(
            f"  found {sum(r for _, r in whole)} of {wanted}; unknown in {flagged} of {len(drawn)}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
