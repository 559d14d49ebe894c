"""G(r) files to their crystals."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..analysis import AnalysisSettings, InputError, OnProgress, Result, ignore_progress
from ..analysis.crystals import CrystalSettings
from ..storage.files import read_pdf
from ._each_file import FileAnalysis, each_file


def identify_crystals(
    files: Sequence[Path],
    settings: CrystalSettings,
    *,
    series: bool = False,
    curves: Path | None = None,
    progress: OnProgress = ignore_progress,
) -> Iterator[tuple[Path, Result | Exception]]:
    """Yield each file with its result, whose `crystals` is set, or with what is wrong with it.

    Parameters
    ----------
    series
        Whether each fit starts from the one before.
    curves
        A folder for each file's fit, as NAME.fit with the columns r, G and fit.
    """
    if curves and len({file.name for file in files}) < len({*files}):
        raise InputError("Two files have the same name, so save their curves in separate runs.")
    analyse = FileAnalysis(AnalysisSettings(crystals=settings), series=series)

    def work(file: Path) -> Result:
        result = analyse(file, Result(pdf=read_pdf(file)))
        assert result.pdf
        if curves and result.crystals and result.crystals.crystals:
            curves.mkdir(parents=True, exist_ok=True)
            fit = result.crystals.fit
            columns = np.column_stack([result.pdf.r, result.pdf.g, fit])[np.isfinite(fit)]
            header = f"Rw = {result.crystals.rw:.4f}\nr G fit"
            np.savetxt(curves / f"{file.name}.fit", columns, "%.6g", header=header)
        return result

    yield from each_file(work, files, in_order=series, stage="Identifying", progress=progress)
