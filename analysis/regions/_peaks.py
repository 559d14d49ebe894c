"""Reduce patterns to the film's peaks, in units of the noise, on a grid even in log Q.

On that grid a change of lattice parameter moves every peak by the same number of samples.
"""

import numpy as np
from scipy import ndimage, signal
from scipy.interpolate import CubicSpline

from ._grids import evenly_chosen, fill_gaps, midpoints, rebin

SAMPLES_A_PEAK = 4
MAX_SAMPLES = 2000
BACKGROUND_WIDTHS = 20
STILL, NEARLY_STILL = 1 / 6, 0.7
"""The widths by which a substrate's peak seems to move: alone, and among the film's peaks."""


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
        self._log_samples = int(count)
        self.strain_step = float(span / int(count))
        """The relative change of Q from one sample to the next."""

        binned = rebin(q, examples, self._edges)
        self._noise_shape = _noise_shape(binned, self._reach())
        above = self._above_background(binned)
        self._substrate = _common_peaks(*above, self._width, STILL)
        # A main peak that moves is the film's own.
        relative = np.median(above[0] / np.maximum(*above).max(axis=1, keepdims=True), axis=0)
        common = [
            (index, shape)
            for index, shape in _common_peaks(*above, self._width, NEARLY_STILL)
            if relative[index] < 0.5 or index in dict(self._substrate)
        ]
        self.common_peaks = np.array([shape for _, shape in common]).reshape(-1, len(self.q))
        """The shape, on `q`, of each peak that may be a substrate's, though it moves a little."""
        self._knee = max(30.0, 0.2 * float(np.median(self(intensities[:128]).max(axis=1))))

    def __call__(self, intensities: np.ndarray) -> np.ndarray:
        """Return each pattern's signal-to-noise ratio."""
        peaks, noise = self.heights(intensities)
        return self.in_log_q(peaks / noise)

    @property
    def q(self) -> np.ndarray:
        """The even grid of `heights`."""
        return midpoints(self._edges)

    @property
    def fwhm(self) -> float:
        """The full width of a typical peak, in the unit of the axis."""
        return float(self._width * (self._edges[1] - self._edges[0]))

    @property
    def still_peaks(self) -> np.ndarray:
        """The shape, on `q`, of each peak that every pattern has in the same place."""
        return np.array([shape for _, shape in self._substrate]).reshape(-1, len(self.q))

    def heights(
        self, intensities: np.ndarray, substrate: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the peaks above the background, perhaps with the `substrate`'s, and the noise."""
        peaks, noise = self._above_background(self._binned(intensities))
        for index, shape in [] if substrate else self._substrate:
            still = peaks[:, index, None] * shape
            peaks, noise = peaks - still, np.hypot(noise, 0.5 * still)
        return peaks, noise

    def in_log_q(self, rows: np.ndarray, finer: int = 1) -> np.ndarray:
        """Move rows from `q` to the grid that is even in log Q, or to one so many times `finer`."""
        edges = np.geomspace(self._q[0], self._q[-1], finer * self._log_samples + 1)
        if finer == 1:
            return rebin(self.q, rows, edges).astype(np.float32)
        # Bins narrower than those of `q` would show them as steps.
        area = CubicSpline(self.q, rows, axis=1).antiderivative()(edges.clip(*self.q[[0, -1]]))
        return (np.diff(area, axis=1) / np.diff(edges)).astype(np.float32)

    def widths(self, intensities: np.ndarray) -> np.ndarray:
        """Return a row of the main peaks' full widths at half height, and one of their places.

        Both are NaN without a peak. No background is taken away, since a glass's halo would go too.
        """
        binned = self._binned(intensities)
        noise = _noise(binned)
        if self._width >= 4:
            binned = _without_spikes(binned, noise * self._noise_shape)
        film = fill_gaps(self.q, np.where((self.still_peaks > 0.02).any(axis=0), np.nan, binned))
        # Where one phase covers the wafer, its peaks stay put as a substrate's do.
        for rows in (film, binned):
            found = np.array([_main_peak(*a, self._width) for a in zip(rows, noise, strict=True)])
            if np.isnan(found).mean() < 0.5:
                break
        return (found * (self.q[1] - self.q[0]) + [0, self.q[0]]).T  # pyright: ignore

    def features(self, ratios: np.ndarray) -> np.ndarray:
        """Compress signal-to-noise ratios to unit vectors.

        The last column stands for "no peaks", so that empty patterns are like each other.
        """
        noise_rms = 0.27  # of a unit normal variable, above 1
        heights = np.arcsinh(np.maximum(ratios - 1, 0) / self._knee)
        empty = np.full(len(ratios), 3 * noise_rms / self._knee * np.sqrt(ratios.shape[1]))
        vectors = np.column_stack([heights, empty]).astype(np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _binned(self, intensities: np.ndarray) -> np.ndarray:
        return rebin(self._q, fill_gaps(self._q, intensities[:, self._used]), self._edges)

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


def _main_peak(row: np.ndarray, noise: np.ndarray, width: float) -> tuple[float, float]:
    """Width and place in samples. A broad peak is smoothed more, lest noise cut it short."""
    place = np.nan
    for _ in range(2):
        sigma = width / 8
        smooth, level = _smooth(row[None], noise, sigma)
        least = 7 * level[0] + 1e-6 * np.abs(row).max() + 1e-30
        places, found = signal.find_peaks(smooth[0], prominence=least, width=0)
        if not len(places):
            return np.nan, np.nan
        main = found["prominences"].argmax()
        width = np.sqrt(max(found["widths"][main] ** 2 - 8 * np.log(2) * sigma**2, 1))
        place = places[main]
    return width, place


def _common_peaks(
    peaks: np.ndarray, noise: np.ndarray, width: float, leeway: float
) -> list[tuple[int, np.ndarray]]:
    """Find the peaks that all patterns have within `leeway` widths of one place, with shapes."""
    if len(peaks) < 6:
        return []
    clear = peaks / np.maximum(10 * noise, 0.05 * peaks.max(axis=1, keepdims=True))
    found = []
    for index in signal.find_peaks(np.quantile(clear, 0.05, axis=0), 1, distance=width + 1)[0]:
        distance = np.abs(np.arange(peaks.shape[1]) - index)
        tops = np.where(distance <= width, peaks, -np.inf).argmax(axis=1)
        if np.mean(distance[tops] <= max(1, leeway * width)) > 0.85:
            shape = np.quantile(peaks / np.maximum(peaks, noise)[:, index, None], 0.25, axis=0)
            # Falling away on both sides, so that it takes in no other peak.
            shape[index:] = np.minimum.accumulate(shape[index:])
            shape[index::-1] = np.minimum.accumulate(shape[index::-1])
            found.append((int(index), shape.clip(0)))
    return found
