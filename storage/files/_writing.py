"""Pattern files for other programs, which also read back whole."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...analysis import InputError, Pattern
from ._axes import parse_unit
from ._columns import FORMAT_VERSION, RECORD_MARK

PATTERN_SUFFIXES = (".xye", ".xy", ".chi")
_FIT2D_LABELS = {
    "q_A^-1": "Q (Inverse Angstroms)",
    "q_nm^-1": "Q (Inverse Nanometres)",
    "2th_deg": "2-Theta Angle (Degrees)",
}


def write_pattern(path: str | os.PathLike[str], pattern: Pattern, unit: str = "q_A^-1") -> None:
    """Write .xye (x, I, σ), .xy, or .chi in Fit2D's layout, as the suffix says.

    GSAS-II and TOPAS want `unit="2th_deg"`. They and the readers of .chi take no NaN, so empty
    bins are left out of those files.
    """
    suffix, unit = Path(path).suffix.lower(), parse_unit(unit)
    if suffix not in PATTERN_SUFFIXES:
        raise InputError(f"cannot tell what to write to {path}; end its name in .xye, .xy or .chi")
    columns = [_axis(pattern, unit), pattern.intensity]
    if suffix == ".xye" and pattern.sigma is not None:
        columns.append(pattern.sigma)
    if suffix == ".chi" or unit == "2th_deg":
        columns = [column[np.isfinite(pattern.intensity)] for column in columns]
    record = {
        "format_version": FORMAT_VERSION,
        "unit": unit,
        "wavelength": pattern.wavelength,
        "doublet": pattern.doublet,
        "geometry": pattern.geometry,
        "corrections": sorted(pattern.corrections),
    }
    title = RECORD_MARK + json.dumps(record, default=float)
    if suffix == ".chi":
        header = [title, _FIT2D_LABELS[unit], "Intensity", f"{columns[0].size:11d}"]
    else:
        header = [f"# {title}", "# " + "  ".join([unit, "I", "sigma"][: len(columns)])]
        if unit == "2th_deg":  # a comment both to TOPAS and to GSAS-II
            header = ["/*", *header, "# */"]
    write_columns(path, header, columns)


def _axis(pattern: Pattern, unit: str) -> np.ndarray:
    if unit not in _FIT2D_LABELS:
        raise InputError(f"cannot write an axis in {unit}; use one of {', '.join(_FIT2D_LABELS)}")
    if unit != "2th_deg":
        return pattern.q * (10 if unit == "q_nm^-1" else 1)
    if pattern.wavelength is None:
        raise InputError("the pattern has no wavelength, so no 2θ; write it in q_A^-1")
    return 2 * np.degrees(np.arcsin(np.minimum(pattern.q * pattern.wavelength / (4 * np.pi), 1)))


def write_columns(
    path: str | os.PathLike[str], header: Sequence[str], columns: Sequence[np.ndarray]
) -> None:
    """Write lines of text, kept to one line each whatever they hold, and then the numbers."""
    row = " ".join(["%.9g"] * len(columns)) + "\n"
    body = row * len(columns[0]) % tuple(np.column_stack(columns).ravel().tolist())
    top = "".join(" ".join(line.splitlines()) + "\n" for line in header)
    Path(path).write_text(top + body, encoding="utf-8", errors="replace")
