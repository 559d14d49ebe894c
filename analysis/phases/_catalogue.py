"""A library's phases as one instrument sees them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from . import _kernels as k
from ._library import Library
from ._measured import Q_MAX
from ._optics import Optics
from ._peaks import Peaks, peaks_of
from ._priors import Priors, phase_priors
from ._reflections import reflections_of

STICKS = 40
"""How many of a phase's strongest peaks the scan looks for."""
_reflections = lru_cache(2048)(reflections_of)


@dataclass(frozen=True, eq=False)
class Entry:
    """One phase, ready to fit."""

    index: int
    """Its place in the library."""
    peaks: Peaks
    priors: Priors

    @cached_property
    def sticks(self) -> np.ndarray:
        """Rows of Q, area and the six strain terms, for the strongest peaks. Padded with zeros."""
        rows = [k.PARAMETERS, k.PARAMETERS + 1, *range(k.EXPANSION, k.TEXTURE)]
        count = min(STICKS, np.sum(self.peaks.area > 0.01))
        sticks = np.zeros((len(rows), STICKS), np.float32)
        sticks[:, :count] = self.peaks.table[rows, :count]
        return sticks


class Catalogue:
    """Entries are computed when first asked for."""

    def __init__(self, library: Library, optics: Optics, q_range: tuple[float, float]) -> None:
        self.library, self.optics, self.q_range = library, optics, q_range
        self._entries: dict[int, Entry | None] = {}

    def get(self, index: int) -> Entry | None:
        """None if the phase has no peak in the Q range."""
        if index not in self._entries:
            variants = self.library.classes[index]
            reflections = _reflections(variants[0], 1.04 * Q_MAX, self.optics.wavelength)
            peaks = peaks_of(variants[0], reflections, self.optics, self.q_range)
            loose_cell = any(variant.computed for variant in variants)
            self._entries[index] = peaks and Entry(
                index, peaks, phase_priors(peaks, self.optics, loose_cell)
            )
        return self._entries[index]
