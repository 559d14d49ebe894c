"""Tables of numbers, as instruments, spreadsheets and people save them."""

import itertools
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...analysis import InputError
from ._axes import Radiation
from ._cells import (
    find_separator,
    is_numbers,
    plain_lines,
    split_cells,
    to_numbers,
    without_text_columns,
)
from ._headers import axis_of_header, axis_of_label, radiation_of_header

SAMPLE_ROWS = 24
MAX_TEXT_BYTES = 100_000_000
MAX_LINES, MAX_LINE, MAX_CELLS = 1_010_000, 2_000_000, 20_000_000
MAX_HEADER_LINES = 10_000
COMMENTS = ("#", "!", "%", "'", "/*", "*/", "//")
_MOST_TITLE = 10_000
_ROW_START = re.compile(r"\n[ \t]*+[-+.\d]++[ \t,;]++[-+.\d]")
_START_DATA = re.compile(r"^#+ *start data", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Table:
    """A block of numbers and the text above it."""

    values: np.ndarray
    """Rows × columns, NaN for an empty cell."""
    header: tuple[str, ...]
    """The lines above the numbers."""
    names: tuple[str, ...]
    """A name for each column, or none if no line of the header gives them."""

    @property
    def is_numbered(self) -> bool:
        """Whether the first of three or more columns only counts the rows, as a spreadsheet's."""
        first = self.values[:, 0]
        return self.values.shape[1] > 2 and first[0] in (0, 1) and bool((np.diff(first) == 1).all())

    def unit(self, column: int) -> str | None:
        """What the text says that an axis is in; "q" if it says Q but not in what unit."""
        unit = axis_of_label(self.names[column]) if self.names else None
        return axis_of_header(self.header) or unit if unit in (None, "q") else unit

    def radiation(self) -> Radiation | None:
        """The wavelength, or the anode, that the header states."""
        return radiation_of_header(self.header)


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read columns of numbers, whatever their separator, decimal mark and title rows."""
    return parse_table(read_text(path), str(path))


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a text file's content, within the limit of size."""
    if os.path.getsize(path) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over {MAX_TEXT_BYTES // 10**6} MB; split it or thin it out")
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_TEXT_BYTES)
    title, nul, rest = text.rpartition("\0")  # Fortran programs pad a title with NULs
    if nul and (
        len(title) > _MOST_TITLE or _ROW_START.search(title) or not _ROW_START.search(rest)
    ):
        raise InputError(f"{path} is binary or UTF-16; export it as columns of UTF-8 text")
    return text.replace("\0", " ") if nul else text


def parse_table(text: str, origin: str) -> Table:
    """Parse the text of a file called `origin`."""
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{origin} has over a million rows; rebin it")
    lines = plain_lines(text)
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"{origin} has a line of over {MAX_LINE:,} characters; give a row a point")
    # PDFgetN and its kin mark where the data begin, and may put other tables above that.
    marked = _START_DATA.search(text, 0, MAX_LINE)
    skipped = text.count("\n", 0, marked.start()) if marked else 0
    above = lines[:skipped]
    lines[:skipped] = [""] * skipped
    if len(_sample(lines)) < SAMPLE_ROWS and not is_numbers(text.rstrip().rpartition("\n")[2]):
        lines = without_text_columns(lines)
    sample = _sample(lines)
    if not sample:
        raise InputError(f"{origin} has no rows of numbers; give a table with a row a point")
    separator = find_separator(sample[len(sample) // 2 :])
    width = Counter(len(split_cells(line, separator)) for line in sample[::-1]).most_common(1)[0][0]
    if width * len(lines) > MAX_CELLS:
        raise InputError(f"{origin} has over {MAX_CELLS:,} numbers; split it or thin it out")
    start = _first_row(lines, separator, width)
    try:
        values = np.loadtxt(lines[start:], delimiter=separator, ndmin=2)
    except ValueError:
        values = _untidy_rows(lines, start, separator, origin)
    header = (*above, *lines[skipped:start])
    names = _names(header, separator, values.shape[1])
    filled = np.flatnonzero(~np.isnan(values).all(axis=0))
    if not filled.size:
        raise InputError(f"{origin} has no numbers; give a table with a row a point")
    inside = slice(filled[0], filled[-1] + 1)  # a spreadsheet's empty margins go
    return Table(values[:, inside], header, names[inside])


def _sample(lines: list[str]) -> list[str]:
    return list(itertools.islice(filter(is_numbers, lines[:MAX_HEADER_LINES]), SAMPLE_ROWS))


def _first_row(lines: list[str], separator: str | None, width: int) -> int:
    """Headers hold numbers too, such as a count of rows, but seldom as many as a row does."""
    for at, line in enumerate(lines):
        cells = split_cells(line, separator)
        if is_numbers(line):
            default_names = line.strip() in (",0,1", ",0,1,2", "0,1", "0,1,2")  # from pandas
            fits = len(cells) == width or (separator and 2 <= len(cells) < width)
            if fits and not (default_names and "." in "".join(lines[at + 1 : at + 3])):
                return at
        elif len(cells) == width and _is_spoilt_row(cells):
            return at
    return 0


def _is_spoilt_row(cells: list[str]) -> bool:
    """A first row with a slip in one number must not pass for the header."""
    others = [cell for cell in cells if not is_numbers(cell)]
    return (
        len(others) == 1 < len(cells)
        and not cells[0].startswith(COMMENTS)
        and bool(re.search(r"\d[.,]\d", others[0]))
    )


def _untidy_rows(lines: list[str], start: int, separator: str | None, origin: str) -> np.ndarray:
    """Read rows with quotes, decimal commas, empty cells, comments or a footer."""
    rows: dict[int, list[str]] = {}
    stray = None
    for number, line in enumerate(lines[start:], start + 1):
        if is_numbers(line):
            if stray:
                raise InputError(
                    f"{origin}, line {stray}: {lines[stray - 1].strip()[:40]!r} is not a row of "
                    "numbers; correct it, or save one table to a file"
                )
            rows[number] = split_cells(line.partition("#")[0], separator)
        elif line.strip(' \t,;|"') and not line.lstrip().startswith(COMMENTS):
            stray = stray or number
    width = max(map(len, rows.values()), default=0)
    for number, cells in rows.items():
        if len(cells) < width and (not separator or lines[number - 1].count(separator) < width - 1):
            raise InputError(
                f"{origin}, line {number}: {len(cells)} values where other rows have {width}; "
                "the file is cut short or damaged, so save it again"
            )
    return to_numbers([cells + [""] * (width - len(cells)) for cells in rows.values()], origin)


def _names(header: tuple[str, ...], separator: str | None, width: int) -> tuple[str, ...]:
    """Take the last line of the header with a name for each column, joined to a row of units."""
    found: list[list[str]] = []
    for line in [line for line in header if line.strip(' \t,;|"#-=')][-2:][::-1]:
        line = re.sub(r"^\s*+(#L\b|[#!%']+) *", "", line)
        tight = re.sub(r"(?<!\s)\s++(?=[(\[/])|(?<=/)\s+|(?<=\b2) (?=[tTθ])", "", line)
        splits = [split_cells(line, separator), re.split(r"\s{2,}|\t", line.strip()), tight.split()]
        names = next((cells for cells in splits if len(cells) == width), None)
        if names is None or (found and not _is_unit(found[0])):
            break
        found.append(names)
    return tuple(" ".join(parts).strip() for parts in zip(*found[::-1], strict=True))


def _is_unit(cells: list[str]) -> bool:
    return all(
        re.match(r"(?i)[(\[]?($|deg|°|1/|arb|counts|cps|a\.u|(å|a|nm)\W*-1)", c) for c in cells
    )
