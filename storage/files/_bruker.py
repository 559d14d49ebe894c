"""Bruker's UXD text export."""

import re

import numpy as np

from ...analysis import InputError
from ._axes import Radiation, parse_wavelength
from ._scan import Scan, counted, join_ranges

UXD_DATA = re.compile(r"^_(2THETA)?(COUNTS|CPS)[ \t]*$", re.MULTILINE)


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
        ratio = float(entries.get("WLRATIO", 0.5))
        doublet = (float(entries["WL2"]), ratio) if ratio and "WL2" in entries else None
        scan.radiation = Radiation(parse_wavelength(entries["WL1"]).wavelength, doublet, True)
    elif "ANODE" in entries:
        scan.radiation = parse_wavelength(entries["ANODE"])
    return scan
