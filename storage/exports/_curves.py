"""A file for each frame's pattern, S(Q), F(Q) and G(r)."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ...analysis import Result
from .. import files
from ._paths import frame_ending, new_file, run_path, source_name

CURVE_FORMATS = {"xye": "intensity", "chi": "intensity", "sq": "fq", "fq": "fq", "gr": "g"}
"""The stored curve that each needs."""


@dataclass(frozen=True)
class LiveExport:
    """Writes each result's curves into its sample's folder. A file that exists is left alone."""

    folder: Path
    formats: Collection[str]

    def __call__(self, result: Result, sample: str) -> list[Path]:
        """The files that it wrote."""
        written = []
        source = source_name(result.detector, result.stream)
        for kind in self.formats:
            ending = f"{frame_ending(result.frame, result.status)}.{kind}"
            path = run_path(Path(self.folder), sample, result.raw_uid, source, ending)
            if not os.path.lexists(path) and write_curve(path, result):
                written.append(path)
        return written


def write_curve(
    path: Path, result: Result, overwrite: bool = False, unit: str | None = None
) -> bool:
    """Write what the suffix names, if the result has it. `unit` is that of a pattern's axis."""
    pattern = result.pattern
    pdf = result.pdf
    if path.suffix in (".xye", ".chi"):
        if pattern is None:
            return False
        with new_file(path, overwrite) as draft:
            files.write_pattern(draft, pattern, unit)
        return True
    if pdf is None or (path.suffix != ".gr" and pdf.fq is None):
        return False
    header = {
        "composition": pdf.composition,
        "wavelength": pattern and pattern.wavelength,
        "temperature": pattern and pattern.temperature,
        "bgscale": result.background_scale,
    }
    with new_file(path, overwrite) as draft:
        files.write_pdf(draft, pdf, header)
    return True
