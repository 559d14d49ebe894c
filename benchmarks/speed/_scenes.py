"""Frames of real detectors' sizes."""

import numpy as np
import pyFAI
from pyFAI.integrator.azimuthal import AzimuthalIntegrator


def scene(detector="Perkin", dtype=np.uint16, centre=0.5, tilt=0.0):
    """A geometry and a noisy frame of rings, with its gaps marked as the detector marks them."""
    detector = pyFAI.detector_factory(detector)
    height, width = np.multiply(detector.shape, detector.pixel1)
    place = width / 2, centre * height, centre * width, tilt, tilt / 2
    ai = AzimuthalIntegrator(*place, detector=detector, wavelength=2e-11)
    light = 100 + 3000 * np.sin(2 * ai.center_array(unit="q_A^-1").astype(np.float32)) ** 64
    noise = np.random.default_rng(0).standard_normal(light.shape, np.float32)
    frame = (light + np.sqrt(light) * noise).astype(dtype)
    if detector.mask is not None:
        frame[detector.mask != 0] = np.array(-1).astype(dtype)
    return ai, frame
