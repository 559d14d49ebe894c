"""A measured G(r), taken back to F(Q), where its noise is independent from point to point."""

from dataclasses import dataclass, replace
from functools import lru_cache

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
_NO_ATOMS = 0.95  # Å
_USUAL_ARTEFACTS = 0.01  # for a G(r) that does not show its own
_CLIFF = 30.0  # by which the power of F(Q) falls where the data end
_SAME_QMAX = 0.8  # Å⁻¹: the fall is found no more exactly
_LOW_QMAX = 10.0  # Å⁻¹: below it no fall is looked for


class SpectrumGrid:
    """All that follows from the r values alone, for a fit that begins at `low` Å."""

    def __init__(self, r: np.ndarray, low: float) -> None:
        self.r = r.copy()
        self.ligated = low > R_MIN
        """Whether the models are known to lack ligands."""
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
        self.low = max(low, float(r[0]))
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
        self.shown = slice(*np.searchsorted(self.r, [low - 1e-6, min(R_MAX, self.reach) + 1e-6]))
        inner = slice(self.shown.start - self.used.start, self.shown.stop - self.used.start)
        self.shown_fade = fade[inner]
        self.shown_stencils = self.stencils[0][inner], self.stencils[1][inner]


def grid_of(pdf: PDF, low: float = R_MIN) -> SpectrumGrid:
    """The grid of this G(r). Its frames share one."""
    r = np.asarray(pdf.r, float)
    if np.shape(pdf.g) != r.shape or r.ndim != 1:
        raise InputError("r and G differ in length; give one G for each r")
    return _grid(r.tobytes(), low)


@lru_cache(maxsize=8)
def _grid(r: bytes, low: float) -> SpectrumGrid:
    return SpectrumGrid(np.frombuffer(r), low)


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
    variances: np.ndarray
    """The noise of each point of y."""
    artefacts: float
    """The share of ‖G‖² that lies below 1 Å and is neither the baseline nor noise."""
    is_ordered: bool
    """Whether the far end of G(r) still holds a crystal's waves."""
    dry: Spectrum | None = None
    """If `blind` takes in the solvent, the spectrum in which it does not."""

    def solvate(self) -> Spectrum:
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

    def resembles(self, other: Spectrum, within: float = 0.03) -> bool:
        """Whether another frame differs from this one by noise and this share of the power."""
        shape = self.seen((other.f[self.band.points] * self.weights)[None])[0]
        alike = max(shape @ self.y, 0) ** 2 / (shape @ shape + 1e-30)
        return self.power - alike < 3.5 * self.noise + within * self.power

    def seen(self, weighted: np.ndarray) -> np.ndarray:
        """Weighted curves, less what the fit is blind to."""
        return weighted - np.vecdot(weighted[:, None], self.blind) @ self.blind


def measured_qmax(pdf: PDF) -> float:
    """Å⁻¹, where a G(r)'s data really end. Headers and users often claim another value."""
    grid = grid_of(pdf)
    if pdf.qmax and pdf.fq is not None:  # it was computed here
        return min(pdf.qmax, grid.nyquist, Q_LIMIT)
    (f,) = to_q(_filled(pdf, grid)[grid.used], grid.windows[2:], *grid.stencils)
    found = _find_qmax(f, grid.nyquist)
    if pdf.qmax and (found is None or _upholds(f, pdf.qmax, found)):
        found = pdf.qmax
    return min(found or Q_LIMIT, grid.nyquist, Q_LIMIT)


def _upholds(f: np.ndarray, claimed: float, found: float) -> bool:
    """Whether F(Q) agrees with a claimed Qmax, though its last fall was found elsewhere."""
    if abs(found - claimed) < _SAME_QMAX or claimed < _LOW_QMAX:
        return True
    below = f[(claimed - 1.5 < Q) & (claimed > Q)]
    above = f[(claimed + _EDGE < Q) & (found > Q)]
    return found > claimed and bool(np.mean(below**2) > _CLIFF * np.mean(above**2))


def _filled(pdf: PDF, grid: SpectrumGrid) -> np.ndarray:
    g = np.asarray(pdf.g, float)
    known = np.isfinite(g)
    if known.all():
        return g
    if known[grid.shown].mean() < 0.9:
        raise InputError("over a tenth of G(r) is not a number; check its reduction")
    return np.interp(grid.r, grid.r[known], g[known])


