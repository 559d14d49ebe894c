"""Random samples of a library's phases from the forward model, for training and testing."""

from collections.abc import Callable, Iterable

import numpy as np

from ..crystal._reflections import reflections_of
from ..crystal._structure import Structure
from ..model import _kernels as k
from ..model._optics import Optics
from ..model._peaks import peaks_of
from ..model._priors import Priors, instrument_priors, phase_priors


class Sampler:
    """Single-phase curves of unit height on one Q grid (Å⁻¹), for one kind of instrument.

    `classes` holds each phase's variants, and `most` limits the peaks of one.
    """

    def __init__(
        self,
        classes: Iterable[Iterable[Structure]],
        q: np.ndarray,
        optics: Optics,
        most: int = 400,
    ) -> None:
        self.q, self.optics = q.astype(np.float32), optics
        self._variants = []
        for variants in classes:
            drawn = []
            for structure in variants:
                reflections = reflections_of(structure, 1.04 * q[-1], optics.wavelength)
                span = (q[0], q[-1])
                if peaks := peaks_of(structure, reflections, optics, span, weakest=2e-3, most=most):
                    drawn.append((peaks, phase_priors(peaks, optics, structure.computed)))
            self._variants.append(drawn)

    def instruments(self, widths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A row of shared parameters for each typical peak width (Å⁻¹)."""
        shared = _draw(instrument_priors(self.optics, 1.0), len(widths), 0.7, rng)
        shared[:, k.INSTRUMENT_WIDTH] = np.log(widths)
        return shared

    def realistic(
        self, index: int, instruments: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A phase's curve for each instrument, with strain, broadening, texture and faults.

        The grid is taken to be logarithmic, and peaks are widened to cover its steps.
        """
        if not self._variants[index]:
            return np.zeros((len(instruments), len(self.q)), np.float32)
        peaks, priors = self._variants[index][rng.integers(len(self._variants[index]))]
        thetas = _draw(priors, len(instruments), 1.0, rng)
        thetas[:, : k.SHARED], thetas[:, k.AMOUNT] = instruments, 1
        # No CIF has the intensities quite right.
        table = peaks.table.copy()
        table[-1] *= rng.lognormal(0, 0.15, len(peaks.hkl))[peaks.reflection]
        blur = 0.6 * float(self.q[1] / self.q[0] - 1)
        return _unit_height(k.render(self.q, table, thetas, blur, 1e-3))

    def rough(
        self, index: int, q: np.ndarray, instrument: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A phase that its CIF describes only roughly, and a good fit to it, as two rows.

        Errors of cell and texture have long tails, as those of minerals and of computed
        layered structures do. `q` (Å⁻¹) is any grid within the sampler's range.
        """
        if not self._variants[index]:
            return np.zeros((2, len(q)), np.float32)
        peaks, priors = self._variants[index][rng.integers(len(self._variants[index]))]
        theta, other = _draw(priors, 2, 1.0, rng)
        theta[: k.SHARED], theta[k.AMOUNT] = instrument, 1
        theta[k.TEXTURE :] *= min(rng.lognormal(0, 0.6), 3)
        if peaks.structure.computed:
            expansion, distortion = rng.normal(-0.007, 0.009), rng.lognormal(np.log(0.0025), 0.85)
        else:
            spread = min(rng.lognormal(np.log(0.002), 1.0), 0.015)
            expansion, distortion = rng.normal(0.3 * spread, spread), 0.35 * spread
        theta[k.EXPANSION] = np.clip(expansion, -0.03, 0.03)
        theta[k.DISTORTION : k.TEXTURE] = rng.normal(0, distortion, k.TEXTURE - k.DISTORTION)

        fitted = theta.copy()
        fitted[k.TEXTURE :] += 0.3 * other[k.TEXTURE :]
        fitted[[k.INSTRUMENT_WIDTH, k.INSTRUMENT_ETA, k.AXIAL]] += rng.normal(0, 0.07, 3)
        fitted[k.EXPANSION] += rng.normal(0, 0.01 * np.exp(instrument[k.INSTRUMENT_WIDTH]))
        table = peaks.table.copy()
        table[-1] *= rng.lognormal(0, rng.uniform(0.05, 0.5), len(peaks.hkl))[peaks.reflection]
        curves = k.render(q, table, np.array([theta, fitted]), 0.0, 1e-3)
        return curves / (curves[0].max() + 1e-20)

    def ideal(
        self,
        index: int,
        profile: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """A random variant's curve as its CIF has it. `profile` maps Q to FWHM and to η."""
        if not self._variants[index]:
            return np.zeros(len(self.q), np.float32)
        peaks, _ = self._variants[index][rng.integers(len(self._variants[index]))]
        table, theta = peaks.table.copy(), np.zeros((1, k.PARAMETERS))
        fwhm, table[k.OWN_ETA] = profile(table[k.PARAMETERS])
        table[k.FAULTS] = np.log(fwhm)
        theta[0, [k.AMOUNT, k.FAULTS, k.OWN_ETA]] = 1
        return _unit_height(k.render(self.q, table, theta, 0.0, 1e-3))[0]


def _draw(priors: Priors, count: int, scale: float, rng: np.random.Generator) -> np.ndarray:
    normal = scale * rng.normal(size=(count, len(priors)))
    return priors[:, 0] + normal * np.where(normal < 0, priors[:, 1], priors[:, 2])


def _unit_height(curves: np.ndarray) -> np.ndarray:
    curves /= curves.max(axis=1, keepdims=True) + 1e-20
    return curves
