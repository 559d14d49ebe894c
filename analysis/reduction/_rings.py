"""Where a calibrant's rings lie in a frame, sector by sector."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from ._geometry import Geometry

SECTORS = 16
STEPS_A_PIXEL = 2
SEARCH_PIXELS = 20
RINGS = 8


class RingFit(NamedTuple):
    """How the rings found compare with those expected."""

    share: float
    """Of the arcs on the detector, those within the tolerance (or a quarter of their width)."""
    offset: float
    """Their median distance from where they should be, in pixels."""
    rings: int


class Polar:
    """Each pixel's place in 2θ and azimuth."""

    def __init__(self, ai: Geometry, shape: tuple[int, int]) -> None:
        angle, chi = ai.center_array(shape, "2th_rad"), ai.center_array(shape, "chi_rad")
        pixel = min(ai.detector.pixel1, ai.detector.pixel2) / ai.dist
        self.step = max(pixel / STEPS_A_PIXEL, float(angle.max()) / 50_000)
        self.beam = np.array(np.unravel_index(angle.argmin(), shape))
        self._steps = int(angle.max() / self.step) + 2
        sector = np.minimum((chi % (2 * np.pi) * SECTORS / (2 * np.pi)).astype(int), SECTORS - 1)
        self._cell = sector * self._steps + np.rint(angle / self.step).astype(int)

    def cake(self, counts: np.ndarray) -> np.ndarray:
        """Return mean counts by sector and step of 2θ, smoothed over a pixel; NaN if none."""
        good = np.isfinite(counts)
        total, pixels = (
            np.convolve(np.bincount(self._cell[good], w, SECTORS * self._steps), [1, 2, 1], "same")
            for w in (counts[good], None)
        )
        return (total / np.where(pixels > 0, pixels, np.nan)).reshape(SECTORS, self._steps)


def fit_rings(cake: np.ndarray, expected: np.ndarray, tolerance: float = 1.0) -> RingFit:
    """Compare the first few rings with `expected`, their ascending positions in steps."""
    gaps = np.diff(expected, prepend=0, append=np.inf)
    rooms = np.minimum(np.minimum(gaps[:-1], gaps[1:]) / 2, SEARCH_PIXELS * STEPS_A_PIXEL)
    arcs: list[tuple[float, float, float]] = []
    rings = 0
    for position, room in zip(expected, rooms, strict=True):
        start, stop = round(position - room), round(position + room) + 1
        if room < 1.25 * STEPS_A_PIXEL or stop > cake.shape[1] or rings == RINGS:
            continue
        peaks = [_peak(arc) for arc in cake[:, start:stop] if np.isfinite(arc).all()]
        arcs += [(abs(start + centre - position), width, room) for centre, width in peaks]
        rings += bool(peaks)
    if not arcs:
        return RingFit(0.0, np.inf, 0)
    offsets, widths, rooms = np.array(arcs).T / STEPS_A_PIXEL
    close = offsets <= np.minimum(max(tolerance, float(np.median(widths)) / 4), rooms / 2)
    return RingFit(float(close.mean()), float(np.median(offsets)), rings)


def _peak(arc: np.ndarray) -> tuple[float, float]:
    """Return the centre and the width of the highest peak; a slope or a plain has none."""
    top = int(arc.argmax())
    excess = arc - (arc[top] + arc.min()) / 2
    below = np.flatnonzero(excess < 0)
    if not below.size or not below[0] < top < below[-1]:
        return -arc.size, 0.0
    start, stop = below[below < top][-1] + 1, below[below > top][0]
    return float(np.average(np.arange(start, stop), weights=excess[start:stop])), stop - start


def ring_contrast(cake: np.ndarray) -> np.ndarray:
    """Return how far each step of 2θ stands above those near it, compressed so all rings count."""
    known = np.isfinite(cake)
    profile = np.where(known, cake, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.sqrt(
        np.maximum(profile - ndimage.median_filter(profile, 2 * SEARCH_PIXELS * STEPS_A_PIXEL), 0)
    )


def centre_of_symmetry(counts: np.ndarray) -> np.ndarray | None:
    """Return the row and column about which the frame's rings best turn into themselves."""
    good = np.isfinite(counts)
    image = np.sqrt(np.where(good, np.maximum(counts, 0), 0), dtype=np.float32)
    fine, coarse = (
        ndimage.uniform_filter(image, size)
        / np.maximum(ndimage.uniform_filter(good.astype(np.float32), size), 1e-3)
        for size in (3, SEARCH_PIXELS + 1)
    )
    rings = np.where(good, fine - coarse, 0)
    size = [fft.next_fast_len(2 * side, real=True) for side in counts.shape]
    overlap = np.asarray(fft.irfft2(np.asarray(fft.rfft2(rings, size)) ** 2, size))
    if overlap.max() <= 0.25 * np.square(rings).sum():
        return None
    return np.array(np.unravel_index(overlap.argmax(), overlap.shape)) / 2
