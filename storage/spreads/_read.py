"""A spread, in whichever form it was saved."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...analysis import InputError, OnProgress, ignore_progress
from ...analysis.regions import Spread
from ..files import parse_unit, parse_wavelength
from ._headings import Columns
from ._points import read_point_table

Location = str | os.PathLike[str]
UNITS = ("q_A^-1", "q_nm^-1", "2th_deg")


def read_spread(
    source: Location,
    points: Location | None = None,
    *,
    columns: Columns | None = None,
    unit: str | None = None,
    wavelength: float | str | None = None,
    run: str = "latest",
    skip: Callable[[Exception], None] | None = None,
    progress: OnProgress = ignore_progress,
) -> Spread:
    """Read an .npz, a table of patterns, a folder of patterns, or a `run` in a store or server.

    `points` is the table of points, where the source has none. `columns` name its headings, as
    for `read_points`, and also those of the "file" names or "scan" numbers. `unit` and
    `wavelength` (Å, or an anode) say what the files do not. With `skip`, a folder's unreadable
    files are passed to it, and their points have no pattern.
    """
    unit = None if unit is None else parse_unit(unit)
    if unit not in (None, *UNITS):
        raise InputError(f"a spread's axis cannot be in {unit}; use one of {', '.join(UNITS)}")
    length = None if wavelength is None else parse_wavelength(wavelength).wavelength
    path, table = Path(source), None if points is None else Path(points)

    columns = columns or {}
    stored = "://" in str(source) or (path / "catalog.db").exists()
    if stored or path.suffix.lower() == ".npz":
        listed = table and read_point_table(table, columns)
        if stored:
            from ._stored import read_stored

            return read_stored(str(source), run, listed)
        from ._npz import read_npz

        spread = read_npz(path, listed and listed.points, unit, length)
        properties = {**spread.properties, **(listed.properties if listed else {})}
        spread = replace(spread, properties=properties)
    elif path.is_dir():
        from ._folder import read_folder

        spread = read_folder(path, table, columns, unit, wavelength, skip, progress)
    else:
        from ._tables import read_pair

        path.stat()
        if table is None:
            raise InputError(f"{path} is half of a spread; name its patterns, then its points")
        spread = read_pair(path, table, columns)
    return replace(
        spread,
        unit=spread.unit or unit,
        wavelength=spread.wavelength or length,
        name=path.resolve().stem,
    )
