"""Tables of points: compositions, positions and perhaps file names, under any usual headings."""

import csv
import os
import re
from dataclasses import dataclass

import numpy as np
import periodictable
from periodictable.formulas import formula

from ...analysis import InputError
from ...analysis.regions import MAX_POINTS, Points
from ..files import COMMENTS, read_table, read_text

# Past curium come "No" and "Es", which head other things.
_SYMBOLS = {element.symbol for element in periodictable.elements if 0 < element.number <= 96}
_AMOUNT = r"(?i)at(om(ic)?)?|mol(e|ar)?|wt|weight|mass|frac(tion)?|pct|percent|content|conc|x|c"
_BEFORE_AXIS = "sample|stage|wafer|motor|pos|position|sam|s"
_AFTER_AXIS = "pos|position|coord|coordinate|mm|cm|[uµμ]m"
_FILE = r"(?i)file|pattern|path|spectrum|.*name$"
_NUMBER = r"(?i)(point|pt|id|index|idx|no|nr|number|spot|sample|scan)\b"


@dataclass(frozen=True, eq=False)
class PointTable:
    """The points, and what the table says of their patterns' files."""

    points: Points
    files: list[str] | None = None
    numbers: list[str] | None = None


def read_points(path: str | os.PathLike[str]) -> Points:
    """Read a table with a row a point, and columns for its elements, its x and y, or both."""
    return read_point_table(path).points


def read_point_table(path: str | os.PathLike[str]) -> PointTable:
    """Read the points, with the columns that tie them to files."""
    text = read_text(path)
    if text.count("\n") > 2 * MAX_POINTS:
        raise InputError(f"{path} has over {MAX_POINTS:,} points; split them")
    lines = [(at, line) for at, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')]
    found = find_heading([line for _, line in lines[:200]])
    try:
        return _unnamed(path) if found is None else _named(lines, *found)
    except InputError as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: {error}") from None


def find_heading(lines: list[str]) -> tuple[int, list[str], str] | None:
    """Return the line that names the columns, the names, and the separator."""
    for at, heading in enumerate(lines):
        below = [line for line in lines[at + 1 : at + 6] if not _is_comment(line)]
        for separator in ";|\t, ":
            names = _cells(heading.lstrip("#%! "), separator)
            columns = [*_positions(names), *_components(names)]
            if not columns or (len(names) < 2) or any(np.isfinite(_number(name)) for name in names):
                continue
            for line in below[:2]:  # a row of units may come first
                row = _cells(line, separator)
                fits = len(row) > max(columns) and abs(len(row) - len(names)) <= (separator != " ")
                if fits and np.isfinite([_number(row[column]) for column in columns]).all():
                    return at, names, separator
    return None


def _named(lines: list[tuple[int, str]], at: int, names: list[str], separator: str) -> PointTable:
    positions, components = _positions(names), _components(names)
    wanted = [*positions, *components]
    body = [(n, _cells(line, separator)) for n, line in lines[at + 1 :] if not _is_comment(line)]
    rows = [row + [""] * (len(names) - len(row)) for _, row in body]
    values = np.array([[_number(row[column]) for column in wanted] for row in rows])
    # Rows of units come above the points, and notes or totals below them.
    titled = [bool(re.match(r"(?i)total|sum|mean|average", row[0])) for row in rows]
    kept = np.flatnonzero(np.isfinite(values).any(axis=1) & ~np.array(titled))
    span = slice(kept[0], kept[-1] + 1)
    body, rows, values = body[span], rows[span], values[span]
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(
            f"line {body[row][0]} has {rows[row][wanted[column]][:20]!r} for "
            f"{names[wanted[column]]}; give a number"
        )
    if long := [n for n, row in body if len(row) > len(names) + 1]:
        raise InputError(f"line {long[0]} has more cells than there are headings; correct it")

    amounts = {}
    for (column, name), amount in zip(
        components.items(), values[:, len(positions) :].T, strict=True
    ):
        counts_rows = name in ("N", "I") and (np.diff(amount) == 1).all()
        by_weight = re.search(r"(?i)wt|weight|mass", names[column])
        if not counts_rows and name not in amounts:
            amounts[name] = amount / formula(name).mass if by_weight else amount

    def text(pattern: str) -> list[str] | None:
        column = next((i for i, name in enumerate(names) if re.match(pattern, _words(name))), None)
        return None if column is None else [row[column] for row in rows]

    xy = values[:, :2] if positions else None
    return PointTable(Points(*_composition(amounts), xy), text(_FILE), text(_NUMBER))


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


def _positions(names: list[str]) -> list[int]:
    """The columns of x and y. Without an x, Y is yttrium."""
    found = []
    for axis in "xy":
        label = rf"(?i)(({_BEFORE_AXIS}) ?)*{axis}( ?({_AFTER_AXIS}))*"
        found += [i for i, name in enumerate(names) if re.fullmatch(label, _words(name))][:1]
    return found if len(found) == 2 else []


def _components(names: list[str]) -> dict[int, str]:
    """The columns headed by an element or a formula, such as "Fe (at.%)", "x_Fe" or "BiFeO3"."""
    found, positions = {}, _positions(names)
    for column, name in enumerate(names):
        words = _words(name).split()
        rest = [word for word in words if not re.fullmatch(_AMOUNT, word)] or words[:1]
        if column in positions or len(rest) != 1:
            continue
        word = rest[0].title() if len(rest[0]) == 2 and rest[0].title() in _SYMBOLS else rest[0]
        parts = re.findall(r"([A-Z][a-z]?)\d*", word)
        if (
            re.fullmatch(r"([A-Z][a-z]?\d*)+", word)
            and set(parts) <= _SYMBOLS
            and not re.match(_NUMBER, word)
        ):
            found[column] = word
    return found


def _is_comment(line: str) -> bool:
    """A spreadsheet's error, such as #DIV/0!, is a cell."""
    return line.lstrip().startswith(COMMENTS) and not re.match(r"#(N/A|[A-Z/0]+[!?])", line)


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip()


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
