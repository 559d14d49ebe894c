"""Weak signals: adding patterns up, and taking out the container and the solvent."""

import dataclasses
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data import Pattern
from .._errors import InputError
from ._scale import Comparison
from ._settings import BackgroundSettings

MIN_OVERLAP = 0.5


@dataclass(frozen=True, eq=False)
class Subtracted:
    """A pattern without its background."""

    pattern: Pattern
    scale: float
    """What the background was multiplied by."""
    oversubtracted: bool
    """Some stretch of Q is below zero by more than its noise."""


class Background:
    """The empty container or the solvent: the mean of some patterns, or a series in temperature."""

    def __init__(
        self, patterns: Pattern | Sequence[Pattern], temperatures: Sequence[float] | None = None
    ) -> None:
        patterns = [patterns] if isinstance(patterns, Pattern) else list(patterns)
        if not patterns:
            raise InputError("the background has no patterns; measure at least one")
        given = np.zeros(len(patterns)) if temperatures is None else np.array(temperatures, float)
        if given.shape != (len(patterns),) or not np.isfinite(given).all():
            raise InputError("the background series lacks temperatures; give one for each pattern")
        self._like = patterns[0]
        curves = np.array([_on_grid(pattern, self._like.q) for pattern in patterns])
        self._temperatures, which = np.unique(given, return_inverse=True)
        self._curves = [_mean(curves[which == at]) for at in range(self._temperatures.size)]

    def at(self, temperature: float | None = None) -> Pattern:
        """Return the background, interpolated in temperature; beyond the series, its nearer end."""
        intensity, variance = self._curves[0]
        if len(self._curves) > 1:
            if temperature is None or not np.isfinite(temperature):
                raise InputError(
                    "the background is a series in temperature but the frame has none; "
                    "read the temperature with each frame, or give a single background"
                )
            place = np.interp(temperature, self._temperatures, np.arange(len(self._curves)))
            below = min(int(place), len(self._curves) - 2)
            up = place - below
            (low, low_variance), (high, high_variance) = self._curves[below : below + 2]
            intensity = (1 - up) * low + up * high
            variance = (1 - up) ** 2 * low_variance + up**2 * high_variance
        return dataclasses.replace(self._like, intensity=intensity, sigma=np.sqrt(variance))


def subtract_background(
    pattern: Pattern,
    background: Background | Pattern,
    settings: BackgroundSettings | None = None,
    temperature: float | None = None,
    *,
    flux_ratio: float | None = None,
) -> Subtracted:
    """Return `pattern - scale × background`, NaN where the background was not measured.

    `flux_ratio` is the pattern's monitor over the background's, if known. It multiplies a fixed
    scale, and stands in for an automatic one that the data cannot settle.
    """
    settings = settings or BackgroundSettings()
    blank = background.at(temperature) if isinstance(background, Background) else background
    intensity, variance = _on_grid(blank, pattern.q)
    both = np.isfinite(pattern.intensity) & np.isfinite(intensity)
    if both.sum() < max(MIN_OVERLAP * np.isfinite(pattern.intensity).sum(), 3):
        raise InputError(
            f"the background covers Q = {blank.q[0]:.3g}–{blank.q[-1]:.3g} Å⁻¹ and the pattern "
            f"{pattern.q[0]:.3g}–{pattern.q[-1]:.3g}; check that both are in the same unit"
        )
    pair = Comparison(pattern.q[both], pattern.intensity[both], intensity[both])
    if settings.scale == "auto":
        scale = pair.best_scale(flux_ratio)
    else:
        scale = settings.scale * (1.0 if flux_ratio is None else flux_ratio)
    sigma = None if pattern.sigma is None else np.sqrt(pattern.sigma**2 + scale**2 * variance)
    difference = dataclasses.replace(
        pattern,
        intensity=pattern.intensity - scale * intensity,
        sigma=sigma,
        corrections=pattern.corrections | {"background"},
    )
    return Subtracted(difference, scale, pair.below_zero(scale))


def _on_grid(pattern: Pattern, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the intensity and its variance (0 if unknown) at `q`."""
    variance = np.zeros(pattern.q.size) if pattern.sigma is None else pattern.sigma**2
    if pattern.q is q or np.array_equal(pattern.q, q):
        return pattern.intensity, variance
    slack = (pattern.q[-1] - pattern.q[0]) / pattern.q.size / 2
    outside = np.where((q < pattern.q[0] - slack) | (q > pattern.q[-1] + slack), np.nan, 0)
    return np.interp(q, pattern.q, pattern.intensity) + outside, np.interp(q, pattern.q, variance)


def _mean(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.isfinite(curves[:, 0])
    intensity, variance = np.where(known[:, None], curves, 0).sum(axis=0)
    count = np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    return intensity / count, variance / count**2


class RollingSum:
    """Combines each pattern with those before it, `n` in all, to bring out a weak signal.

    The sum is divided by the number of patterns in it, so that its scale, and that of the
    background, is that of one frame from the first on. A change of Q grid starts it afresh.
    """

    def __init__(self, n: int) -> None:
        self._recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=n)
        self._q = np.empty(0)

    def __call__(self, pattern: Pattern) -> Pattern:
        if self._recent.maxlen == 1:
            return pattern
        if not np.array_equal(pattern.q, self._q):
            self._recent.clear()
            self._q = pattern.q
        self._recent.append(_on_grid(pattern, pattern.q))
        intensity, variance = _mean(np.array(self._recent))
        sigma = None if pattern.sigma is None else np.sqrt(variance)
        return dataclasses.replace(pattern, intensity=intensity, sigma=sigma)
