"""Crystals from G(r): `python -m benchmarks.accuracy.crystals [--model LIBRARY] [PART ...]`."""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from phasewatch.analysis import Pattern
from phasewatch.analysis.clusters import ClusterFinder, ClusterSettings, load_bundle
from phasewatch.analysis.crystals import CrystalFinder, CrystalSettings, cut_sphere
from phasewatch.analysis.reduction import PDFSettings, compute_pdf
from phasewatch.storage.files import read_pdf

from benchmarks.accuracy.crystals_pdffit2 import Refinement

Q = np.arange(10, 441) / 20
MEASURED = {
    "nanoparticles/IrO2_3nm.gr": (136, 25),
    "nanoparticles/CeO2.gr": (225, 30),
    "nanoparticles/Pt.gr": (225, 40),
    "nanoparticles/spinel.gr": (227, 40),
    "pdfgetx3/ni-kapton/Ni.gr": (225, 30),
}
"""Each file's space group, and where the fits end in Å."""
# A cluster, and the crystal that it turns into: its formula and space group.
SERIES = {
    "W": ("icsd_110087_0_1.0rscale", "WO3", 191),
    "Nb": ("model_Nb6O19", "NbO", 221),
    "Mo": ("model_Mo7O24", "MoO2", 14),
    "V": ("2226169_0_1.0rscale", "V2O3", 167),
}


def intensity(cluster, b_iso=0.5):
    """I(Q) for each metal atom, by DebyeCalculator."""
    from debyecalculator import DebyeCalculator

    calculator = DebyeCalculator(Q[0], Q[-1] + 0.01, 0.05, biso=b_iso, device="cpu")
    whole = np.asarray(calculator.iq((list(cluster.elements), cluster.xyz))[1], float)
    return whole / cluster.metal_atoms


def crystallisation(cluster, structure, metal, sizes, shares, noise, seed=0):
    """G(r) of a cluster that gives these shares of its metal to spheres of these diameters.

    The scattering is the Debye sum over all atoms, and goes through the usual reduction.
    """
    rng = np.random.default_rng(seed)
    dissolved = intensity(cluster)
    solid = cache(lambda size: intensity(cut_sphere(structure, size)))
    for size, share in zip(sizes, shares, strict=True):
        total = (1 - share) * dissolved + share * solid(size)
        total = total + noise * dissolved[-1] * rng.normal(size=len(Q))
        yield compute_pdf(Pattern(Q, total), {metal: 1, "O": 3}, PDFSettings(qmax=20, rmax=40))


def structure_of(library, formula, group):
    variants = (library.classes[n][0] for n, each in enumerate(library.formulas) if each == formula)
    return next(each for each in variants if each.space_group == group)


def series(finder):
    sizes = np.repeat([16, 19, 22, 26], 6)
    shares = np.linspace(-0.1, 1.1, len(sizes)).clip(0, 1)
    for metal, (name, formula, group) in SERIES.items():
        structure = structure_of(finder.library, formula, group)
        cluster = load_bundle().cluster(name)
        pdfs = list(crystallisation(cluster, structure, metal, sizes, shares, 0.01))
        # Clusters of another metal alone leave this one unknown.
        for kind, metals in {"known": None, "unknown": ("Bi",)}.items():
            clusters = ClusterFinder(ClusterSettings(metals=metals)).series()
            crystals = finder.series()
            found = [crystals.beside(pdf, clusters([pdf])[0])[0] for pdf in pdfs]
            scores = series_scores(found, structure, sizes, shares)
            print(f"{formula} from a {kind} cluster: {scores}", flush=True)


def series_scores(results, structure, sizes, shares):
    off, wrong = [], []
    others = 0
    for result, size, share in zip(results, sizes, shares, strict=True):
        right = [c for c in result.crystals if c.name == structure.name]
        others += len(result.crystals) - len(right)
        if right and right[0].metal_share is not None:
            off.append(abs(right[0].metal_share - share))
        elif not result.unknown_phase:
            off.append(share)
        wrong += [abs((c.size or np.inf) / size - 1) for c in right]
    return (
        f"a share in {len(off)} of {len(results)} frames, off by {np.mean(off):.3f}, at most "
        f"{max(off):.3f}; sizes by {np.mean(wrong):.1%}, at most {max(wrong):.1%}; "
        f"{others} wrong names"
    )


def measured(model, data):
    for name, (group, rmax) in MEASURED.items():
        finder = CrystalFinder(CrystalSettings(model=model, rmax=rmax))
        pdf = read_pdf(data / name)
        result = finder(pdf)
        found = result.crystals[0]
        structure = finder.library.classes[finder.library.index(found.name)][0]
        fitted = pdf.r[np.isfinite(result.fit)][[0, -1]]
        size = found.size and 1.3 * found.size
        theirs = Refinement(structure, 1.002 * np.array(found.cell[:3]), size, found.qdamp)
        theirs.fit(pdf, fitted, 1e-7)
        # Freed at the start, Qbroad stalls PDFfit2 far from its best fit.
        theirs.values["qbroad"] = 0.02
        rw = theirs.fit(pdf, fitted, 1e-7)
        print(
            f"{name}: {found.name} ({'right' if structure.space_group == group else 'WRONG'}); "
            f"cell off by {np.abs(found.cell[:3] / theirs.edges - 1).max():.3%}; "
            f"size {found.size or np.inf:.1f} Å, theirs {theirs.size:.1f}; "
            f"Rw {result.rw:.3f}, theirs {rw:.3f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["measured", "series"])
    parser.add_argument("--model", default="inorganic")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    if "measured" in options.parts:
        measured(options.model, options.data)
    if "series" in options.parts:
        series(CrystalFinder(CrystalSettings(model=options.model)))


if __name__ == "__main__":
    main()
