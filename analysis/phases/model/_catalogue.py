"""A library's phases as one instrument sees them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..crystal._formula import parse_formula
from ..crystal._reflections import reflections_of
from ..library._library import Library
from ..library._sticks import soft_dyad, sticks_of
from . import _kernels as k
from ._atom_modes import atom_modes
from ._optics import Optics
from ._peaks import Peaks, peaks_of
from ._priors import Priors, phase_priors

_REACH = 1.1  # how far beyond the data's Q a peak may start, and still come in with the cell
_MOST_ENTRIES = 1000


class Phase(NamedTuple):
    """One structure of the library, as it stands in a fit."""

    number: int
    """The phase's index in the library."""
    variant: int = 0
    """Which of its structures."""
    twin: bool = False
    """It is the second cell of a phase that is there with two."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One phase, ready to fit."""

    phase: Phase
    peaks: Peaks
    optics: Optics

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
        priors = phase_priors(self.peaks, self.optics, self.peaks.structure.computed)
        priors[k.ATOMS :, 1:] = np.any(self.table[k.ATOMS : k.PARAMETERS], 1, keepdims=True)
        return priors

    @cached_property
    def elements(self) -> frozenset[str]:
        """Those of its formula, without a mineral's minor substituents."""
        return frozenset(parse_formula(self.peaks.structure.formula) or ())

    @cached_property
    def sticks(self) -> tuple[np.ndarray, ...]:
        """The strongest lines as the library would list them, and the softest direction."""
        return *sticks_of(self.peaks.structure), self.soft

    @cached_property
    def soft(self) -> np.ndarray:
        """The dyad of the structure's softest direction."""
        return soft_dyad(self.peaks.structure).astype(float)

    @cached_property
    def basis(self) -> np.ndarray:
        """Turns a strain tensor's six components into the terms that the fit refines."""
        # Over all directions, the mean square of a traceless tensor's form is 2/15 of its own.
        return self._tensors * np.array([1 / 3] + [2 / 15] * (len(self._tensors) - 1))[:, None]

    def strain(self, theta: np.ndarray) -> np.ndarray:
        """The six components of the strain tensor that parameters hold."""
        return theta[k.EXPANSION : k.EXPANSION + len(self._tensors)] @ self._tensors

    @cached_property
    def _tensors(self) -> np.ndarray:
        tensors = np.concatenate([np.eye(3)[None], self.peaks.harmonics.tensors])
        return tensors[:, [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]] * np.sqrt([1, 1, 1, 2, 2, 2])


class Catalogue:
    """Entries are computed when first asked for."""

    def __init__(self, library: Library, optics: Optics, q_range: tuple[float, float]) -> None:
        self.library = library
        self.optics = optics
        self.q_range = q_range
        self.get = lru_cache(_MOST_ENTRIES)(self._entry)
        """A phase's entry, or None if it has no peak in the Q range."""

    def _entry(self, phase: Phase) -> Entry | None:
        if phase.twin:
            first = self.get(phase._replace(twin=False))
            return first and Entry(phase, first.peaks, self.optics)
        structure = self.library.classes[phase.number][phase.variant]
        low, high = self.q_range
        reflections = reflections_of(structure, _REACH * high, self.optics.wavelength)
        peaks = peaks_of(structure, reflections, self.optics, (low / _REACH, high * _REACH))
        return peaks and Entry(phase, peaks, self.optics)
