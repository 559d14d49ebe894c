"""What is plausible for each parameter before the data are seen."""

import numpy as np

from .._thresholds import THRESHOLDS
from . import _kernels as k
from ._optics import Optics
from ._peaks import Peaks

Priors = np.ndarray
"""A row for each parameter: its mean, and its spreads below and above. 0 holds it fixed."""


def instrument_priors(optics: Optics, width: float) -> Priors:
    """For the shared parameters, given a narrow peak's width in Å⁻¹."""
    priors = np.zeros((k.SHARED, 3))
    priors[k.OVERALL_B] = 0, 1.0, 2.0
    priors[k.INSTRUMENT_WIDTH] = np.log(width), 0.5, 0.5
    priors[k.INSTRUMENT_WIDTH + 1] = 0.1, 0.3, 0.3
    priors[k.INSTRUMENT_WIDTH + 2] = 0, 0.15, 0.15
    priors[k.INSTRUMENT_ETA] = 0.5, 0.3, 0.3
    priors[k.INSTRUMENT_ETA + 1] = 0, 0.15, 0.15
    priors[k.AXIAL] = 0, 0.1, 0.3
    priors[k.AXIAL + 1] = 0, 0.1, 0.1
    if optics.reflection:
        # Automatic slits multiply by sin θ, and a rough or short sample loses low angles.
        priors[k.SLIT] = 0, 0.1, 0.3
        priors[k.DISPLACEMENT] = 0, 0.008, 0.008
        priors[k.DISPLACEMENT + 1] = 0, 0.004, 0.004
    else:
        priors[k.SLIT] = 0, 0.15, 0.15
        priors[k.DISPLACEMENT] = 0, 0.003, 0.003
    if len(optics.lines) > 1:
        priors[k.KALPHA2] = np.log(optics.doublet_ratio or 0.5), 0.4, 0.05
        if optics.doublet_ratio is None:  # a monochromator may have removed it
            priors[k.KALPHA2, 1] = 2.0
    if len(optics.lines) > 2:
        priors[k.KBETA] = np.log(0.003), 1.0, 1.5
    return priors


def phase_priors(peaks: Peaks, optics: Optics, loose_cell: bool) -> Priors:
    """For a phase's own parameters. The rows of the shared ones are left at 0."""
    second, harmonics = len(peaks.harmonics.tensors), len(peaks.harmonics.on_sphere)
    priors = np.zeros((k.PARAMETERS, 3))
    priors[k.AMOUNT] = 0, 1e6, 1e6
    priors[k.B] = 0, 0.4, 0.7
    if peaks.table[k.MIXING].any():
        priors[k.MIXING] = 0, 0.4, 0.05
    if peaks.table[k.STACKING].any():
        priors[k.STACKING] = 0, 0.5, 0.1
        priors[k.FAULTS] = 0.3, 0.3, 0.8
    priors[k.BROADENING] = 0, 0.3, 0.8
    priors[k.BROADENING + 1] = 0, 0.25, 0.25
    priors[k.SHAPE : k.SHAPE + second] = 0, 0.15, 0.15
    priors[k.OWN_ETA] = 0, 0.2, 0.2
    # A refinement centres these on the cell that it starts from, so they only steady its steps.
    priors[k.EXPANSION] = (-0.003, 0.01, 0.01) if loose_cell else (0, 0.003, 0.007)
    distortion = 0.005 if loose_cell else 0.002
    priors[k.DISTORTION : k.DISTORTION + second] = 0, distortion, distortion
    # Pressing a flat sample aligns its grains; a capillary's stay nearly random.
    texture = 4.0 if optics.film else 1.0 if optics.reflection else 0.4
    priors[k.TEXTURE : k.TEXTURE + second] = 0, 0.2 * texture, 0.2 * texture
    priors[k.TEXTURE + second : k.TEXTURE + harmonics] = 0, 0.08 * texture, 0.08 * texture
    return priors


def own_penalty(theta: np.ndarray, priors: Priors) -> float:
    """The penalty of a phase's parameters but for its cell, which the search judges."""
    before = k.penalty(theta[: k.EXPANSION], priors[: k.EXPANSION])
    return before + k.penalty(theta[k.TEXTURE :], priors[k.TEXTURE :])


def plausible(theta: np.ndarray) -> bool:
    """Whether refined parameters still describe a crystal, and not a glass."""
    return bool(theta[k.INSTRUMENT_WIDTH] + theta[k.BROADENING] < np.log(THRESHOLDS.widest_peak))
