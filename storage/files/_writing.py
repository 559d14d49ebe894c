"""Pattern files for other programs, which also read back whole."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...analysis import InputError, Pattern
from ._axes import parse_unit
from ._columns import FORMAT_VERSION, RECORD_MARK
from ._headers import plausible_temperature

PATTERN_SUFFIXES = (".xye", ".qye", ".xy", ".chi")
_NOT_FOR_RIETVELD = " # This file holds Q and not 2-theta, so it is not for GSAS-II or TOPAS."
"""Indented, it is a comment to numpy but not to GSAS-II, which then refuses the file."""
_FIT2D_LABELS = {
    "q_A^-1": "Q (Inverse Angstroms)",
    "q_nm^-1": "Q (Inverse Nanometres)",
    "2th_deg": "2-Theta Angle (Degrees)",
}


def write_pattern(path: str | os.PathLike[str], pattern: Pattern, unit: str | None = None) -> None:
    """Write a pattern, with its wavelength, geometry, corrections and temperature.

    Parameters
    ----------
    path
        Its suffix says what is written: .xye is 2θ, I and σ, for GSAS-II and TOPAS; .qye is Q in
        Å⁻¹, I and σ; .xy is two columns, and .chi the same in Fit2D's layout.
    pattern
        Its empty bins are left out of .chi and of files in 2θ, whose readers take no NaN.
    unit
        The axis of .xy and .chi: "q_A^-1" (the default), "q_nm^-1" or "2th_deg". An .xye is in Q
        only if this says so or there is no wavelength, and then begins by saying that it is.
    """
    suffix = Path(path).suffix.lower()
    unit = _written_unit(path, pattern, unit)
    columns = [_axis(pattern, unit), pattern.intensity]
    if suffix in (".xye", ".qye") and pattern.sigma is not None:
        columns.append(pattern.sigma)
    if suffix == ".chi" or unit == "2th_deg":
        columns = [column[np.isfinite(pattern.intensity)] for column in columns]
    kelvin = plausible_temperature(pattern.temperature or 0)
    record = {
        "format_version": FORMAT_VERSION,
        "unit": unit,
        "wavelength": pattern.wavelength,
        "doublet": pattern.doublet,
        "geometry": pattern.geometry,
        "corrections": sorted(pattern.corrections),
        "temperature": kelvin,
    }
    title = RECORD_MARK + json.dumps(record, default=float)
    if suffix == ".chi":
        header = [title, _FIT2D_LABELS[unit], "Intensity", f"{columns[0].size:11d}"]
    else:
        header = [f"# {title}", "# " + "  ".join([unit, "I", "sigma"][: len(columns)])]
        if kelvin:
            header.insert(1, f"# Temp (K) = {kelvin:.6g}")  # as GSAS-II reads it
        if suffix == ".qye" and pattern.wavelength:
            # GSAS-II takes the wavelength from the second word of the first comment with a q.
            header.insert(0, f"# {pattern.wavelength:.9g} angstroms is the wavelength of these q")
        if suffix == ".xye" and unit != "2th_deg":
            header.insert(0, _NOT_FOR_RIETVELD)
        if unit == "2th_deg":  # a comment both to TOPAS and to GSAS-II
            header = ["/*", *header, "# */"]
    write_columns(path, header, columns)


def _written_unit(path: str | os.PathLike[str], pattern: Pattern, unit: str | None) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in PATTERN_SUFFIXES:
        raise InputError(
            f"cannot tell what to write to {path}; end its name in .xye, .qye, .xy or .chi"
        )
    if unit is None:
        return "2th_deg" if suffix == ".xye" and pattern.wavelength else "q_A^-1"
    if suffix == ".qye" and parse_unit(unit) != "q_A^-1":
        raise InputError(f"a .qye file is in Å⁻¹; write .xye for 2θ, or .xy for {unit}")
    return parse_unit(unit)


def _axis(pattern: Pattern, unit: str) -> np.ndarray:
    if unit not in _FIT2D_LABELS:
        raise InputError(f"cannot write an axis in {unit}; use one of {', '.join(_FIT2D_LABELS)}")
    if unit != "2th_deg":
        return pattern.q * (10 if unit == "q_nm^-1" else 1)
    if pattern.wavelength is None:
        raise InputError("the pattern has no wavelength, so no 2θ; write it in Q, as .qye")
    return 2 * np.degrees(np.arcsin(np.minimum(pattern.q * pattern.wavelength / (4 * np.pi), 1)))


def write_columns(
    path: str | os.PathLike[str], header: Sequence[str], columns: Sequence[np.ndarray]
) -> None:
    """Write lines of text, kept to one line each whatever they hold, and then the numbers."""
    row = " ".join(["%.9g"] * len(columns)) + "\n"
    body = row * len(columns[0]) % tuple(np.column_stack(columns).ravel().tolist())
    top = "".join(" ".join(line.splitlines()) + "\n" for line in header)
    Path(path).write_text(top + body, encoding="utf-8", errors="replace")
