"""What is said about the phases in one pattern."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class FoundPhase:
    """One phase that the fit confirmed."""

    name: str
    formula: str
    probability: float
    """From 0.5 at the least evidence that is accepted, to 1. A score, not a frequency."""
    weight_fraction: float | None
    """Of the identified crystalline material, without standard or container. None for a film."""
    weight_sigma: float | None
    """The standard uncertainty of the weight fraction, from the fit alone."""
    scale: float
    """Proportional to the phase's mass in the beam, over the monitor or the standard's scale."""
    cell: tuple[float, float, float, float, float, float]
    """a, b, c in Å and α, β, γ in degrees."""
    size: float | None
    """Crystallite size in Å. None if the peaks are no wider than the instrument's."""
    hkl: np.ndarray
    """The strongest reflections in the fitted range, shape (n, 3)."""
    height_fraction: float = 1.0
    """Its tallest peak's height over the sum of all phases': the fraction of Lee et al."""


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
