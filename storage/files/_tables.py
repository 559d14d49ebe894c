"""Tables of numbers, as instruments, spreadsheets and people save them."""

import csv
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...analysis import InputError

MAX_TEXT_BYTES = 200_000_000
MAX_HEADER_LINES = 10_000
COMMENTS = ("#", "!", "%", "'", "/*", "*/", "//")
_MISSING = r"nan|[+-]?inf(?:inity)?|#?n/?a|null"
_NUMBER = rf"[+-]?\.?\d[\d.']*+(?:e[+-]?\d++)?|{_MISSING}"
_ROW = re.compile(rf'[\s,;|"]*+(?:(?:{_NUMBER})(?:[\s,;|"]++|$))++(?:#.*)?', re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Table:
    """A block of numbers and the text above it."""

    values: np.ndarray
    """Rows × columns, NaN for an empty cell."""
    header: tuple[str, ...]
    """The lines above the numbers."""
    names: tuple[str, ...]
    """A name for each column, or none if no line of the header gives them."""


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read columns of numbers, whatever their separator, decimal mark and title rows."""
    return parse_table(read_text(path), str(path))


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a text file's content, within the limit of size."""
    if os.path.getsize(path) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over {MAX_TEXT_BYTES // 10**6} MB; split it or thin it out")
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_TEXT_BYTES)
    if "\0" in text:
        raise InputError(f"{path} is binary or UTF-16; export it as columns of UTF-8 text")
    return text


def parse_table(text: str, origin: str) -> Table:
    """Parse the text of a file called `origin`."""
    lines = text.replace("−", "-").replace("\x1a", "").split("\n")
    numeric = (line for line in lines[:MAX_HEADER_LINES] if _ROW.fullmatch(line))
    sample = [line for _, line in zip(range(24), numeric, strict=False)]
    if not sample:
        raise InputError(f"{origin} has no rows of numbers; give a table with a row a point")
    separator = _separator(sample[len(sample) // 2 :])
    width = Counter(len(_cells(line, separator)) for line in sample[::-1]).most_common(1)[0][0]
    start = _first_row(lines, separator, width)
    try:
        values = np.loadtxt(lines[start:], delimiter=separator, ndmin=2)
    except ValueError:
        values = _untidy_rows(lines, start, separator, origin)
    header = tuple(lines[:start])
    names = _names(header, separator, values.shape[1])
    filled = ~np.isnan(values).all(axis=0)
    if not filled.any():
        raise InputError(f"{origin} has no numbers; give a table with a row a point")
    filled[np.flatnonzero(filled)[0] : np.flatnonzero(filled)[-1]] = True  # drop only margins
    kept_names = tuple(name for name, keep in zip(names, filled, strict=False) if keep)
    return Table(values if filled.all() else values[:, filled], header, kept_names)


def _separator(rows: list[str]) -> str | None:
    """None is white space. A comma separates only if nothing else does."""
    text = "\n".join(re.sub(r'"[^"]*"', "0", row.partition("#")[0]).strip() for row in rows)
    for mark in ";|":
        if mark in text:
            return mark
    if "\t" in text and not re.search(r"\d +[-\d.]|,\t", text):
        return "\t"
    return "," if "," in text and not re.search(r"\d[ \t]+[-\d.]", text) else None


def _cells(line: str, separator: str | None) -> list[str]:
    if separator and '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    cells = [cell.strip().strip('"') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _first_row(lines: list[str], separator: str | None, width: int) -> int:
    """Headers hold numbers too, such as a count of rows, but seldom as many as a row does."""
    least = min(width, 2)
    rows = (at for at, line in enumerate(lines) if _ROW.fullmatch(line))
    for at in rows:
        cells = _cells(lines[at], separator)
        column_numbers = [cell for cell in cells if cell] == ["0", "1", "2"][:width]
        below = _cells(lines[at + 1], separator) if at + 1 < len(lines) else []
        is_label = column_numbers and below[:1] != ["1"] and len(lines) > at + 3
        if (len(cells) == width or (separator and least <= len(cells) < width)) and not is_label:
            return at
    return 0


def _untidy_rows(lines: list[str], start: int, separator: str | None, origin: str) -> np.ndarray:
    """Read rows with quotes, decimal commas, empty cells, comments or a footer."""
    rows: dict[int, list[str]] = {}
    stray = None
    for number, line in enumerate(lines[start:], start + 1):
        if _ROW.fullmatch(line):
            if stray:
                raise InputError(
                    f"{origin}, line {stray}: {lines[stray - 1].strip()[:40]!r} is not a row of "
                    "numbers; correct it, or save one table to a file"
                )
            rows[number] = _cells(re.sub(r"#(?!N/A).*", "", line), separator)
        elif line.strip(' \t,;|"') and not line.lstrip().startswith(COMMENTS):
            stray = stray or number
    width = max(map(len, rows.values()), default=0)
    for number, cells in rows.items():
        if len(cells) < width and (not separator or lines[number - 1].count(separator) < width - 1):
            raise InputError(
                f"{origin}, line {number}: {len(cells)} values where other rows have {width}; "
                "the file is cut short or damaged, so save it again"
            )
    text = "\n".join(";".join(cells + [""] * (width - len(cells))) for cells in rows.values())
    text = _with_decimal_points(re.sub(r"(?<=\d)['\u00a0\u202f](?=\d{3})", "", text), origin)
    text = re.sub(r"(?im)(?<![^;\n])(#?n/?a|null)?(?![^;\n])", "nan", text)
    try:
        return np.loadtxt(text.split("\n"), delimiter=";", ndmin=2)
    except ValueError as error:
        cause = str(error).partition(" to float")[0][:80]
        raise InputError(f"{origin}: {cause} to a number; correct it") from error


def _with_decimal_points(text: str, origin: str) -> str:
    """Where both marks occur, the one that cannot be grouping thousands is the decimal one."""
    if "," not in text or "." not in text:
        return text.replace(",", ".")
    decimal = [
        mark
        for mark in ",."
        if re.search(
            rf"[{mark}](?!\d{{3}}(?![\deE]))|(?<![\d.,])0[{mark}]|[.,]\d{{3}}[{mark}]", text
        )
    ]
    if len(decimal) != 1:
        raise InputError(f"{origin} mixes points and commas in numbers; use one decimal mark only")
    return text.replace("," if decimal == ["."] else ".", "").replace(",", ".")


def _names(header: tuple[str, ...], separator: str | None, width: int) -> tuple[str, ...]:
    """Take the last line of the header with a name for each column, joined to a row of units."""
    found: list[list[str]] = []
    for line in [line for line in header if line.strip(' \t,;|"#-=')][-2:][::-1]:
        line = re.sub(r"^\s*(#L\b|[#!%']+) *", "", line)
        tight = re.sub(r"\s+(?=[(\[/])|(?<=/)\s+|(?<=\b2) (?=[tTθ])", "", line)
        splits = [_cells(line, separator), re.split(r"\s{2,}|\t", line.strip()), tight.split()]
        names = next((cells for cells in splits if len(cells) == width), None)
        if names is None or (found and not _is_unit(found[0])):
            break
        found.append(names)
    return tuple(" ".join(parts).strip() for parts in zip(*found[::-1], strict=True))


def _is_unit(cells: list[str]) -> bool:
    return any(re.match(r"(?i)[(\[]?(deg|°|1/|counts|cps|a\.u|(å|a|nm)\W*-1)", c) for c in cells)
