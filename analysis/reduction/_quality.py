"""How far a frame's pattern can be trusted: its uncertainties, and whether there was beam."""

from typing import NamedTuple

import numpy as np

from ._settings import IntegrationSettings
from ._sums import Sums

MIN_FREEDOM = 8


class Bins(NamedTuple):
    """Sums over each bin's good pixels, weighted by their shares."""

    counts: np.ndarray
    response: np.ndarray
    pixels: np.ndarray
    squares: np.ndarray
    """Squared deviations of pixels from others at the same Q, each over its response."""
    freedom: np.ndarray


def ring_variance(bins: Bins) -> np.ndarray:
    """Return the variance of a pixel of unit response in each bin."""
    variance = bins.squares / np.maximum(bins.freedom, 1.0)
    sure = bins.freedom >= MIN_FREEDOM
    if sure.any():
        # A handful of pixels, at the centre or in a corner, can agree by chance.
        few = np.flatnonzero(~sure)
        nearby = np.interp(few, np.flatnonzero(sure), variance[sure])
        variance[few] = np.maximum(variance[few], nearby)
    return variance


def counts_variance(
    bins: Bins, spread: np.ndarray, settings: IntegrationSettings, has_dark: bool, whole: bool
) -> np.ndarray:
    """Return Σ share × variance over each bin's pixels."""
    if settings.gain is None:
        # Even a bin with no counts is uncertain by one, and float32 holds seven digits.
        return np.maximum(spread * bins.response, 1.0 if whole else (1e-7 * bins.counts) ** 2)
    reads = 2 if has_dark else 1
    photons = np.maximum(bins.counts / settings.gain, 1.0)
    return photons * settings.gain**2 + reads * settings.read_noise**2 * bins.pixels


def is_saturated(sums: Sums, shape: tuple[int, int], used: float) -> bool:
    """Whether rings, and not just gaps, hot pixels or a few spots, reach the upper limit."""
    return sums.flanked >= max(20, shape[0] // 20) or sums.full > used / 2


def has_no_beam(bins: Bins, spread: np.ndarray, subtracted: bool) -> bool:
    """Whether the raw counts are as flat against Q as those of an unlit detector."""
    if not bins.pixels.any():
        return True
    filled = bins.pixels >= min(0.05 * bins.pixels.max(), 100)
    filled[filled] = ~_holds_hot_pixels(Bins(*(field[filled] for field in bins)), spread[filled])
    pixels = bins.pixels[filled]
    level = bins.counts[filled] / pixels
    variance = spread[filled] * bins.response[filled] / pixels
    mean = level @ pixels / pixels.sum()
    noise = np.sqrt(variance @ pixels / pixels.sum())
    excess = level - mean
    # Chance alone takes a bin this far, and further where the counts are very few.
    chance = 6 * np.sqrt(np.maximum(variance, noise**2) / pixels) + 3 * min(noise, 1) / pixels
    ring = (np.abs(excess) - chance).max()
    slope = np.abs(np.cumsum(excess * pixels)).max() / pixels.sum()
    if ring <= 1e-6 * abs(mean) and slope <= 4 * noise / np.sqrt(pixels.sum()) + 1e-6 * abs(mean):
        return True
    # Panels and drift leave some structure, small beside the read noise or the pedestal.
    contrast = max(ring, 2 * slope)
    if subtracted:
        return bool(contrast < 0.2 * noise)
    return bool(contrast < noise and contrast < 0.05 * mean)


def _holds_hot_pixels(bins: Bins, spread: np.ndarray) -> np.ndarray:
    """True for the bins whose spread is that of a few wild pixels, and says nothing of the beam."""
    variance = spread * bins.response / bins.pixels
    if not (variance > 0).any():
        return np.zeros(variance.size, bool)
    usual = np.sort(variance[variance > 0])[np.count_nonzero(variance > 0) // 4]
    level = bins.counts / bins.pixels
    middle = np.sort(level)[level.size // 2]
    # A ring raises the spread too, but all its pixels are bright, so its mean is sure.
    unsure = (level - middle) ** 2 < 36 * variance / bins.pixels
    return (variance > 10 * usual) & unsure
