"""The curves that every analysis takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Pattern:
    """Intensity against Q, with how it was measured and what has been corrected."""

    q: np.ndarray
    """Å⁻¹, ascending, not always evenly spaced."""
    intensity: np.ndarray
    """NaN where nothing was measured."""
    sigma: np.ndarray | None = None
    """Standard uncertainty of the intensity, if known."""
    wavelength: float | None = None
    """Å. With a doublet, that of Kα1, which Q is computed from."""
    doublet: tuple[float, float] | None = None
    """A tube's Kα2: its wavelength in Å and its intensity relative to Kα1."""
    geometry: Literal["transmission", "reflection", "grazing"] = "transmission"
    """Reflection is a laboratory Bragg-Brentano scan; grazing is a film."""
    corrections: frozenset[str] = frozenset()
    """Those already made, of "dark", "flat", "solid_angle", "polarisation" and "background"."""
    temperature: float | None = None
    """The sample's, in kelvin, if known."""
    subtracted: np.ndarray | None = None
    """The measured background that has been taken from the intensity, on `q`."""


@dataclass(frozen=True, eq=False)
class PDF:
    """The pair distribution function G(r)."""

    r: np.ndarray
    """Å, ascending."""
    g: np.ndarray
    """Å⁻², on an arbitrary scale."""
    qmin: float | None = None
    """Å⁻¹, the lower limit of the transform, if known."""
    qmax: float | None = None
    """Å⁻¹, the upper limit of the transform, if known."""
    q: np.ndarray | None = None
    """Å⁻¹, the grid of `fq`."""
    fq: np.ndarray | None = None
    """F(Q) = Q (S(Q) - 1), when G(r) was computed here."""
    composition: Mapping[str, float] | None = None
    """The sample's elements and their amounts, as a file's header gives them."""
