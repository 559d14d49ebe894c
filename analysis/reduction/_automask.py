"""Automatic masking, by comparing each pixel with the median of its ring."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ._matrix import Matrix
from ._outliers import HIGH, flag_rows, grow, sample_rings, stand_alone
from ._pieces import row_pieces, share_work
from ._sums import preview_step

SAMPLES = 96
MIN_SAMPLES = 12
THRESHOLD = 6.0
"""Standard deviations from the ring's median."""
BLOCK_THRESHOLD = 4.0
SPOT_BLOCKS = 8
"""A spot is at most this many blocks of the preview across; more is an arc."""
SHADOW = 0.7
"""A shadow is darker than this share of the background between the rings."""
PEAK_PIXELS = 60
"""Rings narrower than this are not background."""


class _Rings:
    """A sample of the elements of each ring, and their robust statistics."""

    def __init__(self, rings: np.ndarray, pixels_wide: float) -> None:
        self.chosen = sample_rings(rings.ravel(), int(rings.max()) + 1, SAMPLES)
        self._window = 2 * round(PEAK_PIXELS / pixels_wide / 2) + 1

    def statistics(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each ring's median and deviation. Too small a ring has NaN."""
        sample = np.where(self.chosen >= 0, sample, np.nan)
        count = np.isfinite(sample).sum(axis=1)
        middle = np.arange(count.size), count // 2
        centre = np.where(count >= MIN_SAMPLES, np.sort(sample)[middle], np.nan)
        deviation = 1.4826 * np.sort(np.abs(sample - centre[:, None]))[middle]
        # A sample's deviation is often a fifth too low, but seldom that of five rings together.
        deviation = np.maximum(deviation, _sliding(np.nan_to_num(deviation), 5, np.mean))
        return centre, deviation

    def floor(self, centre: np.ndarray, deviation: np.ndarray, threshold: float) -> np.ndarray:
        """Return the level below which even the gaps of a textured ring do not fall."""
        background, its_deviation = (self._between_peaks(curve) for curve in (centre, deviation))
        unlikely = np.fmax(centre - threshold * deviation, background - threshold * its_deviation)
        return np.where(np.isnan(centre), np.nan, np.minimum(unlikely, SHADOW * background))

    def _between_peaks(self, curve: np.ndarray) -> np.ndarray:
        return _sliding(_sliding(curve, self._window, np.fmin.reduce), self._window, np.fmax.reduce)


def _sliding(values: np.ndarray, window: int, combine: Callable[..., np.ndarray]) -> np.ndarray:
    return combine(sliding_window_view(np.pad(values, window // 2, "edge"), window), axis=1)


class AutoMask:
    """Finds zingers, dead pixels, shadows and stray spots; on request, every spot."""

    def __init__(self, matrix: Matrix, spots: bool) -> None:
        self._group, self._spots = matrix.group, spots
        self._inverse = np.ascontiguousarray(matrix.pixel_weights[..., 2])
        self._step = preview_step(matrix.group.shape)
        bins_a_pixel = np.average(matrix.span[1:] - 1, weights=matrix.responses[1:, 2]) / 1.27
        centres = matrix.first + matrix.span / 2

        def rings_of_groups(pixels_wide: float) -> np.ndarray:
            rings = (centres / max(pixels_wide * bins_a_pixel, 1.0)).astype(np.int32) + 1
            rings[0] = 0
            return rings

        least = 1 / max(bins_a_pixel, 1e-3)
        self._ring = rings_of_groups(1)
        self._pixels = _Rings(self._ring[matrix.group], max(1, least))
        middles = np.ix_(
            *(
                np.minimum(np.arange(0, side, self._step) + self._step // 2, side - 1)
                for side in matrix.group.shape
            )
        )
        self._block_ring = rings_of_groups(self._step)[matrix.group[middles]]
        self._block_inverse = self._inverse[middles]
        self._blocks = _Rings(self._block_ring, max(self._step, least))
        self._sample_inverse = self._inverse.ravel()[self._pixels.chosen]
        self._one_count = self._sample_inverse.max(axis=1)

    def __call__(
        self,
        frame: np.ndarray,
        dark: np.ndarray | None,
        limits: np.ndarray,
        preview: np.ndarray,
        threads: int,
    ) -> np.ndarray:
        """Return the frame's mask, 1 where masked, given the preview of the unmasked frame."""
        centre, deviation = self._pixels.statistics(self._sample(frame, dark, limits))
        # Where most pixels hold the same count, the deviation is 0 and yet there is noise.
        least = self._one_count if frame.dtype.kind in "iu" else np.inf
        deviation = np.where(deviation > 0, np.maximum(deviation, 0.01 * np.abs(centre)), least)
        if frame.dtype.kind in "iu":
            deviation = np.maximum(deviation, least)
        low = self._pixels.floor(centre, deviation, THRESHOLD)
        bounds = np.stack([low, centre + THRESHOLD * deviation], 1).astype(np.float32)[self._ring]

        mask = np.zeros(frame.shape, np.uint8)
        pieces = row_pieces(frame.shape)
        fixed = frame, dark, limits, self._group, self._inverse, bounds
        share_work(
            lambda at: flag_rows(*fixed, pieces[at][0], pieces[at][1], mask), len(pieces), threads
        )
        ys, xs = np.divmod(np.flatnonzero(mask == HIGH), frame.shape[1])
        if self._spots:
            grow(mask, ys, xs, 1, 2)
        else:
            rings = self._ring[self._group[ys, xs]]
            alone = stand_alone(frame, dark, centre[rings] / self._inverse[ys, xs], ys, xs)
            mask[ys, xs] = alone & ~self._spotty(rings, alone, centre.size)[rings]
            ys, xs, rings = ys[~alone], xs[~alone], rings[~alone]
            stray = self._strays(ys, xs, rings, centre.size)
            grow(mask, ys[stray], xs[stray], 1, 2)
        ys, xs = np.nonzero(self._shadows(preview))
        grow(mask, ys, xs, self._step, self._step // 2)
        return mask

    def _sample(self, frame: np.ndarray, dark: np.ndarray | None, limits: np.ndarray) -> np.ndarray:
        counts = frame.ravel()[self._pixels.chosen].astype(np.float32)
        counts[~((counts >= limits[0]) & (counts < limits[1]))] = np.nan
        if dark is not None:
            counts -= dark.ravel()[self._pixels.chosen]
        return counts * self._sample_inverse

    @staticmethod
    def _spotty(rings: np.ndarray, alone: np.ndarray, count: int) -> np.ndarray:
        """Zingers fall anywhere, so a ring with many more than those near it holds real spots."""
        found = _sliding(np.bincount(rings[alone], minlength=count), 3, np.sum)
        usual = np.maximum(_sliding(found, 61, np.median), 0.5)
        return found > usual + 5 * np.sqrt(usual)

    def _strays(self, ys: np.ndarray, xs: np.ndarray, rings: np.ndarray, count: int) -> np.ndarray:
        """Whether each bright pixel is part of a small spot that is not the sample's.

        Grains and texture put several spots or arcs on one ring. If that happens more than by
        chance, or there are too many spots to tell, all of them are kept.
        """
        cells = ys // self._step, xs // self._step
        touched = np.zeros(self._block_ring.shape, bool)
        touched[cells] = True
        labels, spots = ndimage.label(touched, np.ones((3, 3)))  # type: ignore
        chance = 1 - np.exp(-5 * (spots - 1) / count)
        if not spots or chance > 0.5:
            return np.zeros(ys.size, bool)
        spot = labels[cells].astype(int) - 1
        middle = np.rint(np.bincount(spot, rings) / np.bincount(spot)).astype(int)
        company = _sliding(np.bincount(middle, minlength=count), 3, np.sum)[middle] > 1
        if company.mean() > chance + 0.3:
            return np.zeros(ys.size, bool)
        sizes = [max(s.stop - s.start for s in box) for box in ndimage.find_objects(labels)]
        return (np.array(sizes) <= SPOT_BLOCKS)[spot]

    def _shadows(self, preview: np.ndarray) -> np.ndarray:
        """Blocks of pixels show a shadow that is within the noise of a single one."""
        blocks = preview * self._block_inverse
        centre, deviation = self._blocks.statistics(blocks.ravel()[self._blocks.chosen])
        limit = self._blocks.floor(centre, deviation, BLOCK_THRESHOLD)
        return blocks < limit[self._block_ring]
