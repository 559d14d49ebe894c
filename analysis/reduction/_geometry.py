"""Calibrations, from PONI files and from run metadata."""

import json
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._errors import InputError

type Geometry = Any
"""pyFAI's AzimuthalIntegrator, which is slow to import and has no usable annotations."""

MAX_PONI_BYTES = 1_000_000
_SYNONYMS = {"distance": "dist", "pixelsize1": "pixel1", "pixelsize2": "pixel2"}
_FILE_KEYS = ("splinefile", "filename")
_PLACEMENT = ("dist", "poni1", "poni2", "rot1", "rot2", "rot3", "wavelength")


def load_geometry(
    source: str | os.PathLike[str] | Mapping[str, Any],
    locate: Callable[[str], str | os.PathLike[str]] = str,
) -> Geometry:
    """Return pyFAI's integrator for a PONI file, or for a mapping with its keys in any case.

    Lengths are in metres, the wavelength included, and rotations in radians. A calibration can
    name a spline or detector file; `locate` turns that name into a path, or refuses it.
    """
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator

    if isinstance(source, Mapping):
        origin, record = "the calibration", _plain_keys(source)
    else:
        origin, record = str(source), read_poni(source)
    missing = [key for key in ("dist", "poni1", "poni2", "wavelength") if key not in record]
    if missing:
        raise InputError(f"{origin} has no {', '.join(missing)}; calibrate with pyFAI-calib2")
    try:
        config: dict[str, Any] = {key: float(record.get(key, 0)) for key in _PLACEMENT}
        config["detector"] = _detector(str(record.get("detector", "Detector")), locate, origin)
        config["detector_config"] = {
            key: os.fspath(locate(value)) if key.lower() in _FILE_KEYS and value else value
            for key, value in _detector_config(record).items()
        }
        if str(record.get("parallax")).lower() == "true":
            config["parallax"] = True
        ai = AzimuthalIntegrator()
        ai.auto_gc = False  # a full collection would stall every other thread
        ai.set_config(config)
    except InputError:
        raise
    except Exception as error:  # pyFAI has no error of its own
        cause = str(error).partition("\n")[0]
        raise InputError(f"{origin} is damaged ({cause}); save it again from pyFAI") from error
    check_geometry(ai, origin)
    return ai


def geometry_record(ai: Geometry) -> dict[str, Any]:
    """Return the calibration as plain JSON values, which `load_geometry` takes back."""
    return json.loads(json.dumps(ai.get_config(), default=lambda value: value.tolist()))


def read_poni(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return a PONI file's entries without importing pyFAI. As there, the last of a key wins."""
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(MAX_PONI_BYTES).splitlines()
    pairs = (line.split(":", 1) for line in lines if ":" in line and not line.startswith("#"))
    return _plain_keys({key: value.strip() for key, value in pairs})


def check_geometry(ai: Geometry, origin: str = "the calibration") -> None:
    """Refuse a geometry that is incomplete, or in units other than pyFAI's."""
    if not ai.wavelength:
        raise InputError(f"{origin} has no wavelength; set it, in metres")
    if not 1e-13 < ai.wavelength < 1e-8:
        raise InputError(
            f"{origin} gives a wavelength of {ai.wavelength:g} m; give it in metres, not Å"
        )
    if not all(math.isfinite(getattr(ai, key)) for key in _PLACEMENT):
        raise InputError(f"{origin} holds a value that is not a number; calibrate again")
    if not 0 < ai.dist < 50:
        raise InputError(f"{origin} gives a distance of {ai.dist:g} m; give it in metres")
    if (offset := max(abs(ai.poni1), abs(ai.poni2))) >= 50:
        raise InputError(f"{origin} puts the beam {offset:g} m off; give poni1 and poni2 in metres")
    if not all(size and 0 < size < 0.02 for size in (ai.detector.pixel1, ai.detector.pixel2)):
        raise InputError(f"{origin} has no usable pixel size; give pixel1 and pixel2 in metres")


def _plain_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {str(key).strip().lower(): value for key, value in record.items()}
    return {
        _SYNONYMS.get(key, key): value
        for key, value in lowered.items()
        if str(value) not in ("None", "")
    }


def _detector(name: str, locate: Callable[[str], str | os.PathLike[str]], origin: str) -> str:
    from pyFAI.detectors import ALL_DETECTORS

    if name.lower().replace(" ", "_") in ALL_DETECTORS or name == "NexusDetector":
        return name
    if os.path.isfile(name):
        return os.fspath(locate(name))
    raise InputError(f"{origin} names an unknown detector, {name!r}; use Detector and pixel sizes")


def _detector_config(record: Mapping[str, Any]) -> dict[str, Any]:
    """pyFAI itself reads only the nested form, and drops the pixel sizes of a flat record."""
    nested = record.get("detector_config", {})
    flat = {key: float(record[key]) for key in ("pixel1", "pixel2") if key in record}
    config: dict[str, Any] = flat | dict(json.loads(nested) if isinstance(nested, str) else nested)
    if "splinefile" in record:
        config["splinefile"] = record["splinefile"]
    config.setdefault("orientation", int(record.get("orientation", 3)))
    return config
