"""Reduce patterns to the film's peaks, in units of the noise, on a grid even in log Q.

On that grid a change of lattice parameter moves every peak by the same number of samples.
"""

import numpy as np
from scipy import ndimage, signal

from ._grids import evenly_chosen, fill_gaps, midpoints, rebin

SAMPLES_A_PEAK = 4
MAX_SAMPLES = 2000
BACKGROUND_WIDTHS = 20
FAINT_KNEE = 1.2
"""Peaks over this many times the noise count nearly alike, when minority phases matter."""


class PeakFilter:
    """Learns the peak width, the noise and the substrate's peaks from some of the patterns."""

    def __init__(self, q: np.ndarray, intensities: np.ndarray) -> None:
        examples = intensities[evenly_chosen(len(intensities), 128)]
        # Below a fortieth of the range lies the beamstop, which would fill most of a log grid.
        self._used = (q > q[-1] / 40) & np.isfinite(examples).any(axis=0)
        if self._used.sum() < 8:
            self._used = q > 0
        self._q = q = q[self._used]
        examples = fill_gaps(q, examples[:, self._used])

        step = max(float(np.median(np.diff(q))), np.ptp(q) / 20_000)
        even = _edges(q, step)
        samples, index = _typical_peak(rebin(q, examples, even))
        self.centre = float(even[index])
        """Where a typical peak lies."""
        self._edges = _edges(q, max(samples / 6, 1) * step)
        self._width = samples * step / (self._edges[1] - self._edges[0])
        span = np.log(q[-1] / q[0])
        count = np.clip(span * self.centre / (samples * step) * SAMPLES_A_PEAK, 8, MAX_SAMPLES)
        self._log_edges = np.geomspace(q[0], q[-1], int(count) + 1)
        self.strain_step = float(span / int(count))
        """The relative change of Q from one sample to the next."""

        binned = rebin(q, examples, self._edges)
        self._noise_shape = _noise_shape(binned, self._reach())
        self._substrate = _substrate_peaks(*self._above_background(binned), self._width)
        self._strong_knee = max(30.0, 0.2 * float(np.median(self(intensities[:128]).max(axis=1))))

    def __call__(self, intensities: np.ndarray) -> np.ndarray:
        """Return each pattern's signal-to-noise ratio."""
        binned = rebin(self._q, fill_gaps(self._q, intensities[:, self._used]), self._edges)
        peaks, noise = self._above_background(binned)
        for index, shape in self._substrate:
            substrate = peaks[:, index, None] * shape
            peaks, noise = peaks - substrate, np.hypot(noise, 0.5 * substrate)
        return rebin(midpoints(self._edges), peaks / noise, self._log_edges).astype(np.float32)

    def features(self, ratios: np.ndarray, faint: bool) -> np.ndarray:
        """Compress signal-to-noise ratios to unit vectors, strongly if `faint` peaks matter.

        The last column stands for "no peaks", so that empty patterns are like each other.
        """
        floor, knee = (0.0, FAINT_KNEE) if faint else (1.0, self._strong_knee)
        noise_rms = 0.71 if faint else 0.27  # of a unit normal variable, above the floor
        heights = np.arcsinh(np.maximum(ratios - floor, 0) / knee)
        empty = np.full(len(ratios), 3 * noise_rms / knee * np.sqrt(ratios.shape[1]))
        vectors = np.column_stack([heights, empty]).astype(np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _reach(self) -> int:
        return int(BACKGROUND_WIDTHS * self._width) | 1

    def _above_background(self, binned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        noise = _noise(binned) * self._noise_shape
        if self._width >= 4:
            binned = _without_spikes(binned, noise)
        peaks, peak_noise = _smooth(binned, noise, self._width / 4)
        broad, broad_noise = _smooth(binned, noise, self._width / 2)
        reach = self._reach()
        # Padding lets the opening follow a background that rises towards an end.
        padded = np.pad(broad, ((0, 0), (reach, reach)), mode="edge")
        floor = ndimage.grey_opening(padded, size=(1, reach))[:, reach:-reach]
        resolution = 1e-6 * np.abs(binned).max(axis=1, keepdims=True) + 1e-30
        return peaks - floor - broad_noise, peak_noise + resolution


def _edges(q: np.ndarray, step: float) -> np.ndarray:
    return np.linspace(q[0], q[-1], max(7, round(np.ptp(q) / step)) + 1)


def _smooth(rows: np.ndarray, noise: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    averaged = max(1, 2 * np.sqrt(np.pi) * sigma)
    return ndimage.gaussian_filter1d(rows, sigma, axis=1), noise / np.sqrt(averaged)


def _roughness(rows: np.ndarray) -> np.ndarray:
    """Third differences, which peaks hardly raise, scaled so that their median is the noise."""
    return np.abs(np.diff(rows, 3, axis=1)) / (0.6745 * np.sqrt(20))


def _noise(rows: np.ndarray) -> np.ndarray:
    rough = np.sort(_roughness(rows), axis=1)
    # Stretches that were clipped at zero or bridged say nothing of the noise.
    flat = (rough <= 1e-10 * np.abs(rows).max(axis=1, keepdims=True)).sum(axis=1, keepdims=True)
    return np.take_along_axis(rough, (flat + rough.shape[1] - 1) // 2, axis=1)


def _noise_shape(rows: np.ndarray, reach: int) -> np.ndarray:
    """How the noise grows along the axis, with the background."""
    relative = np.median(_roughness(rows) / (_noise(rows) + 1e-30), axis=0)
    smooth = ndimage.median_filter(relative, min(reach, len(relative)))
    return np.pad(smooth, (1, 2), mode="edge").clip(1, 30)


def _without_spikes(rows: np.ndarray, noise: np.ndarray) -> np.ndarray:
    padded = np.pad(rows, ((0, 0), (1, 1)), mode="reflect")
    beside = np.maximum(padded[:, :-2], padded[:, 2:])
    height = np.abs(beside - np.median(rows, axis=1, keepdims=True))
    return np.where(rows - beside > 6 * noise + height, beside, rows)


def _typical_peak(rows: np.ndarray) -> tuple[float, int]:
    """Return the median full width, in samples, and place of each pattern's five best peaks."""
    widths, places = [], []
    smooth = ndimage.gaussian_filter1d(ndimage.median_filter(rows, (1, 3)), 1, axis=1)
    for row, noise in zip(smooth, _noise(rows)[:, 0], strict=True):
        peaks, found = signal.find_peaks(
            row, prominence=5 * noise + 1e-6 * np.abs(row).max(), width=0
        )
        prominence = found["prominences"]
        best = np.argsort(-prominence)[:5]
        best = best[prominence[best] >= 0.1 * prominence.max(initial=0)]
        widths += list(found["widths"][best])
        places += list(peaks[best])
    if not widths:
        return max(1.0, rows.shape[1] / 100), rows.shape[1] // 2
    own = np.median(widths) ** 2 - 8 * np.log(2)  # less the smoothing's share
    return float(np.sqrt(max(own, 1))), int(np.median(places))


def _substrate_peaks(
    peaks: np.ndarray, noise: np.ndarray, width: float
) -> list[tuple[int, np.ndarray]]:
    """Find the peaks that every pattern has in just the same place, and their shapes."""
    if len(peaks) < 6:
        return []
    clear = peaks / np.maximum(10 * noise, 0.05 * peaks.max(axis=1, keepdims=True))
    found = []
    for index in signal.find_peaks(np.quantile(clear, 0.05, axis=0), 1, distance=width + 1)[0]:
        distance = np.abs(np.arange(peaks.shape[1]) - index)
        tops = np.where(distance <= width, peaks, -np.inf).argmax(axis=1)
        if np.mean(distance[tops] <= max(1, width / 6)) > 0.85:
            shape = np.quantile(peaks / np.maximum(peaks, noise)[:, index, None], 0.25, axis=0)
            # Falling away on both sides, so that it takes in no other peak.
            shape[index:] = np.minimum.accumulate(shape[index:])
            shape[index::-1] = np.minimum.accumulate(shape[index::-1])
            found.append((int(index), shape.clip(0)))
    return found
