"""Lists of peaks as text: reference cards, JCPDS files and CrystalShift's sticks."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ._cif import unusable
from ._formula import parse_formula
from ._listed import listed_structure
from ._structure import Structure, axes_of, check_cell

CARDS = (".card", ".jcpds")
TABLES = (".csv", ".txt")
"""Suffixes of files that are lists of peaks, and of those that may be."""
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_STICKS = re.compile(rf"^#?[\d.]+,([^,\n]+),[A-Za-z ]+((?:, *{_NUMBER}){{6}})[, ]*$", re.MULTILINE)
_INDICES = re.compile(r"\bh\W+k\W+l\b|\bhkl\b|^DIHKL", re.IGNORECASE | re.MULTILINE)
_KEYS = {"a": "a", "b": "b", "c": "c", "α": "alpha", "β": "beta", "γ": "gamma"}
_MISFIT = 0.01  # relative, between a listed position and the one that its indices give


def is_card(path: Path) -> bool:
    """Whether a .csv or .txt file is meant as a list of peaks. Other tables lie beside CIFs too."""
    try:
        with path.open("rb") as file:
            head = _text(file.read(8000))
    except OSError:
        return False
    return bool(_STICKS.search(_with_commas(head)) or (_INDICES.search(head) and _value(head, "a")))


def parse_card(data: bytes, filename: str) -> list[Structure]:
    """A file's phases, named after the file and, if there are several, their own names."""
    path, text = Path(filename), _text(data)
    try:
        return list(_sticks(_with_commas(text), path)) or [_card(text, path)]
    except (ValueError, RuntimeError) as error:
        raise unusable(filename, error) from None


def _text(data: bytes) -> str:
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return "\n".join(data.decode(encoding, errors="replace").replace("−", "-").splitlines())


def _with_commas(text: str) -> str:
    """A table as a spreadsheet of any country saves it, with commas between the cells."""
    if re.search("[;\t]", text):
        text = re.sub("[;\t]", ",", re.sub(r"(?<=\d),(?=\d)", ".", text))
    return text.replace('"', "")


def _sticks(text: str, path: Path) -> Iterator[Structure]:
    """Each phase is a line of number, name, system and cell, then h, k, l, Q (nm⁻¹), intensity."""
    parts = _STICKS.split(text)[1:]
    for title, numbers, table in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        title = title.strip("_ ")
        cell = np.array(numbers.split(",")[1:], float)
        lines = [line for line in table.splitlines() if re.match(r"[#, ]*[-\d]", line)]
        rows = _rows(lines, 5)
        if len(rows) < len(lines):
            raise ValueError(f"a row of {title} is not h, k, l, Q and intensity")
        _check_positions(cell, rows[:, :3], 20 * np.pi / np.maximum(rows[:, 3], 1e-6), title)
        name = f"{path.stem}_{title}" if parts[3:] else path.stem
        rows = rows[:, [0, 1, 2, 4]]
        if not parse_formula(formula := title.split("_")[0]):
            raise ValueError(f"the name {title!r} does not start with a chemical formula")
        yield listed_structure(name, formula, cell, rows, source=path.name)


def _card(text: str, path: Path) -> Structure:
    """Lines of `key: value` for the formula and the cell, and a table with named columns."""
    lines = text.splitlines()
    start = next((i for i, line in enumerate(lines) if _INDICES.search(line)), None)
    if start is None:
        raise ValueError("it has no table of peaks with the columns h, k and l")
    head = "\n".join(lines[:start])
    jcpds = lines[start].upper().startswith("DIHKL")
    names = ["d", "i", "h", "k", "l"] if jcpds else _column_names(lines[start])
    if "i" not in names:
        raise ValueError("its table of peaks has no column of intensities")
    rows = _rows(lines[start:], len(names))
    hkl = rows[:, [names.index(index) for index in "hkl"]]
    cell = _cell(head)
    if "d" in names:
        _check_positions(cell, hkl, rows[:, names.index("d")], path.stem)
    stated = _line(head, r"(?:chemical |empirical )?formula")
    guesses = (stated, path.stem.split("_")[0], *_line(head, "comment").split()[:1])
    wavelength = _value(head, "wavelength|lambda|λ") or 1.5406
    return listed_structure(
        path.stem,
        next(filter(parse_formula, guesses), ""),
        cell,
        np.column_stack([hkl, rows[:, names.index("i")]]),
        symbol=_line(head, r"space ?group|s\.g\.|spgr"),
        source=path.name,
        wavelength=wavelength if 0.1 < wavelength < 3 else 1.5406,
    )


def _column_names(header: str) -> list[str]:
    header = re.sub(r"\(\s*h\W*k\W*l\s*\)|\bhkl\b", " h k l ", header.lower())
    words = re.split(r"[\s,;]+", re.sub(r"\(.*?\)|\[.*?\]|[#*]", " ", header).strip(" ,;\t"))
    kinds = {"d": r"d([-_]?(sp|val|obs|calc).*)?", "i": r"i|int.*|i/i.*|i%|irel|rel\.?int.*"}
    return [next((k for k in kinds if re.fullmatch(kinds[k], word)), word) for word in words]


def _rows(lines: list[str], columns: int) -> np.ndarray:
    """Those that have every column; a peak without indices has not."""
    found = ([float(number) for number in re.findall(_NUMBER, line)] for line in lines)
    return np.array([row for row in found if len(row) == columns]).reshape(-1, columns)


def _cell(head: str) -> np.ndarray:
    """A card leaves out what the symmetry fixes."""
    if len(whole := re.findall(_NUMBER, _line(head, "cell"))) == 6:
        return np.array(whole, float)
    a, b, c, alpha, beta, gamma = (_value(head, f"{key}|{_KEYS[key]}") for key in _KEYS)
    if alpha and alpha != 90 and not (b or c):
        return np.array([a, a, a, alpha, alpha, alpha])
    hexagonal = re.search("hexagonal|trigonal|rhombohedral", head, re.IGNORECASE)
    hexagonal = hexagonal or re.match(r"R|P ?-?[36]", _line(head, r"space ?group|s\.g\.|spgr"))
    return np.array(
        [a, b or a, c or a, alpha or 90, beta or 90, gamma or (120 if hexagonal else 90)]
    )


def _value(head: str, key: str) -> float:
    """The number after a key, or 0."""
    pattern = rf"(?<![\w/])(?:{key})0? *(?:\([^)\n]*\)|\[[^]\n]*\])? *[:=][ \t]*({_NUMBER})"
    found = re.search(pattern, head, re.IGNORECASE)
    return float(found[1]) if found else 0.0


def _line(head: str, key: str) -> str:
    found = re.search(rf"(?:{key})[ \t]*[:=][ \t]*(.*?)(?:\t|;|  |$)", head, re.I | re.MULTILINE)
    return found[1].strip() if found else ""


def _check_positions(cell: np.ndarray, hkl: np.ndarray, d: np.ndarray, name: str) -> None:
    check_cell(cell)
    misfits = abs(np.linalg.norm(hkl @ np.linalg.inv(axes_of(cell)), axis=1) * d - 1)
    if np.sum(misfits > _MISFIT) > 0.2 * len(d):
        raise ValueError(f"the peaks of {name} are not where its cell and indices put them")
