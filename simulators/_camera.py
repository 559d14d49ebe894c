"""From a sample's scattering to the counts on a flat-panel detector."""

from collections.abc import Callable
from typing import Any

import numpy as np

Sample = Callable[[np.ndarray], np.ndarray]
"""Q in Å⁻¹ → counts a pixel and second, before solid angle and polarisation."""

_POLARISATION = 0.99
_BEAMSTOP_Q = 0.15
_READ_NOISE = 3.0
_STEPS_A_PIXEL = 8


def flat_panel(size: int = 512, qmax: float = 6.0, wavelength: float = 0.2) -> Any:
    """The pyFAI geometry of a square detector whose last whole ring is at `qmax` (Å⁻¹).

    `size` is in pixels a side and `wavelength` in Å.
    """
    from pyFAI.detectors import Detector
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator

    pixel = 200e-6
    # Off the middle of a pixel and of the panel, so that a flipped frame does not fit.
    row, column = 0.4871 * size * pixel, 0.5093 * size * pixel
    two_theta = 2 * np.arcsin(qmax * wavelength / (4 * np.pi))
    return AzimuthalIntegrator(
        dist=float(row / np.tan(two_theta)),
        poni1=row,
        poni2=column,
        detector=Detector(pixel, pixel, max_shape=(size, size)),
        wavelength=wavelength * 1e-10,
    )


class Camera:
    """Makes uint16 frames: rings, a beamstop shadow, a dark level, shot noise and read noise."""

    def __init__(self, sample: Sample, geometry: Any, seed: int = 0) -> None:
        self.sample = sample
        self.shape: tuple[int, int] = tuple(geometry.detector.shape)
        self._random = np.random.default_rng(seed)
        q = geometry.center_array(self.shape, unit="q_A^-1").ravel()
        self._q = np.linspace(0, q.max(), _STEPS_A_PIXEL * max(self.shape))[1:]
        self._step = np.maximum(np.rint(q / self._q[0]).astype(np.intp) - 1, 0)
        response = geometry.solidAngleArray(self.shape) * geometry.polarization(
            self.shape, _POLARISATION
        )
        self._response = np.where(q > _BEAMSTOP_Q, response.ravel(), 0).astype(np.float32)
        columns = self._random.normal(100, 4, self.shape[1])
        self._offset = (columns + self._random.normal(0, 2, self.shape)).astype(np.float32).ravel()
        # Drawing fresh numbers would be most of a frame's cost, so each takes a slice of these.
        self._noise = self._random.standard_normal(2 * q.size, dtype=np.float32)

    def expose(self, seconds: float, flux: float = 1.0) -> np.ndarray:
        """One frame. `flux` scales the beam, and 0 gives a dark frame."""
        if flux:
            rings = np.maximum(np.nan_to_num(self.sample(self._q)), 0) * (flux * seconds)
            counts = rings.astype(np.float32).take(self._step)
            counts *= self._response
        else:
            counts = np.zeros_like(self._offset)
        counts += np.float32(5 * seconds)  # dark current
        start = self._random.integers(counts.size)
        noise = np.sqrt(counts + np.float32(_READ_NOISE**2))
        noise *= self._noise[start : start + counts.size]
        counts += noise
        counts += self._offset
        return counts.clip(0, 65535, out=counts).astype(np.uint16).reshape(self.shape)
