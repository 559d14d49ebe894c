"""A stretch of G(r), as the waves that it is made of, each weighted by its noise."""

from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy import fft
from scipy.sparse import csr_array

from .._data import PDF
from .._errors import InputError
from ._model import R_STEP
from ._settings import CrystalSettings

HIGHEST_Q = 28.0
"""Å⁻¹. Little lies beyond it, and `R_STEP` must be able to carry it."""

LOWEST_Q = 1.0
"""Å⁻¹. Below it lie the beamstop and the particles' own small-angle scattering."""

_MODEL_ERROR = 0.3  # of the rms signal: where the noise is less, all waves count alike
_SOLVENT_Q = 2.3  # Å⁻¹: below it a solvent, restructured or badly subtracted, rivals the solute
_NOISE_BLOCK = 2.5  # Å⁻¹
_MEDIAN_OF_SQUARES = 0.455  # of a standard normal variable
_LOBES = 10


class Window:
    """G on multiples of `R_STEP`, and its weighted cosine transform."""

    def __init__(
        self,
        r: np.ndarray,
        g: np.ndarray,
        q_range: tuple[float, float],
        noise: np.ndarray | None,
        *,
        in_solution: bool,
    ) -> None:
        self.in_solution = in_solution
        self.r = r
        self.whole = R_STEP * np.arange(1, round(r[-1] / R_STEP) + 1)
        """The same points, and those before them."""
        self.g = g
        self.q_range = q_range
        self.q = _wavenumbers(len(r))
        low, high = q_range
        self.noise = self.noise_in(g) if noise is None else noise
        """The variance of each wave."""
        waves = np.asarray(fft.dct(g, norm="ortho"))
        inside = (self.q >= max(low, LOWEST_Q)) & (self.q <= high)
        signal = np.mean(np.maximum(waves**2 - self.noise, 0), where=inside)
        error = _MODEL_ERROR**2 * (1 + in_solution * (_SOLVENT_Q / np.maximum(self.q, 0.5)) ** 6)
        self.weights = inside / np.sqrt(self.noise + error * signal + 1e-30)
        self.y = waves * self.weights
        self.points = int(inside.sum())

    @classmethod
    def of(cls, pdf: PDF, qmax: float, settings: CrystalSettings, *, in_solution: bool) -> Self:
        """The range of a G(r) that the settings ask for."""
        r = np.asarray(pdf.r, float)
        if r[-1] < 9.95:
            raise InputError("G(r) must reach 10 Å to show a crystal; give a wider range, in Å")
        first = np.ceil(max(settings.rmin, r[0]) / R_STEP - 1e-6)
        last = np.floor(min(settings.rmax, r[-1]) / R_STEP + 1e-6)
        if last - first < 50:
            raise InputError("less than 5 Å of G(r) lies above rmin; lower rmin")
        fitted = R_STEP * np.arange(first, last + 1)
        g = np.asarray(pdf.g, float)
        known = np.isfinite(g)
        if not known.all():
            g = np.interp(r, r[known], g[known])
        return cls(
            fitted,
            resample(g, r, fitted),
            (pdf.qmin or 0.0, min(qmax, HIGHEST_Q)),
            None,
            in_solution=in_solution,
        )

    def up_to(self, rmax: float) -> Window:
        """The same data, as far as `rmax` Å."""
        count = int(np.searchsorted(self.r, rmax))
        if count >= len(self.r):
            return self
        noise = np.interp(_wavenumbers(count), self.q, self.noise)
        return Window(
            self.r[:count], self.g[:count], self.q_range, noise, in_solution=self.in_solution
        )

    def weigh(self, curves: np.ndarray) -> np.ndarray:
        """Curves on r, or on a longer r, as `y` would hold them."""
        return np.asarray(fft.dct(curves[..., : len(self.r)], norm="ortho")) * self.weights

    def filtered(self, curves: np.ndarray) -> np.ndarray:
        """Curves with their waves weighted, on r again."""
        return np.asarray(fft.idct(self.weigh(curves), norm="ortho"))

    def noise_in(self, curve: np.ndarray) -> np.ndarray:
        """The variance of each wave, judging by the far half of a curve.

        Medians pass over Bragg peaks, and noise in F(Q) never falls as Q rises.
        """
        far = curve[len(curve) // 2 :]
        q = _wavenumbers(len(far))
        power = np.asarray(fft.dct(far, norm="ortho")) ** 2
        width = max(int(_NOISE_BLOCK / q[1]), 9)
        end = int(np.searchsorted(q, self.q_range[1] - 0.2))
        kept = slice(end % width if end >= width else 0, max(end, width))
        blocks = np.sort(power[kept].reshape(-1, width), axis=1)
        levels = blocks[:, width // 4 : width - width // 4].mean(axis=1) / _MEDIAN_OF_SQUARES
        # A level may stand above a later one by as much as chance allows.
        levels = np.minimum(levels, 2 * np.minimum.accumulate(levels[::-1])[::-1])
        return np.interp(self.q, q[kept].reshape(-1, width).mean(axis=1), levels)

    @cached_property
    def water(self) -> np.ndarray:
        """The O-O peak of water, of which a solute's volume is always subtracted once too often."""
        return np.exp(-0.5 * ((self.r - 2.82) / 0.15) ** 2)


def resample(values: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Band-limited curves (the last axis) on other points, and 0 beyond their own."""
    grids = (np.asarray(points, float).tobytes() for points in (source, target))
    return (_resampler(*grids) @ values.T).T


@lru_cache(maxsize=16)
def _resampler(source_bytes: bytes, target_bytes: bytes) -> csr_array:
    source = np.frombuffer(source_bytes)
    target = np.frombuffer(target_bytes)
    rows = np.flatnonzero((target > source[0] - 1e-6) & (target < source[-1] + 1e-6))
    place = np.interp(target[rows], source, np.arange(len(source)))[:, None]
    steps = np.diff(source)
    # A straight line between points blunts the peaks of a coarse grid; Lanczos' kernel does not.
    lobes = _LOBES if steps.min() > 0.025 and np.ptp(steps) < 0.1 * steps.min() else 1
    columns = place.astype(int) + np.arange(1 - lobes, lobes + 1)
    apart = place - columns
    weights = np.sinc(apart) * np.sinc(apart / lobes) if lobes > 1 else 1 - np.abs(apart)
    entries = np.repeat(rows, 2 * lobes), columns.clip(0, len(source) - 1).ravel()
    return csr_array((weights.ravel(), entries), shape=(len(target), len(source)))


def _wavenumbers(count: int) -> np.ndarray:
    return np.pi / (count * R_STEP) * np.arange(count)
