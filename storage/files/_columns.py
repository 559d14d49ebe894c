"""Patterns saved as columns of text: .xy, .xye, .chi, .dat, .csv, .iq and the like."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...analysis import InputError
from ._axes import parse_unit, parse_wavelength
from ._empty_bins import without_padding
from ._headers import axis_of_label, plausible_temperature, temperature_of_header
from ._scan import Scan, check_count
from ._tables import Table, parse_table

FORMAT_VERSION = 1
RECORD_MARK = "phasewatch pattern "
_INTENSITY = r"(?i)\W*(i\b|i_|int|count|cps|y\b|[iy]_?obs|signal)"
_SIGMA = r"(?i)\W*(sig(?!nal)|σ|e\b|err|esd|std|unc|d[iy]\b|s\.?u\b)|.*[ _](err|sigma|esd|std)"


def read_columns(text: str, origin: str) -> Scan:
    """Parse a table whose columns are the axis, the intensity and perhaps its uncertainty."""
    if re.search(r"^INS +(BANK|HTYPE)", text[:2000], re.MULTILINE):
        raise InputError(f"{origin} is a GSAS instrument file; give the pattern that goes with it")
    table = parse_table(text, origin)
    _refuse_other_curves(table, origin)
    promised = re.fullmatch(r"\s*(\d{1,9})\s*", table.header[3]) if len(table.header) == 4 else None
    if promised:
        check_count(len(table.values), int(promised[1]), origin)
    x, y, sigma = _choose_columns(table, origin)
    scan = Scan(table.values[:, x], table.values[:, y], None, table.unit(x))
    if sigma is not None and _is_sigma(table, y, sigma, origin):
        scan.sigma = table.values[:, sigma]
    for line in table.header:
        if RECORD_MARK + "{" in line:
            return _with_record(scan, line.partition(RECORD_MARK)[2], origin)
    scan.radiation = table.radiation()
    scan.stated["temperature"] = temperature_of_header(table.header)
    header = "\n".join(table.header)
    integrated = "pyFAI" in header or "poni1" in header or "[Experiment]" in header
    scan.y = without_padding(scan.y, integrated)
    if integrated:
        polarised = re.search(r"(?i)polarization.factor\W+\d|polcorrectionenable = true", header)
        made = {"solid_angle", "polarisation"} if polarised else {"solid_angle"}
        scan.stated["corrections"] = frozenset(made)
    return scan


def _choose_columns(table: Table, origin: str) -> tuple[int, int, int | None]:
    """Return the columns of x, y and what may be σ: by name, or else in order."""
    free = list(range(table.values.shape[1]))
    if len(free) < 2:
        raise InputError(f"{origin} has one column; give two, the axis and the values")
    names = table.names or [""] * len(free)
    if table.is_numbered:
        free.remove(0)

    def take(wanted: Callable[[str], object]) -> int | None:
        column = next((column for column in free if wanted(names[column])), None)
        if column is not None:
            free.remove(column)
        return column

    x = take(axis_of_label)
    sigma = take(lambda name: len(free) + (x is not None) > 2 and re.match(_SIGMA, name))
    y = take(lambda name: re.match(_INTENSITY, name))
    x = free.pop(0) if x is None else x
    if y is None and len(free) > 3:
        raise InputError(
            f"{origin} has {len(names)} columns and names none as the intensity; "
            "name it I, or save one pattern to a file"
        )
    y = free.pop(0) if y is None else y
    if sigma is None and len(free) == 1 and not names[free[0]]:
        sigma = free[0]
    return x, y, sigma


def _is_sigma(table: Table, y: int, column: int, origin: str) -> bool:
    """An unnamed third column is often a fitted background, which is far larger than any σ."""
    values = table.values[:, column]
    if (values < 0).any() or not (values > 0).any():
        return False
    if table.names or Path(origin).suffix.lower() in (".xye", ".qye"):
        return True
    return bool(np.mean(values < 0.3 * np.abs(table.values[:, y])) > 0.5)


def _refuse_other_curves(table: Table, origin: str) -> None:
    kind = re.search(r"(?m)^outputtype *= *(gr|sq|fq)\b", "\n".join(table.header))
    if kind or Path(origin).suffix.lower() in (".gr", ".sq", ".fq"):
        raise InputError(f"{origin} holds G(r), S(Q) or F(Q); give the intensities it came from")


def _with_record(scan: Scan, text: str, origin: str) -> Scan:
    """Apply what `write_pattern` recorded."""
    try:
        record = json.JSONDecoder().raw_decode(text.replace('""', '"'))[0]
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{origin} was written by a newer phasewatch; upgrade to read it")
        scan.unit = parse_unit(record["unit"])
        if record["wavelength"] is not None:
            doublet = record["doublet"] and (
                float(record["doublet"][0]),
                float(record["doublet"][1]),
            )
            scan.radiation = parse_wavelength(record["wavelength"])._replace(
                wavelength=float(record["wavelength"]), doublet=doublet
            )
        if record["geometry"] not in ("transmission", "reflection", "grazing"):
            raise ValueError(record["geometry"])
        scan.stated = {
            "geometry": record["geometry"],
            "corrections": frozenset(record["corrections"]),
            "temperature": plausible_temperature(float(record.get("temperature") or 0)),
        }
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(f"the header of {origin} is damaged; write the file again") from error
    return scan
