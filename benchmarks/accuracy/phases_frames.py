"""Frames of hot mixtures in transmission, from pymatgen and pyFAI, with none of our own physics."""

import warnings
from functools import cache

import numpy as np
from phasewatch.analysis import Integrator
from pyFAI.detectors import Detector
from pyFAI.integrator.azimuthal import AzimuthalIntegrator
from scipy.special import voigt_profile

WAVELENGTH, Q_MAX, SIDE = 0.2, 9.0, 640


@cache
def pymatgen_peaks(path, wavelength=WAVELENGTH, q_max=Q_MAX):
    """The structure, and each reflection's hkl, Q and area on a Q axis for unit mass."""
    from pymatgen.analysis.diffraction.xrd import XRDCalculator
    from pymatgen.io.cif import CifParser

    with warnings.catch_warnings(action="ignore"):
        parser = CifParser(path, occupancy_tolerance=4, site_tolerance=0.03)
        structure = parser.parse_structures(primitive=False, on_error="raise")[0]
    limit = np.degrees(2 * np.arcsin(q_max * wavelength / (4 * np.pi)))
    found = XRDCalculator(wavelength).get_pattern(structure, False, (0.01, limit))
    theta = np.radians(found.x / 2)
    lorentz_polarisation = (1 + np.cos(2 * theta) ** 2) / (np.sin(theta) ** 2 * np.cos(theta))
    q = 4 * np.pi * np.sin(theta) / wavelength
    area = found.y / lorentz_polarisation / (q**2 * structure.composition.weight * structure.volume)
    hkl = np.array([(*group[0]["hkl"][:2], group[0]["hkl"][-1]) for group in found.hkls])
    return structure, hkl, q, area


def hot_curve(path, q, heat, fwhm, rng):
    """One phase, and its cell's edges. `heat` runs from 0 in a room to 1 at about 1,100 K."""
    structure, hkl, _, area = pymatgen_peaks(path)
    lengths = structure.lattice.abc
    # Axes of equal length expand alike, each by 6 to 15 parts in a million for each kelvin.
    expansion = {round(length, 3): heat * rng.uniform(0.005, 0.012) for length in lengths}
    stretch = 1 + np.array([expansion[round(length, 3)] for length in lengths])
    centres = np.linalg.norm(hkl / stretch @ structure.lattice.reciprocal_lattice.matrix, axis=1)
    b = (0.5 + 1.3 * heat) * rng.uniform(0.75, 1.25)
    area = area * np.exp(-b * centres**2 / (8 * np.pi**2))
    gauss = np.hypot(fwhm, rng.uniform(0, 0.004) * centres) / 2.355
    lorentz = np.pi / rng.uniform(250, 3000)  # the crystallites' size in Å
    strong = area > 1e-3 * area.max()
    peaks = voigt_profile(q - centres[strong, None], gauss[strong, None], lorentz)
    return area[strong] @ peaks, lengths * stretch


def hot_mixtures(paths, count, seed=0):
    """Yield an integrated pattern of two to four phases, and their weights and edges by name."""
    rng = np.random.default_rng(seed)
    pixel, distance = 4e-4, 0.6
    centre = 0.12 * SIDE * pixel
    detector = Detector(pixel, pixel, max_shape=(SIDE, SIDE))
    ai = AzimuthalIntegrator(distance, centre, centre, detector=detector, wavelength=2e-11)
    pixel_q = ai.center_array((SIDE, SIDE), unit="q_A^-1")
    response = ai.solidAngleArray((SIDE, SIDE)) * ai.polarization((SIDE, SIDE), 0.99)
    integrate = Integrator(ai, (SIDE, SIDE), 700, mask=(pixel_q < 0.3) | (pixel_q > Q_MAX - 0.2))
    q = np.linspace(0, Q_MAX, 2000)
    for _ in range(count):
        chosen = rng.choice(paths, rng.integers(2, 5), replace=False)
        weights = 0.1 + (1 - 0.1 * len(chosen)) * rng.dirichlet(np.ones(len(chosen)))
        heat, fwhm = rng.uniform(0.3, 1), rng.uniform(0.025, 0.05)
        curves, edges = zip(*(hot_curve(path, q, heat, fwhm, rng) for path in chosen), strict=True)
        curve, names = weights @ curves, [path.stem for path in chosen]
        glass = np.exp(-(((q - 1.55) / 0.4) ** 2)) + 0.3 * np.exp(-(((q - 5.1) / 0.8) ** 2))
        curve = curve / curve.max() + rng.uniform(0.02, 0.2) * (glass + 0.3 + np.exp(-q))
        counts = 10 ** rng.uniform(2.5, 4) * np.interp(pixel_q, q, curve) * response
        pattern = integrate(rng.poisson(counts).astype(np.uint16))
        yield pattern, dict(zip(names, weights, strict=True)), dict(zip(names, edges, strict=True))
