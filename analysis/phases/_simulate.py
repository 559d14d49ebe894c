"""Ideal patterns from the forward model, for simulated samples."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from .crystal._reflections import reflections_of
from .library._library import load_library
from .model import _kernels as k
from .model._optics import Optics
from .model._peaks import Peaks, peaks_of

_library = lru_cache(4)(load_library)


def simulate_pattern(
    q: np.ndarray,
    weights: Mapping[str, float],
    *,
    model: str = "inorganic",
    wavelength: float | None = None,
    fwhm: float = 0.03,
    strain: float | Mapping[str, float] = 0.0,
) -> np.ndarray:
    """The Bragg intensity of a mixture in transmission, fully corrected, with no background.

    `q` ascends, and it and `fwhm` are in Å⁻¹. `weights` are by phase name or formula. `strain`
    is the relative expansion of every cell, or of each. The unit is fixed, so twice the weight
    gives twice the intensity; a pure phase's tallest peak is of the order of 1 to 100.
    """
    q = np.asarray(q, np.float32)
    total = np.zeros(len(q))
    for name, weight in weights.items():
        peaks = _peaks(model, name, wavelength, float(np.ceil(q[-1]))) if weight > 0 else None
        if peaks is None:
            continue
        expansion = strain.get(name, 0.0) if isinstance(strain, Mapping) else strain
        theta = np.zeros((1, k.PARAMETERS))
        theta[0, k.AMOUNT] = weight * peaks.unit
        theta[0, k.INSTRUMENT_WIDTH] = np.log(fwhm)
        theta[0, k.INSTRUMENT_ETA] = 0.3
        theta[0, k.EXPANSION] = (1 - (1 + expansion) ** -2) / 2
        total += k.render(q, peaks.table, theta, 0.0, 1e-6)[0]
    return total


@lru_cache(64)
def _peaks(model: str, name: str, wavelength: float | None, q_max: float) -> Peaks | None:
    library = _library(model)
    structure = library.classes[library.index(name)][0]
    reflections = reflections_of(structure, 1.04 * q_max, wavelength)
    return peaks_of(structure, reflections, Optics(wavelength), (0, q_max), weakest=1e-6, most=None)
