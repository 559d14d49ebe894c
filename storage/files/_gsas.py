"""GSAS raw powder files, whose angles are in centidegrees."""

import re

import numpy as np

from ...analysis import InputError
from ._axes import MAX_POINTS
from ._cells import is_numbers
from ._headers import radiation_of_header, temperature_of_header
from ._scan import Scan, check_count
from ._tables import parse_table

BANK = re.compile(r"^BANK +\d+ +(\d+) +\d+ +([A-Z_0-9]+) +(.*)$", re.MULTILINE)


def read_gsas(text: str, origin: str) -> Scan:
    """Parse one constant-wavelength bank in the STD, ESD, FXY or FXYE layout."""
    bank, *others = BANK.finditer(text)
    if others:
        raise InputError(f"{origin} holds {len(others) + 1} banks; export each to its own file")
    count, fields = int(bank[1]), bank[3].split()
    if bank[2] not in ("CONS", "CONST") or not 0 < count <= MAX_POINTS:
        raise InputError(f"{origin} is not a scan in 2θ of usable length; export it as .xye")
    layout = next((field for field in fields if not is_numbers(field)), "STD").upper()
    body = text[bank.end() + 1 :]
    if layout in ("FXYE", "FXY"):
        values = parse_table(body, origin).values
        check_count(len(values), count, origin)
        scan = Scan(values[:, 0] / 100, values[:, 1], values[:, 2] if layout == "FXYE" else None)
    elif layout in ("STD", "ESD"):
        x = (float(fields[0]) + float(fields[1]) * np.arange(count)) / 100
        scan = Scan(x, *_fixed_width(body, layout, count, origin))
    else:
        raise InputError(f"{origin} uses GSAS's {layout} layout; export it as FXYE, ESD or STD")
    scan.unit = "2th_deg"
    header = text[: bank.start()].split("\n")
    scan.radiation = radiation_of_header(header)
    scan.stated["temperature"] = temperature_of_header(header)
    return scan


def _fixed_width(body: str, layout: str, count: int, origin: str) -> tuple[np.ndarray, np.ndarray]:
    """Fields are 8 wide and may touch. In STD the first 2 count the detectors averaged."""
    lines = (line[:80].rstrip() for line in body.split("\n") if not line.startswith("#"))
    cells = [line[at : at + 8] for line in lines for at in range(0, len(line), 8)]
    if layout == "ESD":
        check_count(len(cells) // 2, count, origin)
        y, sigma = np.array(cells[: 2 * count], float).reshape(count, 2).T
        return y, sigma
    check_count(len(cells), count, origin)
    y = np.array([cell[2:] for cell in cells[:count]], float)
    detectors = np.array([cell[:2].strip() or 1 for cell in cells[:count]], float)
    return y, np.sqrt(np.maximum(y, 1) / np.maximum(detectors, 1))
