"""What the fit of a spread can draw: a library's phase, or a substrate's peak."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from periodictable.formulas import formula
from scipy.special import chdtri

from ...phases import Library, Optics, Structure
from ...phases.crystal._reflections import reflections_of
from ...phases.model import _kernels as k
from ...phases.model._peaks import peaks_of

SUBSTRATES = (
    *("Si", "SiO2", "Al2O3", "MgO", "SnO2", "In2O3", "SrTiO3", "LaAlO3", "ZrO2"),
    *("TiN", "Pt", "Au", "Mo"),
)
"""Wafers and electrodes, which are tried under any film if the library has them."""
UNMEASURED = frozenset({"O", "H", "C", "N", "F"})
"""Elements that a spread's composition usually leaves out."""


@dataclass(frozen=True, eq=False)
class Priors:
    """For each parameter, its expected value and standard deviations at three scales."""

    mean: np.ndarray
    overall: np.ndarray
    """Of the spread's average about `mean`."""
    smooth: np.ndarray
    """Of the gradual change over the spread."""
    own: np.ndarray
    """Of one point about that gradual change."""
    largest_step: np.ndarray


class Template(Protocol):
    """A curve with parameters, of which the first is the relative expansion."""

    name: str
    counted: bool
    """Whether it is part of the film."""
    priors: Priors

    def draw(self, values: np.ndarray, blur: float = 0.0) -> np.ndarray:
        """Return a curve for each row of parameters, its peaks widened by `blur` × Q."""
        ...


class StillPeak:
    """A peak that every pattern has in one place, such as a single crystal's."""

    counted = False
    priors = Priors(*np.array([[0], [5e-4], [1e-3], [3e-4], [1e-3]]))

    def __init__(self, q: np.ndarray, shape: np.ndarray) -> None:
        self.name = f"a peak at {q[shape.argmax()]:.3f} Å⁻¹"
        self._q, self._shape = q, shape

    def draw(self, values: np.ndarray, blur: float = 0.0) -> np.ndarray:
        return np.interp(self._q * (1 + values[:, :1]), self._q, self._shape).astype(np.float32)


