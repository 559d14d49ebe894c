"""Read a pattern from whichever kind of file holds it."""

import dataclasses
import logging
import os
import struct
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ...analysis import InputError, Pattern, blaming
from ._axes import Radiation, make_pattern, parse_unit, parse_wavelength
from ._bruker import RAW_MARKS, UXD_DATA, read_raw, read_uxd
from ._columns import read_columns
from ._fullprof import read_free_format
from ._gsas import BANK, read_gsas
from ._names import named_temperature
from ._panalytical import read_xrdml
from ._rigaku import read_asc, read_ras
from ._scan import Scan
from ._tables import MAX_TEXT_BYTES, read_text
from ._zipped import read_archive

_log = logging.getLogger(__name__)
_MALFORMED = (
    ValueError,
    LookupError,
    ArithmeticError,
    EOFError,
    OSError,
    RuntimeError,
    ElementTree.ParseError,
    zipfile.BadZipFile,
    struct.error,
    zlib.error,
)


def read_pattern(
    path: str | os.PathLike[str], unit: str | None = None, wavelength: float | str | None = None
) -> Pattern:
    """Read a pattern, with the temperature that its header or else its name gives.

    Parameters
    ----------
    path
        A file in any format that the manual lists.
    unit
        Of the axis, as pyFAI spells it, if the file does not say.
    wavelength
        In Å, or an anode such as "Cu", if the file does not say.
    """
    unit = None if unit is None else parse_unit(unit)
    given = None if wavelength is None else parse_wavelength(wavelength)
    Path(path).open("rb").close()  # A file that cannot be opened is not a damaged one.
    try:
        with np.errstate(all="ignore"):
            scan = _read_scan(str(path))
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError(
            f"{path} is damaged ({str(error)[:80]}); copy or export it again"
        ) from error
    unit = _settle_unit(scan.unit, unit, path)
    radiation = _settle_radiation(scan, given, path)
    with blaming(path):
        pattern = make_pattern(scan.x, scan.y, scan.sigma, unit=unit, wavelength=radiation)
    temperature = scan.stated.get("temperature") or named_temperature(Path(path))
    return dataclasses.replace(pattern, **scan.stated | {"temperature": temperature})


def stated_unit(path: str | os.PathLike[str]) -> str | None:
    """The unit of a readable pattern's axis, if its file says."""
    unit = _read_scan(str(path)).unit
    return None if unit == "q" else unit


def _read_scan(path: str) -> Scan:
    """Tell the format by content, since suffixes such as .raw and .dat mean many things."""
    with Path(path).open("rb") as file:
        mark = file.read(8)
    if mark.startswith(b"PK\3\4"):
        return read_archive(path)
    if mark.startswith(RAW_MARKS) and os.path.getsize(path) <= MAX_TEXT_BYTES:
        return read_raw(path)
    if mark.startswith((b"RAW ", b"RAW2")) and b"\0" in mark:
        raise InputError(f"{path} is a Bruker .raw of version 1 or 2; export it as .xy or .uxd")
    text = read_text(path)
    start = text[:20_000]
    if "<xrdMeasurements" in start:
        return read_xrdml(text, path)
    if "*RAS_HEADER_START" in start:
        return read_ras(text, path)
    if start.startswith("*TYPE") and "*BEGIN" in start:
        return read_asc(text, path)
    if "\n_" in start and UXD_DATA.search(start):
        return read_uxd(text, path)
    if "BANK" in start and BANK.search(start):
        return read_gsas(text, path)
    return read_free_format(text, path) or read_columns(text, path)


def _settle_unit(stated: str | None, given: str | None, path: object) -> str:
    if stated == "q":
        if not (given and given.startswith("q")):
            raise InputError(f"{path} says Q but not its unit; give --unit q_A^-1 or q_nm^-1")
        return given
    unit = stated or given
    if unit is None:
        raise InputError(
            f"{path} does not say whether its axis is Q or 2θ; give --unit q_A^-1, q_nm^-1, "
            "or 2th_deg with --wavelength"
        )
    if given not in (None, unit):
        _log.warning("%s states its axis as %s, which is used instead of %s", path, unit, given)
    return unit


def _settle_radiation(scan: Scan, given: Radiation | None, path: object) -> Radiation | None:
    stated = scan.radiation
    if stated is None or given is None:
        return stated or given
    if abs(stated.wavelength / given.wavelength - 1) > 1e-3:
        message = "%s states a wavelength of %g Å, which is used instead of %g"
        _log.warning(message, path, stated.wavelength, given.wavelength)
    elif given.tube and not (stated.tube and scan.states_optics):
        return given  # the file leaves the doublet unsaid
    return stated
