"""What is said about the crystals in one G(r)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..phases import Alternative, NearMiss

Cell = tuple[float, float, float, float, float, float]


@dataclass(frozen=True, eq=False)
class FoundCrystal:
    """One crystalline phase that the fit confirmed."""

    name: str
    formula: str
    space_group: str
    metal_share: float | None
    """Of the sample's metal atoms. None if much is unexplained."""
    weight_fraction: float
    """Of the crystals that were found."""
    cell: Cell
    """a, b, c in Å and α, β, γ in degrees."""
    cell_sigma: Cell
    """Standard uncertainties of the cell, 0 where symmetry fixes a value."""
    size: float | None
    """Å, the diameter of a sphere of order. None if it is too large for these data."""
    size_sigma: float | None
    u_iso: Mapping[str, float]
    """Å², each element's mean square displacement."""
    u_iso_sigma: Mapping[str, float]
    delta2: float
    """Å², the correlated motion of near neighbours, as in PDFfit2."""
    qdamp: float
    """Å⁻¹, the instrument's damping, given or refined."""
    qbroad: float
    """Å⁻¹, the broadening with r, by the instrument or by strain."""
    alternatives: tuple[Alternative, ...] = ()
    """The phases that these data cannot tell from this one, likeliest first."""
    scale: float = 1.0
    """Of its G(r), as in PDFfit2. Through a series it follows the amount in the beam."""
    size_is_limit: bool = False
    """Order outlasts the data and no Qdamp was given, so the true size may be any larger."""


@dataclass(frozen=True, eq=False)
class CrystalResult:
    """The crystals behind one G(r)."""

    crystals: tuple[FoundCrystal, ...]
    """Most abundant first."""
    unknown_phase: bool
    """Something remains that neither these crystals nor the named clusters explain."""
    near_misses: tuple[NearMiss, ...]
    """What only resembles the data, nearest first."""
    rw: float
    """‖G - fit‖ / ‖G‖ where there is a fit; NaN if there is none."""
    fit: np.ndarray
    """Crystals and clusters together, on the data's r; NaN outside the fitted range."""
    qmax: float
    """Å⁻¹, where the data really end."""
    reason: str = ""
    """What is unknown, or why no crystal is named."""
