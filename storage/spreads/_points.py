"""Tables of points: compositions, positions and perhaps file names, under any usual headings."""

import csv
import os
import re
from dataclasses import dataclass, field

import numpy as np
from periodictable.formulas import formula

from ...analysis import InputError, blaming
from ...analysis.regions import MAX_POINTS, Points
from ..files import COMMENTS, read_table, read_text
from ._headings import Columns, Headings, adding_up, check_columns


@dataclass(frozen=True, eq=False)
class PointTable:
    """The points, and what the table says of their patterns' files."""

    points: Points
    files: list[str] | None = None
    numbers: list[list[str]] = field(default_factory=list)
    """The columns that may number the files."""
    properties: dict[str, np.ndarray] = field(default_factory=dict)
    """The other columns of numbers, by heading."""


def read_points(path: str | os.PathLike[str], columns: Columns | None = None) -> Points:
    """Read a table with a row a point, and columns for its elements, its x and y, or both.

    `columns` name any headings that cannot be guessed, as `{"x": "m1", "y": "m2", "Co": "cobalt"}`.
    """
    return read_point_table(path, columns).points


def read_point_table(path: str | os.PathLike[str], columns: Columns | None = None) -> PointTable:
    """Read the points, with the columns that tie them to files."""
    check_columns(columns := columns or {})
    text = read_text(path)
    if text.count("\n") > 2 * MAX_POINTS:
        raise InputError(f"{path} has over {MAX_POINTS:,} points; split them")
    lines = [(at, line) for at, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')]
    found = find_heading([line for _, line in lines[:200]], columns)
    if found is None and columns:
        raise InputError(
            f"{path} has no line of headings with {', '.join(columns.values())} above numbers; "
            "spell them in --columns as the table does"
        )
    with blaming(path):
        return _unnamed(path) if found is None else _named(lines, *found, columns)


def find_heading(lines: list[str], columns: Columns) -> tuple[int, list[str], str] | None:
    """Return the line that names the columns, the names, and the separator."""
    for at, heading in enumerate(lines):
        below = [line for line in lines[at + 1 : at + 6] if not _is_comment(line)]
        for separator in ";|\t, ":
            names = _cells(re.sub(r"^#L ", "", heading).lstrip("#%! "), separator)
            if len(names) < 2 or not set(columns.values()) <= set(names):
                continue
            headings = Headings.of(names, columns)
            wanted = [*headings.positions, *headings.components]
            if not wanted or any(np.isfinite(_number(name)) for name in names):
                continue
            for line in below[:2]:  # a row of units may come first
                row = _cells(line, separator)
                fits = len(row) > max(wanted) and abs(len(row) - len(names)) <= (separator != " ")
                if fits and np.isfinite([_number(row[column]) for column in wanted]).all():
                    return at, names, separator
    return None


def _named(
    lines: list[tuple[int, str]], at: int, names: list[str], separator: str, columns: Columns
) -> PointTable:
    headings = Headings.of(names, columns)
    wanted = [*headings.positions, *headings.components]
    body = [(n, _cells(line, separator)) for n, line in lines[at + 1 :] if not _is_comment(line)]
    rows = [row + [""] * (len(names) - len(row)) for _, row in body]
    values = np.array([[_number(cell) for cell in row[: len(names)]] for row in rows])
    # Rows of units come above the points, and notes or totals below them.
    titled = [bool(re.match(r"(?i)total|sum|mean|average", row[0])) for row in rows]
    kept = np.flatnonzero(np.isfinite(values[:, wanted]).any(axis=1) & ~np.array(titled))
    span = slice(kept[0], kept[-1] + 1)
    body, rows, values = body[span], rows[span], values[span]
    for row, column in np.argwhere(~np.isfinite(values[:, wanted]))[:1]:
        raise InputError(
            f"line {body[row][0]} has {rows[row][wanted[column]][:20]!r} for "
            f"{names[wanted[column]]}; give a number"
        )
    if long := [n for n, row in body if len(row) > len(names) + 1]:
        raise InputError(f"line {long[0]} has more cells than there are headings; correct it")

    places: dict[str, int] = {}
    for column, name in headings.components.items():
        if not (name in ("N", "I") and (np.diff(values[:, column]) == 1).all()):
            places.setdefault(name, column)
    amounts = {name: values[:, column] for name, column in places.items()}
    amounts = amounts if set(amounts) <= set(columns) else adding_up(amounts)
    for name in amounts:
        if re.search(r"(?i)wt|weight|mass", names[places[name]]):
            amounts[name] = amounts[name] / formula(name).mass

    used = {*headings.positions, *(places[name] for name in amounts), *headings.numbers}
    others = [at for at in np.flatnonzero(np.isfinite(values).any(axis=0)) if at not in used]
    return PointTable(
        Points(
            *_composition(amounts), values[:, headings.positions] if headings.positions else None
        ),
        None if headings.file is None else [row[headings.file] for row in rows],
        [[row[column] for row in rows] for column in headings.numbers],
        {names[at]: values[:, at] for at in others if names[at]},
    )


def _unnamed(path: str | os.PathLike[str]) -> PointTable:
    table = read_table(path)
    totals = table.values.sum(axis=1)
    if 2 <= table.values.shape[1] <= 10 and any(
        np.allclose(totals, whole, 0.03) for whole in (1, 100)
    ):
        return PointTable(Points(table.values, table.names))
    raise InputError("its columns are not named; head them with element symbols, or x and y")


def _composition(amounts: dict[str, np.ndarray]) -> tuple[np.ndarray | None, tuple[str, ...]]:
    if not amounts:
        return None, ()
    totals = np.sum(list(amounts.values()), axis=0)
    whole = 1 if totals.max() <= 1.03 else 100
    # A binary is often given by one element, and a ternary by two.
    if len(amounts) <= 2 and np.ptp(totals) > 0.1 * whole and totals.max() <= 1.03 * whole:
        amounts = amounts | {"rest": whole - totals}
    return np.column_stack(list(amounts.values())), tuple(amounts)


def _is_comment(line: str) -> bool:
    """A spreadsheet's error, such as #DIV/0!, is a cell."""
    return line.lstrip().startswith(COMMENTS) and not re.match(r"#(N/A|[A-Z/0]+[!?])", line)


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = re.sub(r"\s+", " ", re.sub(r"\s+(?=[(\[])", "", line)).strip()
    row = next(csv.reader([line[:20_000]], delimiter=separator, skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-").rstrip("% "))
    except ValueError:
        return np.nan
