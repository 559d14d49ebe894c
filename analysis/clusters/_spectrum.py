"""A measured G(r), taken back to F(Q), where its noise is independent from point to point."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from .._data import PDF
from .._errors import InputError
from ._band import Band, band_of
from ._debye import TAPER
from ._transform import Q_LIMIT, Q_STEP, REACH, Q, stencils, to_q

R_MIN, R_MAX = 1.0, 20.0
"""Å, the range of Rw. Below it a measured G(r) holds the errors of its reduction."""

_EDGE = 0.3  # Å⁻¹ next to Qmin and Qmax, which a finite r range blurs
HIGHEST_QMIN = 2.0


class Grid:
    """All that follows from the r values alone."""

    def __init__(self, r: np.ndarray) -> None:
        self.r = r.copy()
        if r.ndim != 1 or not np.all(np.diff(r) > 0) or not np.all(np.isfinite(r)):
            raise InputError("r does not rise from point to point; sort G(r) and drop repeats")
        self.used = slice(*np.searchsorted(r, [0.0, 40.0]))
        r = r[self.used]
        if len(r) < 2 or r[0] > 3 or r[-1] < 5.9:
            raise InputError("G(r) must cover 3 to 6 Å at least; give a wider range, with r in Å")
        # Whole numbers, so that few sets of tables are ever built.
        self.reach = min(REACH, float(int(r[-1] + 0.21)))
        self.nyquist = np.pi / np.median(np.diff(r[r <= self.reach]).tolist() or [np.inf])
        if self.nyquist < 8:
            raise InputError("G(r) is too coarse to show a cluster; use an r step below 0.2 Å")
        self.low = max(R_MIN, float(r[0]))
        fade = np.sin(np.pi / 2 * np.clip((self.reach - r) / TAPER, 0, 1)) ** 2
        # Past a cluster's diameter there is only noise.
        start = min(0.6 * r[-1], 20.0)
        tail = np.sin(np.pi * np.clip((r - start) / (r[-1] - start), 0, 1)) ** 1.5
        bell = np.sin(np.pi * np.clip((r - self.low) / (self.reach - self.low), 0, 1) ** 0.7) ** 2
        dr = np.gradient(r)
        tail *= np.sqrt((fade**2 @ dr) / (tail**2 @ dr))
        self.windows = np.array([fade, tail, bell]) * dr
        self.tail = tail**2 / (tail @ tail)
        self.stencils = stencils(r)
        self.shown = slice(*np.searchsorted(self.r, [R_MIN - 1e-6, min(R_MAX, self.reach) + 1e-6]))
        inner = slice(self.shown.start - self.used.start, self.shown.stop - self.used.start)
        self.shown_fade = fade[inner]
        self.shown_stencils = self.stencils[0][inner], self.stencils[1][inner]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """F(Q), ready for least squares."""

    g: np.ndarray
    """The G(r) that it came from, with its gaps filled, over `size`."""
    size: float
    f: np.ndarray
    """On all of `Q`, unweighted."""
    qmin: float | None
    qmax: float
    band: Band
    y: np.ndarray
    """On the band: weighted, and without what `blind` can explain."""
    weights: np.ndarray
    blind: np.ndarray
    """The band's, weighted and orthonormal again."""
    power: float
    """y·y."""
    noise: float
    """The part of the power that is noise, judging by the far end of G(r)."""
    unweighted_noise: float
    """The share of ‖G‖² that is."""
    points: float
    """How many of the points are independent."""
    dry: "Spectrum | None" = None
    """If `blind` takes in the solvent, the spectrum in which it does not."""

    def solvate(self) -> "Spectrum":
        """The same data, blind to whatever the solvent and a trace of glass could have added."""
        shells = _orthonormalise(self.seen(self.band.solvation * self.weights)).astype(np.float32)
        y, points = self.y - (shells @ self.y) @ shells, self.points - len(shells)
        return replace(
            self,
            y=y,
            blind=np.vstack([self.blind, shells]),
            power=float(y @ y),
            noise=self.noise * points / self.points,
            points=points,
            dry=self,
        )

    def resembles(self, other: "Spectrum") -> bool:
        """Whether another frame differs from this one by little more than the noise of the two."""
        shape = self.seen((other.f[self.band.points] * self.weights)[None])[0]
        alike = max(shape @ self.y, 0) ** 2 / (shape @ shape + 1e-30)
        return self.power - alike < 3.5 * self.noise + 0.03 * self.power

    def seen(self, weighted: np.ndarray) -> np.ndarray:
        """Weighted curves, less what the fit is blind to."""
        return weighted - np.vecdot(weighted[:, None], self.blind) @ self.blind


