"""A file for each frame's pattern, S(Q), F(Q) and G(r)."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...analysis import PDF, Pattern, Result
from .. import files
from ._paths import frame_ending, new_file, run_path

if TYPE_CHECKING:
    from ..runs import StoredRun

CURVE_FORMATS = {"xye": "intensity", "chi": "intensity", "sq": "fq", "fq": "fq", "gr": "g"}
"""The stored curve that each needs."""
_BLOCK = 256


@dataclass(frozen=True)
class LiveExport:
    """Writes each result's curves into its sample's folder. A file that exists is left alone."""

    folder: Path
    formats: Collection[str]

    def __call__(self, result: Result, sample: str) -> list[Path]:
        """The files that it wrote."""
        written = []
        for kind in self.formats:
            ending = frame_ending(result.frame, result.status, kind)
            path = run_path(Path(self.folder), sample, result.raw_uid, result.detector, ending)
            if not os.path.lexists(path) and write_curve(path, result):
                written.append(path)
        return written


def write_curve(
    path: Path, result: Result, overwrite: bool = False, unit: str | None = None
) -> bool:
    """Write what the suffix names, if the result has it.

    Unless `unit` says otherwise, .xye is in 2θ if the wavelength is known, because Rietveld
    programs take its first column for that, and .chi is in Q, as PDFgetX3's users have it.
    """
    pattern, pdf = result.pattern, result.pdf
    if path.suffix in (".xye", ".chi"):
        if pattern is None:
            return False
        unit = unit or ("2th_deg" if path.suffix == ".xye" and pattern.wavelength else "q_A^-1")
        with new_file(path, overwrite) as draft:
            files.write_pattern(draft, pattern, unit)
        return True
    if pdf is None or (path.suffix != ".gr" and pdf.fq is None):
        return False
    header = {
        "composition": pdf.composition,
        "wavelength": pattern and pattern.wavelength,
        "bgscale": result.background_scale,
    }
    with new_file(path, overwrite) as draft:
        files.write_pdf(draft, pdf, header)
    return True


def stored_results(run: "StoredRun") -> Iterator[Result]:
    """Each frame's curves and status, read a block of frames at a time."""
    keys = [key for key in ("q", "intensity", "sigma", "fq", "r", "g") if run.has(key)]
    for first in range(0, len(run), _BLOCK):
        rows = range(first, min(first + _BLOCK, len(run)))
        blocks = {key: run.array(key, rows) for key in keys}
        for i, row in enumerate(run.table("primary").iloc[rows].to_dict("records")):
            curves = {key: block[i] for key, block in blocks.items() if np.isfinite(block[i]).any()}
            settings, scale = run.settings(row["frame"]), row["background_scale"]
            yield Result(
                frame=row["frame"],
                status=row["status"],
                pattern=_pattern(curves, settings),
                pdf=_pdf(curves, settings),
                background_scale=scale if np.isfinite(scale) else None,
            )


def _decimal(values: np.ndarray) -> np.ndarray:
    """Stored as float32, an r of 0.01 would otherwise be written as 0.00999999978."""
    return values.astype(float).round(5)


def _pattern(curves: Mapping[str, np.ndarray], settings: Mapping[str, Any]) -> Pattern | None:
    if "intensity" not in curves:
        return None
    kept = np.isfinite(curves["q"])
    return Pattern(
        curves["q"][kept].astype(float),
        curves["intensity"][kept],
        curves["sigma"][kept] if "sigma" in curves else None,
        wavelength=settings.get("wavelength"),
        doublet=settings.get("doublet"),
        geometry=settings.get("pattern_geometry", "transmission"),
        corrections=frozenset(settings.get("corrections", ())),
    )


def _pdf(curves: Mapping[str, np.ndarray], settings: Mapping[str, Any]) -> PDF | None:
    if "g" not in curves:
        return None
    kept, q, fq = np.isfinite(curves["r"]), None, curves.get("fq")
    if fq is not None:
        q, fq = curves["q"][np.isfinite(fq)].astype(float), fq[np.isfinite(fq)]
    composition = settings.get("composition")
    limits = settings.get("qmin"), settings.get("qmax")
    return PDF(_decimal(curves["r"][kept]), curves["g"][kept], *limits, q, fq, composition)
