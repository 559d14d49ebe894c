"""The cells of a line of text, and the numbers in them."""

import csv
import io
import re

import numpy as np

from ...analysis import InputError

_NUMBER = r"[+-]?\.?\d[\d.']*+(?:e[+-]?\d++)?|nan|[+-]?inf(?:inity)?|n/?a|null"
_ROW = re.compile(rf'[\s,;|"]*+(?:(?:{_NUMBER})(?:[\s,;|"]++|$))++(?:#.*)?', re.IGNORECASE)
# The minus sign, DOS's end of file, and the wide forms that East Asian keyboards type.
_PLAIN = {0x2212: "-", 0x1A: None} | {0xFEE0 + code: code for code in range(0x21, 0x7F)}


def plain_lines(text: str) -> list[str]:
    """Split into lines, with ASCII digits and signs, and NaN for a spreadsheet's errors."""
    if not text.isascii() or "\x1a" in text:
        text = text.translate(_PLAIN)
    return re.sub(r"#(N/A|DIV/0!|VALUE!|NUM!|REF!|NAME\?)", "nan", text).split("\n")


def is_numbers(text: str) -> bool:
    """Whether a line or a cell holds numbers and separators only."""
    return _ROW.fullmatch(text) is not None


def find_separator(rows: list[str]) -> str | None:
    """None is white space. A comma separates only if nothing else does."""
    text = "\n".join(re.sub(r'"[^"]*"', "0", row.partition("#")[0]).strip() for row in rows)
    for mark in ";|":
        if mark in text:
            return mark
    if "\t" in text and not re.search(r"\d +[-\d.]|,\t", text):
        return "\t"
    return "," if "," in text and not re.search(r"\d[ \t]+[-\d.]", text) else None


def split_cells(line: str, separator: str | None) -> list[str]:
    if separator and '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    cells = [cell.strip().strip('"') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def without_text_columns(lines: list[str]) -> list[str]:
    """Drop the columns, such as notes or sample names, that hold text down to the last rows."""
    last = [line for line in lines[-50:] if line.strip(' \t,;|"')][-5:]
    for separator in (";", "\t", "|", ",", None):
        rows = [split_cells(line, separator) for line in last]
        rows = [cells for cells in rows if any(map(is_numbers, cells))]
        columns = enumerate(zip(*rows, strict=False))
        kept = [at for at, cells in columns if all(map(is_numbers, cells))]
        if len(kept) >= 2:
            break
    else:
        return lines

    def shorten(line: str) -> str:
        cells = split_cells(line, separator)
        if len(cells) <= kept[-1] or not (separator or is_numbers(cells[kept[0]])):
            return line
        writer = csv.writer(out := io.StringIO(), delimiter=separator or " ", lineterminator="")
        writer.writerow([cells[at] for at in kept])
        return out.getvalue()

    return [shorten(line) for line in lines]


def to_numbers(rows: list[list[str]], origin: str) -> np.ndarray:
    """Convert cells with either decimal mark and any grouping. An empty one is NaN."""
    text = "\n".join(map(";".join, rows))
    text = _with_decimal_points(re.sub(r"(?<=\d)[' \u00a0\u202f](?=\d{3})", "", text), origin)
    text = re.sub(r"(?i)(?<![^;\n])(n/?a|null)?(?![^;\n])", "nan", text)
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
