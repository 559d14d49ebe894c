"""Samples that change as a furnace heats them. Each is a function from Q to intensity."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

_ROOM = 300.0  # K
_EXPANSION = 1.2e-5  # per K, typical of oxides


def _manganese_carbonate() -> dict[float, Mapping[str, float]]:
    """90 g of MnCO3 with 10 g of silicon as a standard, which loses CO2 and then oxygen in air."""
    return {
        0.0: {"MnCO3": 90.0, "Si": 10.0},
        620.0: {"MnO2": 68.1, "Si": 10.0},
        830.0: {"Mn2O3": 61.8, "Si": 10.0},
    }


def _halo(q: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((q - centre) / width) ** 2)


@dataclass
class ReactingPowder:
    """A powder in a glass capillary, whose cells expand and whose phases turn into others.

    What it holds follows from the furnace's temperature alone, so cooling undoes the reaction.
    """

    furnace: Any
    """A positioner, in K."""
    stages: Mapping[float, Mapping[str, float]] = field(default_factory=_manganese_carbonate)
    """The mass of each phase, by the temperature at which that stage is half formed."""
    width: float = 12.0
    """K. A stage goes from 12% to 88% formed over four times this."""
    fwhm: float = 0.03
    """Of the rings, in Å⁻¹."""
    wavelength: float = 0.2
    """Å."""

    def masses(self) -> dict[str, float]:
        """Each phase's mass now, as a fraction of the first stage's total."""
        onsets = sorted(self.stages)
        formed = [1.0, *expit((self.furnace.position - np.array(onsets[1:])) / self.width), 0.0]
        first, masses = sum(self.stages[onsets[0]].values()), {}
        for onset, share in zip(onsets, -np.diff(formed), strict=True):
            for name, mass in self.stages[onset].items():
                masses[name] = masses.get(name, 0.0) + float(share) * mass / first
        return {name: mass for name, mass in masses.items() if mass > 1e-4}

    def truth(self) -> dict[str, float]:
        """The weight fraction of each phase now."""
        masses = self.masses()
        return {name: mass / sum(masses.values()) for name, mass in masses.items()}

    def __call__(self, q: np.ndarray) -> np.ndarray:
        from ..analysis.phases import simulate_pattern

        strain = _EXPANSION * (self.furnace.position - _ROOM)
        rings = simulate_pattern(
            q, self.masses(), wavelength=self.wavelength, fwhm=self.fwhm, strain=strain
        )
        return 800 * rings + 60 * _halo(q, 1.55, 0.35) + 30 + 90 * np.exp(-q / 2.5)


@dataclass
class ChangingSolution:
    """Clusters in water, which turn into others on heating: paratungstate into decatungstate.

    If a `crystal` is named, those then crystallise, into spheres that grow.
    """

    furnace: Any
    """A positioner, in K."""
    before: str = "icsd_110087_0_1.0rscale"
    after: str = "icsd_425705_0_1.1rscale"
    """Both are names in the shipped catalogue of clusters."""
    midpoint: float = 370.0
    """K, where half of the metal is in each."""
    width: float = 8.0
    """K. The change goes from 12% to 88% over four times this."""
    concentration: float = 1.0
    """At 1 the clusters scatter about a fifth as much as the water; 0 leaves the background."""
    crystal: str | None = None
    """A name in the shipped library `inorganic`, such as "WO3 P6/mmm"."""
    crystallisation: float = 430.0
    """K, where half of the metal is in the crystals."""

    def __post_init__(self) -> None:
        self._q = np.empty(0)
        self._curves: dict[object, np.ndarray] = {}

    def truth(self) -> dict[str, float]:
        """The share of the metal atoms that each cluster, and the crystal, holds now."""
        second = float(expit((self.furnace.position - self.midpoint) / self.width))
        if self.crystal is None:
            return {self.before: 1 - second, self.after: second}
        solid = float(expit((self.furnace.position - self.crystallisation) / self.width))
        dissolved = {self.before: (1 - solid) * (1 - second), self.after: (1 - solid) * second}
        return dissolved | {self.crystal: solid}

    def size(self) -> int:
        """Å, the crystals' diameter now. It grows in steps of 2 Å."""
        grown = (self.furnace.position - self.crystallisation) / (2 * self.width)
        return 2 * round(np.clip(12 + 2 * grown, 9, 16))

    def __call__(self, q: np.ndarray) -> np.ndarray:
        if not np.array_equal(q, self._q):
            self._q = q
            self._curves = {}
        solute = sum(share * self._curve(name) for name, share in self.truth().items())
        water = 2500 * _halo(q, 2.0, 0.35) + 1700 * _halo(q, 2.9, 0.45) + 250 * _halo(q, 4.7, 0.6)
        return 0.15 * self.concentration * solute + water + 500 + 1800 * np.exp(-q / 5)

    def _curve(self, name: str) -> np.ndarray:
        """The scattering of one metal atom's share of a cluster or of the crystal."""
        from ..analysis.clusters import simulate_scattering
        from ..analysis.crystals import simulate_sphere

        key = (name, self.size()) if name == self.crystal else name
        if key not in self._curves and name == self.crystal:
            self._curves[key] = simulate_sphere(self._q, name, self.size())
        elif key not in self._curves:
            self._curves[key] = simulate_scattering(self._q, {name: 1})
        return self._curves[key]
