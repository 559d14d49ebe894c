"""Integration, masking, G(r) and files, beside pyFAI, fabio and numpy."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import fabio
import numpy as np
import tifffile
from phasewatch.analysis.reduction import (
    IntegrationSettings,
    Integrator,
    compute_pdf,
    load_geometry,
)
from phasewatch.storage.files import read_frame, read_pattern, write_pattern

from benchmarks.accuracy.reduction import FRAMES
from benchmarks.speed._scenes import scene
from benchmarks.speed._timing import Row, best_of, phasewatch, run

MEASURED = Path("../shared/data/frames")
MINIMAL_SCRIPT = """
import sys, fabio, pyFAI
ai = pyFAI.load("a.poni")
for name in sys.argv[1:]:
    ai.integrate1d(fabio.open(name).data, 1500, unit="q_A^-1", filename="theirs.xy")
"""


def integration(what, target, ai, frame, bins=1500, dark=None):
    """Ours gives uncertainties and a preview as well; pyFAI is asked for neither."""
    integrate = Integrator(ai, frame.shape, bins)
    ours = best_of(lambda: integrate(frame, dark), 10, 3)

    def theirs(algorithm):
        options = {"unit": "q_A^-1", "method": ("bbox", algorithm, "cython"), "dark": dark}
        seconds = best_of(lambda: ai.integrate1d(frame, bins, **options))
        ai.reset_engines()
        return seconds, f"pyFAI, bounding box, {algorithm.upper()}"

    seconds, peer = min(theirs("csc"), theirs("csr"))
    return Row(f"integrate {what}", ours, peer, seconds, target)


def masking(ai, frame):
    integrate = Integrator(ai, frame.shape, 1500, settings=IntegrationSettings(automask=True))
    options = {"unit": "q_A^-1", "method": ("no", "csr", "cython"), "error_model": "azimuthal"}
    theirs = best_of(lambda: ai.sigma_clip_ng(frame, 1500, **options))
    ours = best_of(lambda: integrate(frame), 10)
    return Row("integrate 2048² with automatic masking", ours, "pyFAI sigma_clip_ng", theirs, 3)


def transforms(ai, frame, folder):
    for bins in (1500, 15_000):
        pattern = Integrator(ai, frame.shape, bins)(frame)
        pdf = compute_pdf(pattern, "Ni")
        sines = np.sin(np.outer(pdf.r, pdf.q))
        yield Row(
            f"G(r) from {bins:,} points",
            best_of(lambda pattern=pattern: compute_pdf(pattern, "Ni"), inner=20),
            "numpy, the transform alone, from a stored matrix",
            best_of(lambda sines=sines, pdf=pdf: sines @ pdf.fq),
        )
        write_pattern(folder / "a.qye", pattern)
        yield Row(
            f"read a pattern of {bins:,} points",
            best_of(lambda: read_pattern(folder / "a.qye")),
            "numpy.loadtxt, the numbers alone",
            best_of(lambda: np.loadtxt(folder / "a.qye")),
        )


def commands(ai, frame, folder):
    ai.save(folder / "a.poni")
    tifffile.imwrite(folder / "a.tif", frame)
    yield Row(
        "read a 2048² TIFF",
        best_of(lambda: read_frame(folder / "a.tif"), inner=5),
        "fabio",
        best_of(lambda: fabio.open(folder / "a.tif").data, inner=5),
    )

    options = "--poni", "a.poni", "--bins", 1500, "-o", "out"
    for what, count, target in (("one frame, second use", 1, 1.25), ("100 frames", 100, 2)):
        files = ["a.tif"] * count
        ours, memory = phasewatch("integrate", *files, *options, cwd=folder, repeats=3)
        theirs, _ = run(sys.executable, "-c", MINIMAL_SCRIPT, *files, cwd=folder, repeats=3)
        yield Row(f"`integrate`, {what}", ours, "a minimal pyFAI script", theirs, target, memory)
    more, memory = phasewatch("integrate", *10 * files, *options, cwd=folder)
    yield Row("`integrate`, 1,000 frames", more, "11 times 100 frames", 11 * ours, 1, memory)
    ours, memory = phasewatch("pdf", "out/a.xye", "--composition", "Ni", cwd=folder, repeats=3)
    yield Row("`pdf`", ours, memory=memory)


def integrations() -> Iterator[Row]:
    ai, frame = scene()
    yield integration("2048² uint16", 12, ai, frame)
    yield integration("2048² uint16 with a dark", 12, ai, frame, dark=frame[::-1] // 8)
    yield integration("2048² float32", 12, ai, frame.astype(np.float32))
    yield integration("2048², 10,000 bins", 4, ai, frame, 10_000)
    yield integration("2048², tilted and off-centre", 4, *scene(centre=0.05, tilt=0.5))
    yield integration("Pilatus 2M int32 with gaps", 4, *scene("Pilatus2M", np.int32))
    yield masking(ai, frame)
    for name, light, dark, poni in FRAMES if MEASURED.is_dir() else ():
        folder = MEASURED / name
        frame = read_frame(folder / f"{light}.tiff")
        dark = dark and read_frame(folder / f"{dark}.tiff")
        ai = load_geometry(folder / f"{poni}.poni")
        yield integration(f"the measured {name}", 12, ai, frame, dark=dark)


def rows() -> Iterator[Row]:
    yield from integrations()
    with tempfile.TemporaryDirectory() as folder:
        yield from transforms(*scene(), Path(folder))
        yield from commands(*scene(), Path(folder))
