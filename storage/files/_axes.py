"""From an axis in some unit, at some wavelength, to Q."""

import math
import re
from typing import NamedTuple

import numpy as np

from ...analysis import ANODES, InputError, Pattern
from ._empty_bins import without_gaps

UNITS = ("q_A^-1", "q_nm^-1", "2th_deg", "2th_rad", "d_A", "d_nm")
MAX_POINTS = 1_000_000
MAX_Q = 75.0
MAX_FIRST_Q = 6.0


class Radiation(NamedTuple):
    """A wavelength in Å, and for a tube its Kα2, as in `Pattern`."""

    wavelength: float
    doublet: tuple[float, float] | None = None
    tube: bool = False


def parse_wavelength(given: float | str) -> Radiation:
    """Take Å, an anode (`Cu`, `CuKa`) with its doublet, or Kα1 alone (`CuKa1`)."""
    text = str(given).strip()
    named = re.fullmatch(r"([a-z]{2})[ _-]*(?:k[ _-]*(?:alpha|a|α)[ _-]*(1?))?", text.lower())
    if named and named[1].title() in ANODES:
        first, second, _ = ANODES[named[1].title()]
        return Radiation(first, None if named[2] else (second, 0.5), True)
    try:
        wavelength = float(text.replace(",", ".").rstrip("AÅ "))
    except ValueError:
        wavelength = math.nan
    if not 0.01 < wavelength < 20:
        raise InputError(
            f"{text[:40]!r} is not a wavelength; give it in Å, or an anode: {', '.join(ANODES)}"
        )
    for first, second, _ in ANODES.values():
        if abs(wavelength - (2 * first + second) / 3) < 1e-4:  # only a doublet has a mean
            return Radiation(first, (second, 0.5), True)
    return Radiation(wavelength)


def parse_unit(unit: str) -> str:
    """Return pyFAI's spelling of an axis unit given in any case."""
    for known in UNITS:
        if known.lower() == unit.strip().lower():
            return known
    raise InputError(f"{unit[:40]!r} is not a unit; use one of {', '.join(UNITS)}")


def make_pattern(
    x: np.ndarray,
    y: np.ndarray,
    sigma: np.ndarray | None = None,
    *,
    unit: str,
    wavelength: float | str | Radiation | None = None,
) -> Pattern:
    """Return a pattern in ascending Q, from an axis in `unit`, which is spelt as in pyFAI.

    The wavelength is in Å, or an anode such as "Cu", which implies its doublet and reflection.
    """
    unit = parse_unit(unit)
    source = (
        parse_wavelength(wavelength) if not isinstance(wavelength, Radiation | None) else wavelength
    )
    x, y = measured(x), measured(y)
    if x.ndim != 1 or x.shape != y.shape or (sigma is not None and np.shape(sigma) != x.shape):
        raise InputError("the axis and the intensities differ in length; give one value a point")
    if x.size > MAX_POINTS:
        raise InputError(f"the pattern has over {MAX_POINTS:,} points; rebin it")
    q = _to_q(x, unit, source)
    kept = ascending(q, np.isfinite(q) & (q >= 0))
    if kept.size < 2 or not np.isfinite(y[kept]).any():
        raise InputError("the pattern has fewer than two points; check that it is complete")
    q, y = q[kept], without_gaps(y[kept])
    if q[-1] > (1.001 * 4 * np.pi / source.wavelength if source else MAX_Q) or q[0] > MAX_FIRST_Q:
        raise InputError(
            f"read as {unit} the pattern runs from Q = {q[0]:.3g} to {q[-1]:.3g} Å⁻¹, which is "
            "too high; check --unit (nm⁻¹ is q_nm^-1) and --wavelength"
        )
    return Pattern(
        q=q,
        intensity=y,
        sigma=None if sigma is None else measured(sigma)[kept],
        wavelength=source.wavelength if source else None,
        doublet=source.doublet if source else None,
        geometry="reflection" if source and source.tube else "transmission",
    )


def measured(values: np.ndarray) -> np.ndarray:
    """Return floats, with NaN for the huge ones with which some programs mark a gap."""
    sizes = np.abs(values := np.asarray(values, float))
    return np.where(sizes > 1e30, np.nan, np.where(sizes < 1e-100, 0, values))


def ascending(x: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Return the usable rows in order of x, each x once. Many repeats mean several scans."""
    rows = np.flatnonzero(usable)
    if (np.diff(x[rows]) > 0).all():
        return rows
    first = np.unique(x[rows], return_index=True)[1]
    if first.size < 0.9 * rows.size:
        raise InputError(
            "the first column repeats its values; save one scan to a file, with its axis first"
        )
    return rows[first]


def _to_q(x: np.ndarray, unit: str, source: Radiation | None) -> np.ndarray:
    if unit.startswith("q"):
        return x / 10 if unit == "q_nm^-1" else x
    if unit.startswith("d"):
        return 2 * np.pi / np.where(x > 1e-6, x, np.nan) / (10 if unit == "d_nm" else 1)
    if source is None:
        raise InputError(
            "the axis is 2θ but no wavelength is stated; give --wavelength, in Å or as an anode"
        )
    angle = np.radians(x) if unit == "2th_deg" else x
    if (angle > np.pi + 1e-9).any():
        raise InputError(f"read as {unit} the axis passes 180°; check --unit")
    return 4 * np.pi * np.sin(np.where(angle >= 0, angle, np.nan) / 2) / source.wavelength