def measure(pdf: PDF, grid: SpectrumGrid, beside: np.ndarray | None = None) -> Spectrum | None:
    """Transform and weight a G(r), blind to any amount of the curves `beside`. None if it is 0."""
    g = _filled(pdf, grid)
    size = np.abs(g[grid.shown]).max()
    if size < 1e-100:
        return None
    g = g / size
    f, tail = to_q(g[grid.used], grid.windows[:2], *grid.stencils)
    qmax = measured_qmax(pdf)
    qmin = HIGHEST_QMIN if pdf.qmin is None else max(pdf.qmin, 0.7)
    if not qmax - qmin >= 5:
        raise InputError(
            f"Q from {qmin:.3g} to {qmax:.3g} Å⁻¹ is too narrow for a cluster; check Qmin and Qmax"
        )
    first, last = int((qmin + _EDGE) / (2 * Q_STEP)) + 1, int((qmax - _EDGE) / (2 * Q_STEP)) + 1
    band = band_of(first, last, grid.low, grid.reach, grid.ligated)
    signal = f[band.points] - (band.blind @ f[band.points]) @ band.blind
    noise = np.pi / 2 * np.vecdot(band.smooth, np.abs(tail[band.points], dtype=np.float32)) ** 2
    weights = (noise + band.model_error * (signal @ signal / len(signal)) + 1e-30) ** -0.5
    blind = band.blind
    if beside is not None:
        shapes = to_q(grid.windows[0], beside[:, grid.used], *grid.stencils)[:, band.points]
        blind = np.vstack([blind, shapes[shapes.any(axis=1)]])
    blind = _orthonormalise(blind * weights)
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
        variances=noise * weights**2,
        artefacts=_artefacts(g, grid, noise.sum() / (signal @ signal + 1e-30)),
        is_ordered=_is_ordered(f, tail),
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


def _artefacts(g: np.ndarray, grid: SpectrumGrid, noise: float) -> float:
    """No atoms are nearer than 1 Å, so what lies there shows how exact the measurement is."""
    r = grid.r[grid.r < _NO_ATOMS]
    inner = g[: len(r)]
    if len(r) < 4 or r[0] > 0.55 or not inner.any():
        return _USUAL_ARTEFACTS
    inner = inner - r * (inner @ r) / (r @ r)
    share = np.trapezoid(inner**2, r) / np.trapezoid(g[grid.shown] ** 2, grid.r[grid.shown])
    return max(float(share - 3 * noise * (r[-1] - r[0]) / grid.reach), 0.0)


def _is_ordered(f: np.ndarray, tail: np.ndarray) -> bool:
    """Bragg peaks are few and lie at low Q, where noise is least."""
    peaks = tail[(Q > 1.5) & (Q < 8)] ** 2
    return bool(
        peaks.sum() > max(1e-3 * (f @ f), 0.3 * (tail @ tail))
        and peaks.mean() > 4 * np.median(peaks)
    )


def _find_qmax(f: np.ndarray, nyquist: float) -> float | None:
    """Where F(Q) ends: its sharpest fall, if it has one."""
    power = np.cumsum(f[nyquist > Q] ** 2)
    width = int(1.5 / Q_STEP)
    ends = np.arange(int(min(_LOW_QMAX, 0.8 * nyquist) / Q_STEP), len(power) - 8)
    below = (power[ends] - power[ends - width]) / width
    above = (power[-1] - power[ends + 4]) / (len(power) - ends - 5)
    fall = below / (above + 1e-3 * below + 1e-9 * power[-1] / len(power) + 1e-300)
    if fall.max() < _CLIFF:
        return None
    start = end = ends[np.flatnonzero(fall > 0.3 * fall.max())[-1]]
    # Step back to the last strong point; the first step only gets past the empty stretch.
    for share in (0.25, 0.05):
        least = max(share * np.mean(f[end - width : end] ** 2), 10 * above[ends == start][0])
        end = np.append(end, np.flatnonzero(f[: start + 1] ** 2 >= least))[-1]
    return float(Q[end])
