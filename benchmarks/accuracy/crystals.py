"""Crystals from G(r): `python -m benchmarks.accuracy.crystals [--model LIBRARY] [PART ...]`."""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from phasewatch.analysis import Pattern
from phasewatch.analysis.clusters import ClusterFinder, load_bundle
from phasewatch.analysis.crystals import CrystalFinder, CrystalSettings, cut_sphere
from phasewatch.analysis.reduction import PDFSettings, compute_pdf
from phasewatch.storage.files import read_pdf

from benchmarks.accuracy.crystals_pdffit2 import refine

Q = np.arange(10, 441) / 20
MEASURED = {
    "nanoparticles/IrO2_3nm.gr": 136,
    "nanoparticles/CeO2.gr": 225,
    "nanoparticles/Pt.gr": 225,
    "nanoparticles/spinel.gr": 227,
    "pdfgetx3/ni-kapton/Ni.gr": 225,
}
"""Each file's space group."""
# A cluster, and the crystal that it turns into: its formula, space group and elements.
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
        pdfs = crystallisation(load_bundle().cluster(name), structure, metal, sizes, shares, 0.01)
        clusters, crystals = ClusterFinder().series(), finder.series()
        off, wrong = [], []
        for pdf, size, share in zip(pdfs, sizes, shares, strict=True):
            found = crystals.beside(pdf, clusters([pdf])[0])[0]
            said = sum(c.metal_share or 0 for c in found.crystals if c.formula == formula)
            off.append(np.nan if found.unknown_phase else said - share)
            wrong += [(c.size or np.inf) / size - 1 for c in found.crystals]
        print(
            f"{formula}: unknown in {np.isnan(off).sum()} of {len(off)} frames; shares off by "
            f"{np.nanmean(np.abs(off)):.3f}, at most {np.nanmax(np.abs(off)):.3f}; sizes by "
            f"{np.mean(np.abs(wrong)):.1%}, at most {np.max(np.abs(wrong)):.1%}",
            flush=True,
        )


def measured(finder, data):
    for name, group in MEASURED.items():
        pdf = read_pdf(data / name)
        result = finder(pdf)
        found = result.crystals[0]
        structure = finder.library.classes[finder.library.index(found.name)][0]
        fitted = pdf.r[np.isfinite(result.fit)][[0, -1]]
        cell, size, rw = refine(structure, pdf, found, fitted, step=0.1, qdamp=found.qdamp)
        print(
            f"{name}: {found.name} ({'right' if structure.space_group == group else 'WRONG'}); "
            f"cell off by {np.abs(found.cell[:3] / cell - 1).max():.3%}; "
            f"size {found.size or np.inf:.1f} Å, theirs {size:.1f}; "
            f"Rw {result.rw:.3f}, theirs {rw:.3f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["measured", "series"])
    parser.add_argument("--model", default="inorganic")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rmax", type=float, default=40)
    options = parser.parse_args()
    finder = CrystalFinder(CrystalSettings(model=options.model, rmax=options.rmax))
    if "measured" in options.parts:
        measured(finder, options.data)
    if "series" in options.parts:
        series(finder)


if __name__ == "__main__":
    main()
