"""Bruker's .raw, .brml and .uxd.

geddes reads the numbers of the first two. It leaves out the wavelengths and the counting times,
whose places in a .raw file are those that xylib documents.
"""

import itertools
import re
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ...analysis import InputError
from ._axes import Radiation, parse_wavelength
from ._scan import Scan, counted, join_ranges

UXD_DATA = re.compile(r"^_(2THETA)?(COUNTS|CPS)[ \t]*$", re.MULTILINE)
RAW_MARKS = (b"RAW1.01", b"RAW4.00")
_RAW4_RANGES = (0, 160)
_RAW4_HARDWARE = 30
_MOST_RANGES = 100


def read_raw(path: str) -> Scan:
    """Read a binary file of version 3 ("RAW1.01") or 4."""
    content = Path(path).read_bytes()
    if content.startswith(b"RAW4"):
        segments = list(_raw4_segments(content))
        lines_at = next((at + 80 for kind, at in segments if kind == _RAW4_HARDWARE), None)
        times_at = [at + 92 for kind, at in segments if kind in _RAW4_RANGES]
    else:
        lines_at = 624
        times_at = [at + 192 for at in _raw3_ranges(content)]
    scan = _joined(path, [struct.unpack_from("<f", content, at)[0] for at in times_at])
    if lines_at:
        first, second, _, ratio = struct.unpack_from("<4d", content, lines_at)
        _set_tube(scan, first, second, ratio)
    return scan


def _raw3_ranges(content: bytes) -> Iterator[int]:
    at = 712
    for _ in range(min(_integer(content, 12), _MOST_RANGES + 1)):
        yield at
        header, points, record, extra = (_integer(content, at + n) for n in (0, 4, 252, 256))
        at += header + extra + points * record


def _raw4_segments(content: bytes) -> Iterator[tuple[int, int]]:
    at = 61
    while at + 8 <= len(content) and any(content[at : at + 160]):
        kind = _integer(content, at)
        yield kind, at
        if kind in _RAW4_RANGES:
            points, record, drives = (_integer(content, at + n) for n in (88, 136, 140))
            at += 160 + drives + points * record
        else:
            at += max(_integer(content, at + 4), 8)


def _integer(content: bytes, at: int) -> int:
    return struct.unpack_from("<I", content, at)[0]


def read_brml(archive: zipfile.ZipFile, path: str) -> Scan:
    """Read the scans that the archive's container lists."""
    listing = next(name for name in archive.namelist() if name.endswith("DataContainer.xml"))
    names = ElementTree.fromstring(archive.read(listing)).iterfind(".//RawDataReferenceList/*")
    ranges = [
        ElementTree.fromstring(archive.read((name.text or "").replace("\\", "/")))
        for name in itertools.islice(names, _MOST_RANGES + 1)
    ]
    scan = _joined(path, [float(part.findtext(".//TimePerStep") or 1) for part in ranges])
    lines = (ranges[0].find(f".//WaveLength{name}") for name in ("Alpha1", "Alpha2", "Ratio"))
    _set_tube(scan, *(0.0 if line is None else float(line.get("Value", 0)) for line in lines))
    return scan


def _joined(path: str, seconds: list[float]) -> Scan:
    """The file's ranges, which were counted for so long a step, on the scale of the first."""
    import geddes

    if len(seconds) > _MOST_RANGES:
        raise InputError(f"{path} holds over {_MOST_RANGES} scans; export each to its own file")
    scans = []
    for index, time in enumerate(seconds):
        try:
            found = geddes.read(path, index=index)  # pyright: ignore[reportAttributeAccessIssue]
        except ValueError as error:
            raise InputError(
                f"{path} is damaged or no scan of 2θ ({str(error)[:80]}); export it as .xy"
            ) from None
        counts = np.array(found.y)
        scan = counted(np.array(found.x), counts, seconds[0] / time if time > 0 else 1.0)
        if (counts != np.round(counts)).any():
            scan.sigma = None  # processed, so no longer photons
        scans.append(scan)
    return join_ranges(scans, path)


def _set_tube(scan: Scan, first: float, second: float, ratio: float) -> None:
    if first:
        doublet = (second, ratio) if ratio and second and second != first else None
        scan.radiation = Radiation(parse_wavelength(first).wavelength, doublet, True)
        scan.states_optics = False


def read_uxd(text: str, origin: str) -> Scan:
    """Parse a 2θ scan of one range or several."""
    entries: dict[str, str] = {}
    scans = []
    first_time = None
    preamble, *parts = UXD_DATA.split(re.sub(r"(?m)^;.*", "", text))
    for with_angles, kind, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        entries.update(re.findall(r"^_(\w+) *= *'?([^'\n]*)", preamble, re.MULTILINE))
        body, mark, preamble = rest.partition("_")
        preamble = mark + preamble
        drive = entries.get("DRIVE", "COUPLED")
        if not re.search("COUPLED|2THETA|DETECTOR|PSD", drive):
            raise InputError(f"{origin} is a scan of {drive!r}, not of 2θ; give a powder pattern")
        y = np.array(body.replace(",", " ").split(), float)
        if with_angles:
            x, y = y.reshape(-1, 2).T
        else:
            x = float(entries["START"]) + float(entries["STEPSIZE"]) * np.arange(y.size)
        time = float(entries.get("STEPTIME", 1))
        first_time = first_time or time
        scans.append(
            counted(x, y, first_time / time) if kind == "COUNTS" else counted(x, y * time, 1 / time)
        )
    scan = join_ranges(scans, origin)
    if "WL1" in entries:
        lines = entries["WL1"], entries.get("WL2", 0), entries.get("WLRATIO", 0.5)
        _set_tube(scan, *map(float, lines))
    elif "ANODE" in entries:
        scan.radiation = parse_wavelength(entries["ANODE"])
    return scan
