"""A spread as numpy arrays in one file."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...analysis import ANODES, InputError
from ...analysis.regions import Points, Spread

MAX_BYTES = 2_000_000_000
_UNITS = {"two_theta_deg": "2th_deg", "q_inv_nm": "q_nm^-1", "q_inv_A": "q_A^-1"}
_UNITS |= {unit: unit for unit in _UNITS.values()}
_KEYS = ("x", "x_unit", "intensity", "composition", "elements", "xy", "labels", "wavelength")


def read_npz(
    path: Path, points: Points | None, unit: str | None, wavelength: float | None
) -> Spread:
    """Read `x`, `intensity`, and `composition` with `elements` or `xy`; the rest is optional."""
    path.open("rb").close()  # A file that cannot be opened is not a damaged one.
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to over {MAX_BYTES // 10**9} GB; rebin or split it")
        with np.load(path) as file:
            spread = _spread(
                {key: file[key] for key in _KEYS if key in file}, points, unit, wavelength
            )
            return replace(spread, properties=_properties(file, len(spread.points)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # zipfile, zlib and numpy each have their own errors
        raise InputError(
            f"{path} cannot be read ({str(error)[:80]}); save it again with numpy.savez, "
            "from arrays of numbers and text"
        ) from error


def _spread(
    arrays: dict[str, np.ndarray], points: Points | None, unit: str | None, wavelength: float | None
) -> Spread:
    if missing := [key for key in ("x", "intensity") if key not in arrays]:
        raise InputError(f"it has no array named {missing[0]}; a spread needs x and intensity")
    elements = tuple(arrays.get("elements", np.array([])).astype(str).ravel().tolist())
    points = points or Points(arrays.get("composition"), elements, arrays.get("xy"))
    stated = arrays["x_unit"].astype(str).item() if "x_unit" in arrays else None
    if stated not in (None, *_UNITS) and unit is None:
        raise InputError(f"its x_unit {str(stated)[:20]!r} is unknown; give --unit")
    if "wavelength" in arrays:
        wavelength = float(arrays["wavelength"].item())
    elif stated == "two_theta_deg":  # which, in the published sets, means Cu Kα
        wavelength = wavelength or ANODES["Cu"][0]
    x, intensity, labels = arrays["x"], arrays["intensity"], arrays.get("labels")
    if intensity.shape == (x.size, len(points)) and x.size != len(points):
        intensity = intensity.T
    if labels is not None and labels.shape != (len(points),):
        labels = None
    return Spread(points, x, intensity, _UNITS.get(stated or "", unit), wavelength, labels)


def _properties(file: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    """The other arrays that hold a number for each point. Labels are for scoring, so are none."""
    found = {}
    for key in file:
        if key not in _KEYS and not key.startswith("labels"):
            with suppress(ValueError):  # It holds Python objects, which are never read.
                values = np.asarray(file[key])
                if values.shape in ((count,), (count, 1)) and values.dtype.kind in "fiu":
                    found[key] = values.ravel().astype(float)
    return found
