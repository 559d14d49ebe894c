"""A spread as a folder: a file for each pattern, and a table of points."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

import numpy as np

from ...analysis import InputError, OnProgress, Pattern, describe
from ...analysis.regions import Spread
from ..files import files_of_kind, natural_order, read_pattern, stated_unit
from ._headings import Columns
from ._points import PointTable, find_heading, read_point_table
from ._stored import on_one_grid
from ._tables import read_pair


def read_folder(
    folder: Path,
    table_path: Path | None,
    columns: Columns,
    unit: str | None,
    wavelength: float | str | None,
    skip: Callable[[Exception], None] | None,
    progress: OnProgress,
) -> Spread:
    """Read the patterns in a folder or one below it. A folder of just two tables is a pair."""
    files = [path for depth in ("*", "*/*") for path in folder.glob(depth) if path.is_file()]
    tables = natural_order(files_of_kind("tables", files))
    data = files_of_kind("patterns", files) + tables
    if table_path is None and len(data) == len(tables) == 2:
        return read_pair(data[0], data[1], columns)
    table_path = table_path or _find_table(folder, tables, columns)
    table = read_point_table(table_path, columns)
    if len(data) == len(tables) < min(8, len(table.points)) and not (table.files or table.numbers):
        # The patterns are all in one table, and the others hold properties or notes.
        return read_pair(max(tables, key=lambda path: path.stat().st_size), table_path, columns)
    paths = _files_of(table, table_path, folder, [p for p in data if not p.samefile(table_path)])

    patterns: list[Pattern | None] = []
    errors: dict[int, Exception] = {}
    for done, path in enumerate(paths):
        progress("Reading", done, len(paths))
        try:
            patterns.append(read_pattern(path, unit, wavelength))
        except (InputError, OSError) as error:
            patterns.append(None)
            errors[done] = error
            if skip is None or len(errors) == len(patterns) == min(len(paths), 20):
                raise next(iter(errors.values())) from None
    if skip:
        for error in errors.values():
            skip(error)
    path, first = next((path, p) for path, p in zip(paths, patterns, strict=True) if p)
    q, intensity = on_one_grid([p and (p.q, p.intensity) for p in patterns])
    # A range or a window is given in the files' own unit.
    unit = stated_unit(path) or unit
    if unit == "2th_deg" and first.wavelength:
        x = 2 * np.degrees(np.arcsin(q * first.wavelength / (4 * np.pi)))
    else:
        x, unit = (10 * q, unit) if unit == "q_nm^-1" else (q, "q_A^-1")
    return Spread(
        table.points,
        x.round(9),
        intensity,
        unit,
        first.wavelength,
        properties=table.properties,
        failures={point: describe(error) for point, error in errors.items()},
    )


def _find_table(folder: Path, tables: list[Path], columns: Columns) -> Path:
    def lists_points(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = [line for line in file.read(4000).splitlines() if line.strip(' \t,;|"')]
        return find_heading(lines[:20], columns) is not None

    # Patterns are many and named alike, and their own columns may well be headed x and y.
    families = Counter(map(_family, tables))
    found = [path for path in tables if families[_family(path)] <= 2 and lists_points(path)]
    if len(found) != 1:
        seen = (
            f"{found[0].name} and {found[1].name} both list points"
            if found
            else "no table of points was found"
        )
        raise InputError(f"in {folder} {seen}; name the table after the folder")
    return found[0]


def _family(path: Path) -> tuple[Path, str]:
    return path.parent, re.sub(r"-?[\d.]+", "0", path.name)


def _files_of(table: PointTable, table_path: Path, folder: Path, files: list[Path]) -> list[Path]:
    """Match rows to files: by name, else by the number in the name, else in natural order."""
    if table.files:
        named = {key: path for path in reversed(files) for key in (path.name, path.stem)}
        names = [PureWindowsPath(name).name for name in table.files]
        if any(name in named for name in names):
            if len(set(names)) < len(names):
                raise InputError(f"{table_path} names a file twice; give each point its own")
            return [named.get(name, folder / name) for name in names]
    # Integration programs leave a pattern in several formats; one is enough.
    commonest = dict(Counter(path.suffix.lower() for path in files).most_common(1))
    files = natural_order([path for path in files if path.suffix.lower() in commonest])
    for numbers in table.numbers:
        if numbered := _by_number(numbers, folder, files):
            return numbered
    if len(files) != len(table.points):
        raise InputError(
            f"{folder} has {len(files)} patterns and {table_path.name} has {len(table.points)} "
            "points; add a column of file names or scan numbers, or name it with --columns scan=..."
        )
    return files


def _by_number(cells: list[str], folder: Path, files: list[Path]) -> list[Path] | None:
    """Find each scan number in one file's name. A few may have no file, as when a scan failed."""
    if not all(re.fullmatch(r"\d+(\.0*)?", cell) for cell in cells):
        return None
    wanted = [int(float(cell)) for cell in cells]
    digits = {path: re.findall(r"\d+", path.stem) for path in files}
    best: dict[int, Path] = {}
    for place in (*range(-1, -9, -1), *range(8)):
        pairs = [(int(a[place]), path) for path, a in digits.items() if -len(a) <= place < len(a)]
        counts = Counter(number for number, _ in pairs)
        found = {number: path for number, path in pairs if counts[number] == 1}
        best = max(best, found, key=lambda each: len(each.keys() & wanted))
    matched = len(best.keys() & wanted)
    # As many files as rows, but numbered otherwise, are counted from another start.
    if matched < (1 if len(files) == len(wanted) else 0.8) * len(wanted):
        return None
    return [best.get(number, folder / f"the pattern of scan {number}") for number in wanted]
