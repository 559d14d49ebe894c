"""Malvern Panalytical's XRDML."""

from xml.etree import ElementTree

import numpy as np

from ...analysis import InputError
from ._axes import Radiation, parse_wavelength
from ._headers import plausible_temperature
from ._scan import Scan, counted, join_ranges


def read_xrdml(text: str, origin: str) -> Scan:
    """Parse a 2θ scan, or the sum of a repeated one, with its attenuation factors applied."""
    root = ElementTree.fromstring(text.lstrip())
    measurement = root.find("{*}xrdMeasurement")
    if measurement is None:
        raise InputError(f"{origin} holds no measurement; save it again from the instrument")
    scans = [_scan(points, origin) for points in root.iterfind(".//{*}dataPoints")]
    if measurement.get("measurementType") == "Repeated scan" and scans:
        variance = np.sum([np.square(scan.sigma) for scan in scans], axis=0)  # type: ignore
        total = np.sum([scan.y for scan in scans], axis=0)
        scans = [Scan(scans[0].x, total, np.sqrt(variance), "2th_deg")]
    scan = join_ranges(scans, origin)
    scan.radiation = _radiation(measurement)
    through = measurement.get("sampleMode", "Reflection") != "Reflection"
    scan.stated["geometry"] = "transmission" if through else "reflection"
    scan.stated["temperature"] = _temperature(measurement)
    return scan


def _temperature(measurement: ElementTree.Element) -> float | None:
    """The mean of a furnace's readings during the scan."""
    log = measurement.find(".//{*}nonAmbientPoints[@type='Temperature'][@unit='K']")
    values = np.empty(0) if log is None else _numbers(log, "nonAmbientValues")
    return plausible_temperature(float(values.mean())) if values.size else None


def _numbers(parent: ElementTree.Element, name: str) -> np.ndarray:
    return np.array(parent.findtext(f"{{*}}{name}", "").split(), float)


def _scan(points: ElementTree.Element, origin: str) -> Scan:
    angles = points.find("{*}positions[@axis='2Theta']")
    if angles is None or angles.find("{*}commonPosition") is not None:
        raise InputError(f"{origin} is not a scan of 2θ; give a powder pattern")
    factor = _numbers(points, "beamAttenuationFactors")
    factor = factor if factor.size else 1.0
    counts = _numbers(points, "counts")
    if not counts.size:  # before schema 2, stored with the factors already applied
        counts = _numbers(points, "intensities") / factor
    times = _numbers(points, "countingTimes")
    if times.size:
        factor = factor * times.max() / times
    x = _numbers(angles, "listPositions")
    if not x.size:
        ends = (_numbers(angles, name)[0] for name in ("startPosition", "endPosition"))
        x = np.linspace(*ends, num=counts.size)
    return counted(x, counts, factor)


def _radiation(measurement: ElementTree.Element) -> Radiation | None:
    used = measurement.find("{*}usedWavelength")
    if used is None:
        return None
    if used.get("intended") == "K-Beta":
        return parse_wavelength(_numbers(used, "kBeta")[0])
    first = parse_wavelength(_numbers(used, "kAlpha1")[0]).wavelength
    second, ratio = _numbers(used, "kAlpha2"), _numbers(used, "ratioKAlpha2KAlpha1")
    # "intended" says K-Alpha 1 on ordinary doublet data too; only the optics tell.
    filtered = measurement.find("{*}incidentBeamPath/{*}monochromator") is not None
    if filtered or not (second.any() and ratio.any()):
        return Radiation(first, None, True)
    return Radiation(first, (float(second[0]), float(ratio[0])), True)
