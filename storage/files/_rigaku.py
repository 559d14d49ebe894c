"""Rigaku's .ras and .asc, and .rasx, which is a zip archive."""

import re
import zipfile
from xml.etree import ElementTree

import numpy as np

from ...analysis import InputError
from ._axes import Radiation, parse_wavelength
from ._headers import THETA
from ._scan import Scan, check_count, counted, join_ranges
from ._tables import parse_table


def read_ras(text: str, origin: str) -> Scan:
    """Parse the text format."""
    scans = []
    for part in text.split("*RAS_HEADER_START")[1:]:
        header, _, rest = part.partition("*RAS_INT_START")
        body, end, _ = rest.partition("*RAS_INT_END")
        if not end:
            raise InputError(f"{origin} is truncated: its data have no end; copy it again")
        entries = dict(re.findall(r'^\*(\w+) "(.*)"', header, re.MULTILINE))
        axis = entries.get("MEAS_SCAN_AXIS_X_INTERNAL") or entries.get("MEAS_SCAN_AXIS_X", "")
        scan = _scan(body, axis, entries.get("MEAS_SCAN_UNIT_Y"), origin)
        lines = (entries.get(f"HW_XG_WAVE_LENGTH_{line}") for line in ("ALPHA1", "ALPHA2", "BETA"))
        scan.radiation = _radiation(entries.get("MEAS_COND_XG_WAVE_TYPE"), *lines)
        scans.append(scan)
    return join_ranges(scans, origin)


def read_asc(text: str, origin: str) -> Scan:
    """Parse the older text format, whose counts follow `*COUNT = N`."""
    preamble, *parts = text.split("*BEGIN")
    scans = []
    for part in parts:
        entries = dict(re.findall(r"^\*(\w+)[ \t]*=[ \t]*(.*)", preamble + part, re.MULTILINE))
        _check_axis(entries.get("SCAN_AXIS", "2theta"), origin)
        counts = np.array(re.sub(r"(?m)^\*.*", "", part).replace(",", " ").split(), float)
        check_count(counts.size, int(entries["COUNT"]), origin)
        angles = float(entries["START"]) + float(entries["STEP"]) * np.arange(counts.size)
        scan = counted(angles, counts)
        if "cps" in entries.get("YUNIT", "").lower():
            scan.sigma = None
        lines = entries.get("WAVE_LENGTH1"), entries.get("WAVE_LENGTH2")
        scan.radiation = _radiation(None, *lines, None)
        scans.append(scan)
    joined = join_ranges(scans, origin)
    joined.states_optics = False
    return joined


def read_rasx(archive: zipfile.ZipFile, path: str) -> Scan:
    """Read the archive's profiles."""
    scans = []
    for name in archive.namelist():
        if re.fullmatch(r"Data\d+/Profile\d+\.txt", name):
            conditions = name.replace("Profile", "MesurementConditions")[:-3] + "xml"
            find = ElementTree.fromstring(archive.read(conditions)).findtext
            body = archive.read(name).decode("utf-8-sig").replace("\r", "")
            axis = find(".//ScanInformation/AxisName", "")
            scan = _scan(body, axis, find(".//IntensityUnit"), path)
            check_count(scan.x.size, int(find(".//DataCount", "0")), path)
            lines = (find(f".//WavelengthK{line}") for line in ("alpha1", "alpha2", "beta"))
            scan.radiation = _radiation(find(".//WaveType"), *lines)
            scans.append(scan)
    if not scans:
        raise InputError(
            f"{path} is an archive but not Rigaku's or Bruker's; export the pattern as .xy or .csv"
        )
    return join_ranges(scans, path)


def _check_axis(axis: str, origin: str) -> None:
    if not re.search(rf"(?i)(two|2)[ -]?(theta|{THETA})", axis):
        raise InputError(f"{origin} is a scan of {axis!r}, not of 2θ; give a powder pattern")


def _scan(body: str, axis: str, y_unit: str | None, origin: str) -> Scan:
    _check_axis(axis, origin)
    x, y, *rest = parse_table(body, origin).values.T
    scan = counted(x, y, rest[0] if rest else 1.0)
    if y_unit != "counts":
        scan.sigma = None
    return scan


def _radiation(
    kind: str | None, first: str | None, second: str | None, beta: str | None
) -> Radiation | None:
    line = beta if kind == "Kb" else first
    if not line:
        return None
    alone = kind in ("Ka1", "Kb") or not float(second or 0)
    doublet = None if alone else (float(second or 0), 0.5)
    return Radiation(parse_wavelength(line).wavelength, doublet, True)
