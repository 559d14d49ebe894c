"""What is said about the phases in one pattern."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .crystal._structure import Structure

Cell = tuple[float, float, float, float, float, float]


@dataclass(frozen=True)
class Alternative:
    """A phase that would fit as well as the one that is named."""

    name: str
    formula: str


@dataclass(frozen=True)
class NearMiss:
    """A phase that resembles the data too little to be named."""

    name: str
    formula: str
    expansion: float
    """How much longer than its file's the cell's edges had to be, as a share."""
    reason: str
    """Why it is not named, as a short phrase."""


@dataclass(frozen=True, eq=False)
class FoundPhase:
    """One phase that the fit confirmed."""

    name: str
    """Unique in its result: a second cell of one structure has " (2)" added."""
    formula: str
    probability: float
    """That this phase, or one of its alternatives, is in the sample."""
    weight_fraction: float | None
    """Of the identified crystalline material, without standard or container.

    None for a film, and for a phase that is known only by its peaks.
    """
    weight_sigma: float | None
    """The standard uncertainty of the weight fraction."""
    scale: float
    """Proportional to the phase's mass in the beam, over the monitor or the standard's scale."""
    cell: Cell
    """a, b, c in Å and α, β, γ in degrees."""
    size: float | None
    """Crystallite size in Å. None if the peaks are no wider than the instrument's."""
    hkl: np.ndarray
    """The strongest reflections in the fitted range, shape (n, 3)."""
    height_fraction: float = 1.0
    """Its tallest peak's height over the sum of all phases': the fraction of Lee et al."""
    space_group: str = ""
    """The Hermann-Mauguin symbol."""
    cell_sigma: Cell | None = None
    """Standard uncertainties of the cell, 0 where symmetry fixes a value."""
    size_sigma: float | None = None
    """The standard uncertainty of the size, in Å."""
    microstrain: float | None = None
    """The spread of lattice spacings, as a share. None unless the instrument is known."""
    alternatives: tuple[Alternative, ...] = ()
    """The phases that these data cannot tell from this one, likeliest first."""
    curve: np.ndarray | None = None
    """Its own part of the fit, on the pattern's Q, NaN outside the fitted range."""
    structure: Structure | None = None
    """The library's entry, with the cell that it has there."""


@dataclass(frozen=True, eq=False)
class PhaseResult:
    """The phases in a pattern, and what they leave unexplained."""

    phases: tuple[FoundPhase, ...]
    """Most abundant first."""
    unknown_phase: bool
    """Peaks remain that no offered phase explains, so the fractions leave something out."""
    unexplained_q: tuple[float, ...]
    """Å⁻¹, strongest first."""
    rwp: float
    """The weighted profile residual, from 0 to 1."""
    fit: np.ndarray
    """On the pattern's Q, NaN outside the fitted range. The residual is intensity minus this."""
    amorphous_fraction: float | None = None
    """The share of the sample's weight that is amorphous or unidentified, given a standard."""
    background: np.ndarray | None = None
    """The background's part of the fit, on the pattern's Q."""
    unexplained_height: tuple[float, ...] = ()
    """Of each unexplained peak, over the height of the pattern's tallest."""
    unexplained_width: tuple[float, ...] = ()
    """Of each unexplained peak: the full width at half maximum in Å⁻¹."""
    unexplained_share: float = 0.0
    """The unexplained peaks' summed area, over that of all peaks, from 0 to 1."""
    near_misses: tuple[NearMiss, ...] = ()
    """Nearest first. They are neither weighed nor acted on."""
    detection_limits: Mapping[str, float] = field(default_factory=dict)
    """By name, for phases that were looked for and not found: the weight fraction ruled out."""
    proposals: Mapping[str, float] = field(default_factory=dict)
    """The network's opinion: its score for each of its first few phases, by name, best first."""
    remarks: tuple[str, ...] = ()
    """What the user should know, such as that the standard was not found."""
