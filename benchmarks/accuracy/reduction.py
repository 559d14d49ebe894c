"""Patterns against pyFAI's, and G(r) against PDFgetX3's, on public measurements.

Run as `python -m benchmarks.accuracy.reduction [DATA_FOLDER]`.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import pyFAI
from phasewatch.analysis.reduction import (
    BackgroundSettings,
    IntegrationSettings,
    Integrator,
    PDFSettings,
    compute_pdf,
    subtract_background,
)
from phasewatch.storage.files import read_frame, read_pattern, read_pdf

FRAMES = [
    ("ni-xpd-light-dark", "Ni_light_frame", "Ni_dark_frame", "calibration_for_detector"),
    ("ni-xpd-2017", "Ni_dark_subtracted", None, "refined"),
    ("ceo2-pilatus1m", "CeO2_Pilatus1M", None, "orientation2"),
]


def frames(data):
    print(
        "frame: difference from pyFAI / maximum; strongest peak kept by automask; first G(r) peak"
    )
    for name, light, dark, poni in FRAMES:
        folder = data / "frames" / name
        frame, poni = read_frame(folder / f"{light}.tiff"), folder / f"{poni}.poni"
        dark = None if dark is None else read_frame(folder / f"{dark}.tiff")
        bad = (frame < 0) & (frame.dtype.kind == "i")
        if dark is not None:
            bad = (frame == 65535) | (dark == 65535)
        theirs = pyFAI.load(str(poni)).integrate1d(
            np.where(bad, -1e6, frame), 1500, unit="q_A^-1", dark=dark, dummy=-1e6
        )
        ours, masked = (
            Integrator(poni, frame.shape, 1500, settings=IntegrationSettings(automask=on))(
                frame, dark
            )
            for on in (False, True)
        )
        top = np.nanmax(ours.intensity)
        difference = np.nanmax(np.abs(ours.intensity - theirs.intensity)) / top
        line = f"  {name}: {difference:.1e}; {np.nanmax(masked.intensity) / top:.3f}"
        if name.startswith("ni"):
            pdf = compute_pdf(ours, "Ni", PDFSettings(rmin=1.5, rmax=3, rstep=0.001))
            line += f"; {pdf.r[pdf.g.argmax()]:.3f} Å"
        print(line)


def references(data):
    print("reference: Pearson over 1.2–20 Å; their scale / ours; background scale, theirs and auto")
    folder = data / "pdfgetx3"
    for row in csv.DictReader((folder / "references.csv").read_text().splitlines()):
        axis = ("2th_deg", 0.270793) if row["dataformat"] == "twotheta" else ()
        pattern, scales = read_pattern(folder / row["input"], *axis), ""
        if row["background"] and float(row["scale"]):
            blank = read_pattern(folder / row["background"], *axis)
            given, auto = (
                subtract_background(pattern, blank, BackgroundSettings(scale=scale))
                for scale in (row["scale"], "auto")
            )
            pattern, scales = given.pattern, f"; {given.scale:.3f} and {auto.scale:.3f}"
        limits = PDFSettings(**{key: row[key] for key in ("qmin", "qmax", "qmaxinst", "rpoly")})
        both = compute_pdf(pattern, row["composition"], limits), read_pdf(folder / row["gr"])
        a, b = (np.interp(np.arange(1.2, 20, 0.01), pdf.r, pdf.g) for pdf in both)
        print(f"  {row['gr']}: {np.corrcoef(a, b)[0, 1]:.5f}; {a @ b / (a @ a):.3f}{scales}")


if __name__ == "__main__":
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    frames(data)
    references(data)