def measure(pdf: PDF, grid: Grid) -> Spectrum | None:
    """Transform and weight a G(r). None if it is all zero."""
    g = np.asarray(pdf.g, float)
    known = np.isfinite(g)
    if not known.all():
        if known[grid.shown].mean() < 0.9:
            raise InputError("over a tenth of G(r) is not a number; check its reduction")
        g = np.interp(grid.r, grid.r[known], g[known])
    size = np.abs(g[grid.shown]).max()
    if size < 1e-100:
        return None
    g = g / size
    windows = grid.windows[:2] if pdf.qmax else grid.windows
    f, tail, *bell = to_q(g[grid.used], windows, *grid.stencils)
    qmax = min(pdf.qmax or _find_qmax(bell[0], grid.nyquist), grid.nyquist, Q_LIMIT)
    qmin = HIGHEST_QMIN if pdf.qmin is None else max(pdf.qmin, 0.7)
    if not qmax - qmin >= 5:
        raise InputError(
            f"Q from {qmin:.3g} to {qmax:.3g} Å⁻¹ is too narrow for a cluster; check Qmin and Qmax"
        )
    first, last = int((qmin + _EDGE) / (2 * Q_STEP)) + 1, int((qmax - _EDGE) / (2 * Q_STEP)) + 1
    band = band_of(first, last, grid.low, grid.reach)
    signal = f[band.points] - (band.blind @ f[band.points]) @ band.blind
    noise = np.pi / 2 * np.vecdot(band.smooth, np.abs(tail[band.points], dtype=np.float32)) ** 2
    weights = (noise + band.model_error * (signal @ signal / len(signal)) + 1e-30) ** -0.5
    blind = _orthonormalise(band.blind * weights)
    y = signal * weights
    y -= (blind @ y) @ blind
    points = len(y) * (grid.reach - 0.6 * TAPER) / REACH
    visible = 1 - len(blind) / points
    return Spectrum(
        *(g, size, f, pdf.qmin, qmax, band),
        *(y.astype(np.float32), weights.astype(np.float32), blind.astype(np.float32)),
        power=float(y @ y),
        noise=float(noise @ weights**2) * visible,
        unweighted_noise=float(grid.tail @ g[grid.used] ** 2 / np.mean(g[grid.shown] ** 2)),
        points=points * visible,
    )


@njit(cache=True, nogil=True, fastmath=True)
def _orthonormalise(rows: np.ndarray) -> np.ndarray:
    """Gram and Schmidt's process, in place."""
    for i in range(len(rows)):
        for j in range(i + 1):
            overlap = 0.0
            for k in range(rows.shape[1]):
                overlap += rows[i, k] * rows[j, k]
            keep, take = (1.0, overlap) if j < i else ((overlap + 1e-300) ** -0.5, 0.0)
            for k in range(rows.shape[1]):
                rows[i, k] = keep * rows[i, k] - take * rows[j, k]
    return rows


def _find_qmax(f: np.ndarray, nyquist: float) -> float:
    """Where F(Q) ends: its sharpest fall, or the limit of the grid if it has none."""
    power = np.cumsum(f[nyquist > Q] ** 2)
    width = int(1.5 / Q_STEP)
    ends = np.arange(int(min(10, 0.8 * nyquist) / Q_STEP), len(power) - 8)
    below = (power[ends] - power[ends - width]) / width
    above = (power[-1] - power[ends + 4]) / (len(power) - ends - 5)
    fall = below / (above + 1e-3 * below + 1e-9 * power[-1] / len(power) + 1e-300)
    if fall.max() < 30:
        return Q_LIMIT
    end = ends[np.flatnonzero(fall > 0.3 * fall.max())[-1]]
    # Step back to where the last strong point is.
    return float(Q[np.flatnonzero(f[:end] ** 2 >= 0.25 * (f[end - width : end] ** 2).mean())[-1]])
