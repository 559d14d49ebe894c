"""A frame of a series, with its crystal and clusters, beside PDFfit2 on the crystal alone.

PDFfit2 is told the phase, fits the same points, and starts from its fit of the frame before.
"""

import time

import numpy as np
from phasewatch.analysis.clusters import ClusterFinder, load_bundle
from phasewatch.analysis.crystals import CrystalFinder

from benchmarks.accuracy.crystals import SERIES, crystallisation, structure_of
from benchmarks.accuracy.crystals_pdffit2 import Refinement
from benchmarks.speed._timing import Row, best_of

FRAMES = 100
PEER_FRAMES = 3
TOLERANCE = 1e-4


def peer_seconds(structure, pdfs, size):
    refinement = Refinement(structure, structure.cell[:3], size, qdamp=0)
    r_range = 1.5, pdfs[0].r[-1]
    refinement.fit(pdfs[0], r_range, 10 * TOLERANCE)
    start = time.perf_counter()
    for pdf in pdfs[1:]:
        refinement.fit(pdf, r_range, TOLERANCE)
    return (time.perf_counter() - start) / len(pdfs[1:])


def rows():
    clusters = ClusterFinder()
    crystals = CrystalFinder()
    sizes = np.repeat([16, 19, 22, 26], FRAMES // 4)
    shares = np.linspace(0, 1, FRAMES)

    def follow(pdfs):
        series = crystals.series()
        for pdf, alone in zip(pdfs, clusters.series()(pdfs), strict=True):
            series.beside(pdf, alone)

    for metal in ("W", "Mo"):
        name, formula, group = SERIES[metal]
        cluster = load_bundle().cluster(name)
        structure = structure_of(crystals.library, formula, group)
        pdfs = list(crystallisation(cluster, structure, metal, sizes, shares, 0.01))
        ours = best_of(lambda pdfs=pdfs: follow(pdfs), 2) / FRAMES
        late = 4 * FRAMES // 5
        theirs = peer_seconds(structure, pdfs[late : late + 1 + PEER_FRAMES], sizes[late])
        what = f"a G(r) to 40 Å, as {cluster.formula} becomes {formula}, searches included"
        yield Row(what, ours, "PDFfit2, the crystal alone", theirs, 50)
