"""Mixtures as Lee et al. (2020) compose them: up to three phases, on one Cu diffractometer."""

from collections.abc import Mapping
from math import comb

import numpy as np

from ...analysis.phases import Library, Optics, Sampler

WAVELENGTH = 1.54059
TWO_THETA = np.linspace(10, 100, 4501)
# The paper's 1, 9 and 21 evenly spread compositions, as far as its text lets them be inferred.
_FIXED = (
    np.ones((1, 1)),
    np.array([(i, 10 - i) for i in range(1, 10)]) / 10,
    0.1 + 0.14 * np.array([(i, j, 5 - i - j) for i in range(6) for j in range(6 - i)]),
)


class LeeMixtures:
    """Patterns with Caglioti profiles, a background and white noise, but no strain or texture.

    "fixed" draws from the fixed compositions and "random" from all; both favour phases that
    have many variants. "small-random" favours none. `q` (Å⁻¹) replaces the paper's 2θ grid.
    """

    def __init__(self, library: Library, dataset: str, q: np.ndarray | None = None) -> None:
        self.q = 4 * np.pi * np.sin(np.radians(TWO_THETA / 2)) / WAVELENGTH if q is None else q
        optics = Optics(WAVELENGTH, reflection=True, polarised=True)
        self._sampler = Sampler(library.classes, self.q, optics, most=1500)
        self._fixed = dataset == "fixed"
        variants = np.array([len(variants) for variants in library.classes])
        odds = variants**0 if dataset == "small-random" else variants
        self._odds = odds / odds.sum()
        sizes = np.array([comb(len(odds), n + 1) * len(_FIXED[n]) for n in range(3)])
        self.size = int(sizes.sum())
        """How many distinct mixtures the fixed compositions make: 183,521 for 38 phases."""
        self._counts = sizes / self.size

    def __call__(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Patterns, and each phase's height fraction in them."""
        heights = np.zeros((count, len(self._odds)), np.float32)
        patterns = np.zeros((count, len(self.q)), np.float32)
        for row, n in enumerate(rng.choice(3, count, p=self._counts) + 1):
            phases = rng.choice(len(self._odds), n, replace=False, p=self._odds)
            free = 0.05 + (1 - 0.05 * n) * rng.dirichlet(np.ones(n))
            heights[row, phases] = rng.choice(_FIXED[n - 1]) if self._fixed else free
            patterns[row] = self.mix({int(p): float(heights[row, p]) for p in phases}, rng)
        return patterns, heights

    def mix(self, heights: Mapping[int, float], rng: np.random.Generator) -> np.ndarray:
        """One pattern, given the height fractions by the phases' places in the library."""

        def profile(q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            u, v, w, eta, x = rng.uniform([0.005, -0.01, 0.008, 0.2, 0], [0.06, 0, 0.04, 0.7, 3e-3])
            theta = np.arcsin(np.minimum(q * WAVELENGTH / (4 * np.pi), 0.99))
            degrees = np.sqrt(u * np.tan(theta) ** 2 + v * np.tan(theta) + w)
            fwhm = np.radians(degrees) * 2 * np.pi * np.cos(theta) / WAVELENGTH
            return fwhm, eta + x * np.degrees(2 * theta)

        pattern = sum(h * self._sampler.ideal(p, profile, rng) for p, h in heights.items())
        along = (self.q - self.q[0]) / (self.q[-1] - self.q[0])
        background = np.polyval(rng.uniform(0, 0.02, 4), 1 - along) + 0.02
        return pattern + background + rng.normal(0, rng.uniform(0.001, 0.004), len(self.q))
