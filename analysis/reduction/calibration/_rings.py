"""Where a calibrant's rings lie in a frame, sector by sector."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from .._geometry import Geometry

SECTORS = 16
STEPS_A_PIXEL = 2
SEARCH_PIXELS = 20
RINGS = 8
SOUND_SHARE = 0.7


class RingFit(NamedTuple):
    """How the rings found compare with those expected."""

    share: float
    """Of the arcs on the detector, those within the tolerance (or a quarter of their width)."""
    offset: float
    """Their median distance from where they should be, in pixels."""
    rings: int

    @property
    def sound(self) -> bool:
        return self.share >= SOUND_SHARE and self.rings >= 2


class Polar:
    """Each pixel's place in 2θ and azimuth."""

    def __init__(self, ai: Geometry, shape: tuple[int, int], sectors: int = SECTORS) -> None:
        angle = ai.center_array(shape, "2th_rad")
        turn = ai.center_array(shape, "chi_rad") / (2 * np.pi) % 1
        pixel = min(ai.detector.pixel1, ai.detector.pixel2) / ai.dist
        self.step = max(pixel / STEPS_A_PIXEL, float(angle.max()) / 50_000)
        self.beam = np.array(np.unravel_index(angle.argmin(), shape))
        self._shape = sectors, int(angle.max() / self.step) + 2
        sector = np.minimum((turn * sectors).astype(int), sectors - 1)
        self._cell = sector * self._shape[1] + np.rint(angle / self.step).astype(int)
        self._off_middle = np.abs(turn * sectors - sector - 0.5)

    def cake(self, counts: np.ndarray) -> np.ndarray:
        """Return mean counts by sector and step of 2θ, smoothed over a pixel; NaN if none."""
        good = np.isfinite(counts)
        cells = self._shape[0] * self._shape[1]
        total, pixels = (
            np.convolve(np.bincount(self._cell[good], weights, cells), [1, 2, 1], "same")
            for weights in (counts[good], None)
        )
        return (total / np.where(pixels > 0, pixels, np.nan)).reshape(self._shape)

    def pixel_in(self, sectors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the rows and columns of pixels near the middle of these cells; NaN if none."""
        central = np.flatnonzero(self._off_middle < 0.15)
        pixels = np.full(self._shape[0] * self._shape[1] + 1, -1)
        pixels[self._cell.flat[central]] = central
        cells = sectors * self._shape[1] + steps
        found = np.max([pixels[cells + nearby] for nearby in (-1, 0, 1)], axis=0)
        return np.where(found < 0, np.nan, np.divmod(found, self._cell.shape[1]))


def ring_windows(expected: np.ndarray, steps: int) -> Iterator[tuple[int, int, int]]:
    """Yield each ring's number, and the steps in which to look for it without meeting another."""
    gaps = np.diff(expected, prepend=0, append=np.inf)
    rooms = np.minimum(np.minimum(gaps[:-1], gaps[1:]) / 2, SEARCH_PIXELS * STEPS_A_PIXEL)
    for ring, (position, room) in enumerate(zip(expected, rooms, strict=True)):
        if room >= 1.25 * STEPS_A_PIXEL and round(position + room) < steps:
            yield ring, round(position - room), round(position + room) + 1


def fit_rings(cake: np.ndarray, expected: np.ndarray, tolerance: float = 1.0) -> RingFit:
    """Compare the first few rings with `expected`, their ascending positions in steps."""
    arcs: list[tuple[float, float, float]] = []
    rings = 0
    for ring, start, stop in ring_windows(expected, cake.shape[1]):
        if rings == RINGS:
            break
        room = (stop - start - 1) / 2
        peaks = [top_of_arc(arc) for arc in cake[:, start:stop] if np.isfinite(arc).all()]
        arcs += [(abs(start + centre - expected[ring]), width, room) for centre, width in peaks]
        rings += bool(peaks)
    if not arcs:
        return RingFit(0.0, np.inf, 0)
    offsets, widths, rooms = np.array(arcs).T / STEPS_A_PIXEL
    close = offsets <= np.minimum(max(tolerance, float(np.median(widths)) / 4), rooms / 2)
    return RingFit(float(close.mean()), float(np.median(offsets)), rings)


def top_of_arc(arc: np.ndarray) -> tuple[float, float]:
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
