"""What the instrument does to a pattern: spectrum, polarisation and absorption."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._anodes import ANODES
from ..._data import Pattern


@dataclass(frozen=True)
class Optics:
    """The fixed part of the instrument. The default is a fully corrected transmission pattern."""

    wavelength: float | None = None
    lines: tuple[float, ...] = (1.0,)
    """Kα1, Kα2 and Kβ, as far as there are any, over the wavelength that Q was computed from."""
    doublet_ratio: float | None = None
    """Kα2 over Kα1, if the pattern states it."""
    reflection: bool = False
    polarised: bool = False
    """The polarisation factor is still in the pattern."""
    flat_detector: bool = False
    """The solid angle of a flat detector's pixels is still in the pattern."""
    absorption: float | None = None
    film: bool = False

    @classmethod
    def of(cls, pattern: Pattern, absorption: float | None = None, film: bool = False) -> Self:
        """What the pattern says of itself. A tube's wavelength implies its other lines."""
        wavelength, done = pattern.wavelength, pattern.corrections
        reflection = pattern.geometry != "transmission"
        film = film or pattern.geometry == "grazing"
        if not wavelength:
            return cls(reflection=reflection, film=film)
        lines = (wavelength, pattern.doublet[0]) if pattern.doublet else (wavelength,)
        for anode in ANODES.values():
            if anode[0] - 3e-4 < wavelength < anode[1]:
                lines = anode
        return cls(
            wavelength,
            tuple(line / wavelength for line in lines),
            max(pattern.doublet[1], 0.01) if pattern.doublet else None,
            reflection,
            "polarisation" not in done,
            bool(done & {"dark", "flat", "polarisation"}) and "solid_angle" not in done,
            absorption,
            film,
        )

    def sin2(self, q: np.ndarray) -> np.ndarray:
        """sin²θ, or 0 without a wavelength."""
        return np.minimum((q * (self.wavelength or 0) / (4 * np.pi)) ** 2, 1)

    def factor(self, q: np.ndarray) -> np.ndarray:
        """What multiplies a peak's area at Q, apart from the Lorentz factor."""
        sin2 = self.sin2(q)
        cos_2theta = 1 - 2 * sin2
        forward = np.maximum(cos_2theta, 0.1)
        factor = (1 + cos_2theta**2) / 2 if self.polarised else np.ones_like(q)
        if self.flat_detector and not self.reflection:
            factor = factor * forward**3
        if self.absorption and self.wavelength and self.reflection:
            factor = factor * -np.expm1(-2 * self.absorption / np.sqrt(sin2))
        elif self.absorption and self.wavelength:
            # A plate across the beam: (1 - exp(-x)) / x of the direct beam's transmission.
            extra = self.absorption * (1 / forward - 1)
            factor = factor * -np.expm1(-extra) / extra
        return factor