class FilmCrystal:
    """A phase whose cell, peak width and texture are free. Its tallest peak is about 1."""

    def __init__(
        self, structure: Structure, optics: Optics, q: np.ndarray, fwhm: float, counted: bool
    ) -> None:
        self.structure, self.name, self.counted = structure, structure.name, counted
        reflections = reflections_of(structure, 1.04 * q[-1], optics.wavelength)
        peaks = peaks_of(structure, reflections, optics, (q[0], q[-1]), weakest=3e-3, most=200)
        if peaks is None:
            raise LookupError(f"{structure.name} has no peak in the range")
        self._peaks, self._q, self._fwhm = peaks, q.astype(np.float32), fwhm
        self.atoms = {e.symbol: n for e, n in formula(structure.formula).atoms.items()}
        """Of one formula unit."""
        self.molar_mass = formula(structure.formula).mass

        # A calculated cell is usually too large; a measured one may be a solid solution's.
        size, shape = (-0.008, 0.004) if structure.computed else (0.0, 0.002)
        free = {k.EXPANSION: (size, 0.012, 0.005, 0.0012, 0.004)}
        used = np.flatnonzero(np.abs(peaks.table[: k.PARAMETERS]).max(axis=1) > 1e-6)
        for row in used[(used >= k.DISTORTION) & (used < k.TEXTURE)]:
            free[row] = (0, shape, 0.0012, 0.0003, 0.002)
        self.strains = len(free)
        """So many parameters come first and describe the cell."""
        free[k.BROADENING] = (0, 0.35, 0.2, 0.1, 0.25)
        free[k.BROADENING + 1] = (0.2, 0.35, 0.03, 0.01, 0.2)
        free[k.OWN_ETA] = (0, 0.2, 0.02, 0.01, 0.2)
        if not counted:  # Its tall peaks must be followed closely, for the film's to show.
            free[k.AXIAL + 1] = (0, 0.2, 0.02, 0.01, 0.2)
            free[k.DISPLACEMENT + 1] = (0, 0.01, 1e-4, 1e-4, 0.005)
        free[k.B] = (0, 3, 0.5, 0.2, 2)  # It stands for absorption and the geometry too.
        for order, row in enumerate(used[(used >= k.TEXTURE) & (used < k.ATOMS)]):
            width = 0.35 if order < self.strains - 1 or self.strains == 1 else 0.15
            free[row] = (0, width, width / 2, width / 5, 0.3)
        self._rows = np.array(list(free))
        self.priors = Priors(*np.array(list(free.values())).T)
        if not counted:
            tight = self.priors.own * np.where(np.arange(len(free)) < self.strains, 0.3, 1)
            self.priors = Priors(
                self.priors.mean, self.priors.overall, tight, tight, self.priors.largest_step
            )

    def draw(self, values: np.ndarray, blur: float = 0.0) -> np.ndarray:
        return k.render(self._q, self._peaks.table, self._thetas(values), blur, 2e-3)

    def sketch(self, values: np.ndarray) -> np.ndarray:
        """Draw the strongest peaks alone, quickly."""
        table = np.ascontiguousarray(self._peaks.table[:, :50])
        return k.render(self._q, table, self._thetas(values), 0.0, 2e-2)

    def cells(self, values: np.ndarray) -> np.ndarray:
        """Return a, b, c in Å and α, β, γ in degrees, for each row of parameters."""
        return np.array([self._peaks.cell(each) for each in self._thetas(values)]).reshape(-1, 6)

    def untextured(self, values: np.ndarray) -> np.ndarray:
        """Return the parameters of the same phase as a powder."""
        return values * (self._rows < k.TEXTURE)

    def is_stretched(self, values: np.ndarray) -> bool:
        """Whether the mean cell is too far from the library's for this to be the same phase."""
        scores = ((values.mean(axis=0) - self.priors.mean) / self.priors.overall)[: self.strains]
        return bool(scores @ scores > chdtri(self.strains, 0.002))

    def count(self, elements: Sequence[str]) -> np.ndarray:
        """Return the atoms of each element in a formula unit."""
        return np.array([self.atoms.get(each, 0.0) for each in elements])

    def formula_units(self, values: np.ndarray) -> np.ndarray:
        """Return how much of the phase, in moles but for a common factor, each curve stands for."""
        return np.array([self._peaks.mass(each) for each in self._thetas(values)]) / self.molar_mass

    def _thetas(self, values: np.ndarray) -> np.ndarray:
        thetas = np.zeros((len(values), k.PARAMETERS))
        thetas[:, self._rows] = values
        thetas[:, k.AMOUNT] = self._fwhm
        thetas[:, k.INSTRUMENT_WIDTH] = np.log(self._fwhm)
        thetas[:, k.INSTRUMENT_ETA] = 0.3
        return thetas


def film_phases(library: Library, elements: Sequence[str]) -> np.ndarray:
    """Return the solids of the elements and those of air, or all if no element is known."""
    allowed = (
        library.offered([*elements, "O", "H", "C", "N"]) if elements else np.arange(len(library))
    )
    return allowed[~library.volatile[allowed]]


def crystals_on_offer(
    library: Library,
    elements: Sequence[str],
    substrate: Sequence[str],
    optics: Optics,
    q: np.ndarray,
    fwhm: float,
) -> list[FilmCrystal]:
    """Return the phases that the elements allow, and those that might lie under the film."""
    named = {library.index(name) for name in substrate}
    film = set(film_phases(library, elements).tolist()) - named
    usual = [formula(each).atoms for each in SUBSTRATES]
    under = set(named)
    for atoms in [] if named else usual:
        offered = map(int, library.offered([each.symbol for each in atoms]))
        forms = [i for i in offered if formula(library.formulas[i]).atoms == atoms]
        # A wafer is of the everyday polymorph, where the library says which that is.
        everyday = [i for i in forms if library.common[i]]
        under |= set(everyday or [i for i in forms if library.entries[i, 0]]) - film
    crystals = []
    for index in sorted(film | under):
        try:
            crystal = FilmCrystal(library.classes[index][0], optics, q, fwhm, index in film)
        except LookupError:
            continue
        if not (elements and crystal.counted) or crystal.count(elements).any():
            crystals.append(crystal)
    return crystals
