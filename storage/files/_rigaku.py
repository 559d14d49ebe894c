"""Rigaku's .ras, and .rasx, which is a zip archive."""

import re
import zipfile
from xml.etree import ElementTree

from ...analysis import InputError
from ._axes import Radiation, parse_wavelength
from ._scan import Scan, check_count, counted, join_ranges
from ._tables import MAX_TEXT_BYTES, parse_table


def read_ras(text: str, origin: str) -> Scan:
    """Parse the text format."""
    scans = []
    for part in text.split("*RAS_HEADER_START")[1:]:
        header, _, rest = part.partition("*RAS_INT_START")
        body, end, _ = rest.partition("*RAS_INT_END")
        if not end:
            raise InputError(f"{origin} is truncated: its data have no end; copy it again")
        entries = dict(re.findall(r'^\*(\w+) "(.*)"', header, re.MULTILINE))
        scan = _scan(
            body, entries.get("MEAS_SCAN_AXIS_X", ""), entries.get("MEAS_SCAN_UNIT_Y"), origin
        )
        lines = (entries.get(f"HW_XG_WAVE_LENGTH_{line}") for line in ("ALPHA1", "ALPHA2", "BETA"))
        scan.radiation = _radiation(entries.get("MEAS_COND_XG_WAVE_TYPE"), *lines)
        scans.append(scan)
    return join_ranges(scans, origin)


def read_rasx(path: str) -> Scan:
    """Read the archive, without unpacking more than the limit."""
    scans = []
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} unpacks to over {MAX_TEXT_BYTES // 10**6} MB; export one scan"
            )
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
            f"{path} is an archive but not Rigaku's; export the pattern as .xy or .csv"
        )
    return join_ranges(scans, path)


def _scan(body: str, axis: str, y_unit: str | None, origin: str) -> Scan:
    if not re.search(r"(?i)(two|2)-?(theta|θ)", axis):
        raise InputError(f"{origin} is a scan of {axis!r}, not of 2θ; give a powder pattern")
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
    doublet = (float(second), 0.5) if second and kind not in ("Ka1", "Kb") else None
    return Radiation(parse_wavelength(line).wavelength, doublet, True)
