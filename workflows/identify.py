"""Pattern files to their phases."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..analysis import InputError, OnProgress, Pattern, ignore_progress, map_on_threads
from ..analysis.phases import PhaseFinder, PhaseResult
from ..storage.files import read_pattern


def identify_files(
    files: Sequence[Path],
    finder: PhaseFinder,
    *,
    unit: str | None = None,
    wavelength: str | None = None,
    series: bool = False,
    curves: Path | None = None,
    progress: OnProgress = ignore_progress,
) -> Iterator[tuple[Path, PhaseResult | Exception]]:
    """Yield each file with its result, or with what is wrong with it.

    In a `series` each fit starts from the one before. `curves` is a folder for the fitted curves.
    """
    if curves and len({file.name for file in files}) < len({*files}):
        raise InputError("Two files have the same name, so save their curves in separate runs.")
    follow = finder.series() if series else None

    def identify(file: Path) -> PhaseResult | Exception:
        try:
            pattern = read_pattern(file, unit, wavelength)
            try:
                result = follow([pattern])[0] if follow else finder(pattern)
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
            if curves:
                _write_curves(curves / f"{file.name}.fit", pattern, result)
        except (InputError, OSError) as error:
            return error
        return result

    results = (map if series else map_on_threads)(identify, files)
    for done, pair in enumerate(zip(files, results, strict=True), 1):
        progress("Identifying", done, len(files))
        yield pair


def _write_curves(path: Path, pattern: Pattern, result: PhaseResult) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table = np.column_stack(
        [pattern.q, pattern.intensity, result.fit, pattern.intensity - result.fit]
    )
    header = "q_A^-1 observed fitted residual"
    np.savetxt(path, table[np.isfinite(result.fit)], "%.7g", header=header)
