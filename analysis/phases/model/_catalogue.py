"""A library's phases as one instrument sees them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..crystal._reflections import reflections_of
from ..library._library import Library
from . import _kernels as k
from ._atom_modes import atom_modes
from ._measured import Q_MAX
from ._optics import Optics
from ._peaks import Peaks, peaks_of
from ._priors import Priors, phase_priors

STICKS = 40
"""How many of a phase's strongest peaks the scan looks for."""
_reflections = lru_cache(2048)(reflections_of)


@dataclass(frozen=True, eq=False)
class Entry:
    """One phase, ready to fit."""

    index: int
    """Its place in the library."""
    peaks: Peaks
    lattice_priors: Priors
    """All but those of the atoms' positions."""

    @cached_property
    def table(self) -> np.ndarray:
        """The peaks' table with the atoms' modes, which are worth finding only for a fit."""
        peaks, table = self.peaks, self.peaks.table.copy()
        modes = atom_modes(peaks.structure, peaks.hkl, peaks.area)
        moved = peaks.reflection < modes.shape[1]
        table[k.ATOMS : k.ATOMS + len(modes), moved] = modes[:, peaks.reflection[moved]]
        return table

    @cached_property
    def priors(self) -> Priors:
        priors = self.lattice_priors.copy()
        priors[k.ATOMS :, 1:] = np.any(self.table[k.ATOMS : k.PARAMETERS], 1, keepdims=True)
        return priors

    @cached_property
    def sticks(self) -> np.ndarray:
        """Rows of Q, area and the six strain terms, for the strongest peaks. Padded with zeros."""
        rows = [k.PARAMETERS, k.PARAMETERS + 1, *range(k.EXPANSION, k.TEXTURE)]
        count = min(STICKS, int(np.sum(self.peaks.area > 0.01)))
        sticks = np.zeros((len(rows), STICKS), np.float32)
        sticks[:, :count] = self.peaks.table[rows, :count]
        # Faults and mixing often all but erase the peaks of cation order.
        sticks[1, :count] *= 1 - 0.5 * self.peaks.table[k.STACKING, :count]
        sticks[1] *= np.exp(-(sticks[0] ** 2) / (8 * np.pi**2))  # a warm sample's B of 1 Å²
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
