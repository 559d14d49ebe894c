"""Crystallite size and microstrain from the widths of a phase's peaks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ...reduction import Resolution

_SCHERRER = 0.9 * 2 * np.pi
_SAME_WAVELENGTH = 0.02
_RESOLVED = 0.3  # of the instrument's width; less adds under 5% to a peak


@dataclass(frozen=True)
class Broadening:
    """What the instrument adds to a peak: a measured resolution, or else one width in Å⁻¹."""

    resolution: Resolution | None
    fwhm: float

    def __call__(self, q: np.ndarray, widths: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """The width due to size in Å⁻¹, and the microstrain, from a low and a high peak.

        Size widens all peaks alike and strain by 2εQ (Williamson and Hall, 1953). Without a
        resolution the two cannot be told apart, and the low peak's width is taken for size.
        """
        if self.resolution is None:
            return np.array([np.sqrt(max(widths[0] ** 2 - self.fwhm**2, 0)), np.nan])
        instrument = _voigt(self.resolution.fwhm(q), self.resolution.lorentzian(q))
        lorentzian, gaussian_squared = _voigt(widths, shapes) - instrument
        # Olivero and Longbothum (1977).
        own = 0.5346 * lorentzian + np.sqrt(
            np.maximum(0.2166 * lorentzian**2 + gaussian_squared, 0)
        )
        slope = max((own[1] - own[0]) / (q[1] - q[0]), 0) if q[1] > 1.3 * q[0] else 0.0
        return np.array([max(np.mean(own - slope * q), 0), slope / 2])

    def holds_at(self, wavelength: float | None) -> bool:
        """False if the resolution is known to be of another wavelength, in Å."""
        own = self.resolution.wavelength if self.resolution else None
        return not (own and wavelength and abs(own / wavelength - 1) > _SAME_WAVELENGTH)

    def size(self, width: float, sigma: float, q: float) -> float | None:
        """Scherrer's size in Å, or None if the width is too small to measure."""
        if self.resolution is None:
            least = _RESOLVED * self.fwhm
        else:
            least = max(2 * sigma, 0.05 * float(self.resolution.fwhm(np.array([q]))[0]))
        return float(_SCHERRER / width) if width > least else None


def _voigt(width: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """A pseudo-Voigt's Lorentzian width and squared Gaussian width, which add in a convolution.

    The series invert those of Thompson, Cox and Hastings (1987).
    """
    lorentzian = width * shape * (0.72928 + shape * (0.19289 + 0.07783 * shape))
    gaussian = width**2 * (1 - shape * (0.74417 + shape * (0.24781 + 0.00810 * shape)))
    return np.array([lorentzian, gaussian])
