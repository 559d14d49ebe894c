"""A pattern made ready for fitting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._data import Pattern
from ..._errors import InputError
from . import _curves
from ._optics import Optics

Q_MIN, Q_MAX = 0.5, 10.0
"""Å⁻¹. Below lie the beamstop and small-angle scattering; above, peaks merge."""
_FEWEST_POINTS = 40
_BACKGROUND_ERROR = 0.004
_HUMP_HEIGHT = 0.03  # over the background's level
_HUMP_STEP, _LAST_HUMP = 0.1, 6.5  # Å⁻¹


@dataclass(frozen=True, eq=False)
class Measured:
    """The usable points, in bins of about a quarter of a peak's width."""

    q: np.ndarray
    y: np.ndarray
    """Intensity over `unit`."""
    variance: np.ndarray
    """Of `y`, from noise and from what a smooth background cannot follow."""
    baseline: np.ndarray
    """A first estimate of the background."""
    splines: np.ndarray
    """The background's basis, one curve a row: a smooth part, then the humps."""
    ridge: np.ndarray
    """For each of those, its coefficient's inverse variance about 0. The smooth ones are free."""
    per_peak: np.ndarray
    """How many points a peak covers, and so share an error of the model."""
    width: float
    """A narrow peak's full width at half maximum, in Å⁻¹."""
    doublet: float
    """By what share a tube's second line lies above the first in Q, or 0."""
    unit: float
    """The tallest peak's height."""
    used: np.ndarray
    """Which of the pattern's points went in."""

    def weights(
        self, signal: np.ndarray, error: float | np.ndarray, noise: float = 1
    ) -> np.ndarray:
        """Inverse variances, if the model's peaks are wrong by the share `error` of `signal`.

        With counting noise alone, the misfit of strong peaks would drown out weak phases.
        `noise` multiplies the variance.
        """
        # At high Q thermal motion can wipe out a peak that the model expects.
        floor = 0.005 + 0.02 * np.maximum(self.q - 5.5, 0)
        envelope = _curves.smooth(np.maximum(signal, 0), 4) + floor
        total = noise * self.variance + self.per_peak * (error * envelope) ** 2
        return (1 / total).astype(np.float32)


def prepare(pattern: Pattern, exclude: Sequence[tuple[float, float]] = ()) -> Measured:
    """Select, bin and describe a pattern's points. `exclude` holds Q ranges in Å⁻¹."""
    used = (pattern.q >= Q_MIN) & (pattern.q <= Q_MAX) & np.isfinite(pattern.intensity)
    used[used] = ~_empty_bins(pattern.intensity[used])
    for low, high in exclude:
        used &= (pattern.q < low) | (pattern.q > high)
    q, y = pattern.q[used].astype(float), pattern.intensity[used].astype(float)
    if len(q) < _FEWEST_POINTS or q[-1] - q[0] < 0.3:
        raise InputError(
            f"Too little of the pattern lies between Q = {Q_MIN} and {Q_MAX:g} Å⁻¹ to identify "
            "phases; check its unit and wavelength."
        )
    base = _curves.baseline(q, y, 0.25)
    smoothed = _curves.smooth(y - base, 1)
    unit = max(smoothed.max(), 1e-6 * abs(y).max()) or 1.0
    y, base = y / unit, base / unit
    width = _curves.peak_width(q, smoothed)
    if width > 0.25:  # those are amorphous humps
        width = 0.05

    # Stated uncertainties are often on another scale, so only their shape is taken on trust.
    floor = np.maximum(base, 0) + 0.002
    counts = floor + np.maximum(smoothed / unit, 0)
    sigma = None if pattern.sigma is None else pattern.sigma[used].astype(float)
    if sigma is not None and np.isfinite(sigma).all() and sigma.any():
        # The spread round a ring overstates the noise on a peak's flanks.
        between = np.maximum(_curves.baseline(q, sigma, 0.25), 0.05 * sigma.mean()) ** 2
        variance = np.clip(sigma**2, between, between * counts / floor)
    else:
        variance = counts
    step = max(width / 4, (q[-1] - q[0]) / 20_000)
    own_q = q
    q, y, variance = _curves.rebin(q, y, variance, min(step, (q[-1] - q[0]) / 200))
    base = _curves.baseline(q, y, max(0.25, 4 * width))
    per_peak = np.maximum(1.5 * width / np.maximum(np.gradient(q), 1e-6), 1)
    variance = variance * _curves.noise_ratio(y, variance, y - base)
    variance += per_peak * (_BACKGROUND_ERROR * base) ** 2 + 1e-9

    smooth = _smooth_background(q, width)
    if pattern.subtracted is not None:
        # A container's own pattern is never taken away at quite the right scale.
        container = np.interp(q, own_q, np.nan_to_num(pattern.subtracted[used])) / unit
        smooth = np.vstack([smooth, container], dtype=np.float32)
    humps = _humps(q, width) * np.maximum(base, 0).astype(np.float32)
    return Measured(
        q=q.astype(np.float32),
        y=y.astype(np.float32),
        variance=variance,
        baseline=base,
        splines=np.concatenate([smooth, humps]),
        ridge=np.repeat([0, _HUMP_HEIGHT**-2], [len(smooth), len(humps)]),
        per_peak=per_peak,
        width=width,
        doublet=lines[1] / lines[0] - 1 if len(lines := Optics.of(pattern).lines) > 1 else 0.0,
        unit=float(unit),
        used=used,
    )


def _smooth_background(q: np.ndarray, width: float) -> np.ndarray:
    """Glass, tape and solvent have most structure at low Q, so the knots are closest there."""
    u = np.log((q + 2) / (q[0] + 2)) / max(0.055, 0.9 * width)
    return _curves.splines(u * ((np.ceil(u[-1]) - 1e-6) / u[-1]))


def _humps(q: np.ndarray, width: float) -> np.ndarray:
    """Finer splines, for the sharper humps of carbon, polymers and electrolytes.

    Their heights are held to a few percent of the background, so that the broad peaks of a phase
    of small crystals are still the better explanation of the data.
    """
    step = max(_HUMP_STEP, 4 * width)
    # The knots widen with Q as the humps do.
    u = 5 / step * np.log((q + 3) / (q[0] + 3))
    last = 5 / step * np.log((_LAST_HUMP + 3) / (q[0] + 3))
    return _curves.splines(u)[: max(int(last) + 2, 0)]


def _empty_bins(y: np.ndarray) -> np.ndarray:
    """Other integrators write 0 for no data. It shows where noise could not have reached 0."""
    zero = y == 0
    if not zero.any() or zero.mean() > 0.5:
        return np.zeros(len(y), bool)
    steps = abs(np.diff(y.astype(float)))
    return zero & (np.percentile(y[~zero], 5) > 3 * np.median(steps[steps > 0]))
