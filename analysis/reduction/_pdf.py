"""I(Q) to G(r), by the ad hoc correction of Juhás et al., J. Appl. Cryst. 46, 560 (2013)."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from .._data import PDF, Pattern
from .._errors import InputError
from .._form_factors import form_factor
from ._composition import parse_composition
from ._settings import PDFSettings

DEFAULT_QMIN, DEFAULT_QMAX = 0.7, 24.0
MIN_END, MAX_Q = 4.0, 75.0
MIN_POINTS = 32


def compute_pdf(
    pattern: Pattern, composition: str | Mapping[str, float], settings: PDFSettings | None = None
) -> PDF:
    """Return G(r) = (2/π) ∫ F(Q) sin(Qr) dQ, with F(Q) on the pattern's Q from qmin to qmax.

    F = Q (I / ⟨f⟩² - ⟨f²⟩ / ⟨f⟩²) with I scaled to fit, less the slow polynomial that fits it best.
    Empty bins are bridged. The background must already be subtracted.
    """
    settings = settings or PDFSettings()
    amounts = tuple(sorted(parse_composition(composition).items()))
    q, intensity = _bridge_gaps(pattern)
    transform = _transform(q.tobytes(), amounts, settings)  # type: ignore[arg-type]
    fq = transform.reduce(intensity)
    g = transform(fq)
    return PDF(transform.r, g, transform.qmin, transform.qmax, transform.q, fq, dict(amounts))


def _bridge_gaps(pattern: Pattern) -> tuple[np.ndarray, np.ndarray]:
    q, intensity = np.asarray(pattern.q, float), np.asarray(pattern.intensity, float)
    known = np.flatnonzero(np.isfinite(intensity))
    if known.size < MIN_POINTS:
        raise InputError(f"the pattern has {known.size} points; G(r) needs at least {MIN_POINTS}")
    inside = slice(known[0], known[-1] + 1)
    if known.size == inside.stop - inside.start:
        return q[inside], intensity[inside]
    return q[inside], np.interp(q[inside], q[known], intensity[known])


def _limits(q: np.ndarray, settings: PDFSettings) -> tuple[float, float, float]:
    """Return qmin, qmax and qmaxinst, all within the data."""
    start, end = float(q[0]), float(q[-1])
    if end > MAX_Q:
        raise InputError(
            f"the pattern runs to Q = {end:.0f} Å⁻¹, beyond any X-ray measurement; "
            "if its axis is in nm⁻¹, give --unit q_nm^-1"
        )
    if end < MIN_END:
        raise InputError(
            f"the pattern ends at Q = {end:.2f} Å⁻¹, too soon for G(r); check the unit of its axis"
        )
    qmax = settings.qmax or min(settings.qmaxinst or end, end, DEFAULT_QMAX)
    if qmax > 1.005 * end:
        raise InputError(
            f"the pattern ends at Q = {end:.2f} Å⁻¹, short of qmax = {qmax:g}; "
            "lower qmax, or check the unit of its axis"
        )
    qmin = max(DEFAULT_QMIN if settings.qmin is None else settings.qmin, start)
    if np.count_nonzero((q >= qmin) & (q <= qmax)) < MIN_POINTS:
        raise InputError(
            f"the pattern has too few points from {qmin:g} to {qmax:g} Å⁻¹; widen qmin and qmax"
        )
    return qmin, min(qmax, end), min(settings.qmaxinst or qmax, end)


class _Transform:
    """All that depends only on the grid, the composition and the settings."""

    def __init__(self, q: np.ndarray, amounts: Mapping[str, float], settings: PDFSettings) -> None:
        self.qmin, self.qmax, qmaxinst = _limits(q, settings)
        self._fitted = slice(np.searchsorted(q, self.qmin), np.searchsorted(q, qmaxinst, "right"))
        fitted = self._fitted_q = q[self._fitted]
        self.q = fitted[: np.searchsorted(fitted, self.qmax, "right")]
        self._mean_squared, self._laue = _form_factors(fitted, amounts)
        self._basis, self._weights = _polynomials(fitted, settings.rpoly * qmaxinst / np.pi)

        count = int((settings.rmax - settings.rmin) / settings.rstep + 1e-6) + 1
        self.r = settings.rmin + settings.rstep * np.arange(count)
        self.r.flags.writeable = False  # every result shares it
        self._even = _even_grid(self.q)
        self._plan_sine_transform(settings.rstep)

    def reduce(self, intensity: np.ndarray) -> np.ndarray:
        """Return F(Q)."""
        ratio = intensity[self._fitted] / self._mean_squared
        size = ratio @ ratio
        if not size:
            raise InputError("the pattern is zero throughout; check the background and its scale")
        # The absolute value keeps the peaks upright when too much background was subtracted.
        fq = self._fitted_q * (ratio * abs(ratio @ self._laue) / size - self._laue)
        fq -= self._basis @ (self._weights * (fq @ self._basis))
        return fq[: self.q.size]

    def _plan_sine_transform(self, rstep: float) -> None:
        """Bluestein's identity, 2jk = j² + k² - (k - j)², makes the sum a convolution.

        scipy.signal.CZT is as fast, but importing it would add about a second to `pdf`.
        """
        q, r = self._even, self.r
        qstep = q[1] - q[0]
        half = qstep * rstep / 2
        j, k = np.arange(q.size), np.arange(r.size)
        lags = np.arange(1 - q.size, r.size)
        size = min(n << ((lags.size - 1) // n).bit_length() for n in (4, 5, 6))
        self._before = np.exp(1j * (half * j**2 + j * qstep * r[0]))
        self._chirp = np.fft.fft(np.exp(-1j * half * lags**2), size)
        self._after = np.exp(1j * (half * k**2 + q[0] * r)) * (2 / np.pi * qstep)

    def __call__(self, fq: np.ndarray) -> np.ndarray:
        """Return G(r)."""
        even = fq if self._even is self.q else np.interp(self._even, self.q, fq)
        summed = np.fft.ifft(np.fft.fft(even * self._before, self._chirp.size) * self._chirp)
        return (summed[even.size - 1 :][: self.r.size] * self._after).imag.copy()


@functools.lru_cache(maxsize=16)
def _transform(
    q: bytes, amounts: tuple[tuple[str, float], ...], settings: PDFSettings
) -> _Transform:
    return _Transform(np.frombuffer(q), dict(amounts), settings)


def _form_factors(q: np.ndarray, amounts: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
    """Return ⟨f⟩² and ⟨f²⟩ / ⟨f⟩²."""
    factors = np.array([form_factor(symbol, q) for symbol in amounts])
    shares = np.array(list(amounts.values())) / sum(amounts.values())
    mean_squared = (shares @ factors) ** 2
    return mean_squared, shares @ factors**2 / mean_squared


def _polynomials(q: np.ndarray, degree: float) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal polynomials through 0, and weights that blend two whole degrees."""
    top = max(math.ceil(degree) - 1, 0)
    scaled = 2 * (q - q[0]) / (q[-1] - q[0]) - 1
    basis = np.linalg.qr(q[:, None] * np.polynomial.legendre.legvander(scaled, top))[0]
    return basis, np.clip(degree - np.arange(basis.shape[1]), 0, 1)


def _even_grid(q: np.ndarray) -> np.ndarray:
    """Return `q` itself if it is even, or else a grid fine enough to stand for it."""
    step = (q[-1] - q[0]) / (q.size - 1)
    if np.abs(q - np.linspace(q[0], q[-1], q.size)).max() < 1e-4 * step:
        return q
    return np.linspace(q[0], q[-1], 4 * q.size)
