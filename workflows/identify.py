"""Pattern and G(r) files to their phases."""

from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

from ..analysis import AnalysisSettings, InputError, OnProgress, Result, Sample, ignore_progress
from ..analysis.crystals import CrystalSettings
from ..analysis.phases import PhaseSettings
from ..analysis.reduction import Background, BackgroundSettings
from ..storage import exports
from ..storage.files import holds_pdf, read_pattern
from ._each_file import FILE_FAULTS, FileAnalysis, each_file
from .crystals import identify_crystals


def identify(
    files: Sequence[Path],
    settings: PhaseSettings,
    *,
    crystals: CrystalSettings | None = None,
    unit: str | None = None,
    wavelength: str | None = None,
    series: bool = False,
    background: Path | None = None,
    curves: Path | None = None,
    progress: OnProgress = ignore_progress,
) -> Iterator[tuple[Path, Result | Exception]]:
    """Yield each file with its result, or with what is wrong with it.

    Parameters
    ----------
    crystals
        For files that hold G(r), whose results have `crystals` in place of `phases`.
    unit, wavelength
        For files that do not say: "q_A^-1", "q_nm^-1" or "2th_deg"; and Å, or an anode.
    series
        Whether each fit starts from the one before.
    background
        An empty cell's pattern. It is scaled to each pattern and subtracted.
    curves
        A folder for what a full refinement needs: curves, ticks, CIFs and an instrument file.
    """
    if curves and len({file.name for file in files}) < len({*files}):
        raise InputError("Two files have the same name, so save their curves in separate runs.")
    is_pdf = [crystals is not None and _holds_pdf(file) for file in files]
    pdfs = list(compress(files, is_pdf))
    if pdfs and background:
        raise InputError(f"{pdfs[0]} holds G(r); subtract the background with `phasewatch pdf`")
    patterns = [file for file, pdf in zip(files, is_pdf, strict=True) if not pdf]

    def from_patterns() -> Iterator[tuple[Path, Result | Exception]]:
        blank = Background(read_pattern(background, unit, wavelength)) if background else None
        steps = AnalysisSettings(background=BackgroundSettings(scale="auto"), phases=settings)
        analyse = FileAnalysis(steps, Sample(background=blank), series=series)

        def work(file: Path) -> Result:
            result = analyse(file, Result(pattern=read_pattern(file, unit, wavelength)))
            if curves:
                exports.write_handover(curves / file.name, result, analyse.record, overwrite=True)
            return result

        yield from each_file(work, patterns, in_order=series)

    # Each loads its model only when it is first asked.
    sources = {False: from_patterns()}
    if crystals:
        sources[True] = identify_crystals(pdfs, crystals, series=series, curves=curves)
    for done, pdf in enumerate(is_pdf, 1):
        pair = next(sources[pdf])
        progress("Identifying", done, len(files))
        yield pair


def _holds_pdf(file: Path) -> bool:
    try:
        return holds_pdf(file)
    except FILE_FAULTS:
        return False  # its fault is reported when it is read as a pattern
