"""How much of a background a pattern holds."""

import functools

import numpy as np

WINDOW = 0.25
"""Å⁻¹: wide enough to average noise away, narrow enough to see between a cluster's fringes."""
MIN_Q, MAX_Q = 0.7, 20.0
LEAST_OF_LIMIT, MOST_OF_LIMIT = 0.7, 1.1
FLOOR_Q = 6.0
"""Å⁻¹: beyond this a crystal's peaks overlap, and a container has few features."""
FLOOR_SHARE = 0.15
"""The share of the points that the fitted floor passes above."""
FLOOR_TOLERANCE = 0.05
"""How near the floor a point lies to count as on it, as a share of the background's relief."""
FLOOR_ROUNDS = 25
FLOOR_ERROR = 1.5
"""The factor by which peaks' tails and the sample's absorption can put the floor's scale off."""
_R = np.arange(0.9, 10, 0.05)
_NEARBY = np.exp(-0.5 * ((_R[:, None] - _R) / 0.15) ** 2)


class Comparison:
    """A pattern and its background on one grid, where both can be trusted."""

    def __init__(self, q: np.ndarray, sample: np.ndarray, blank: np.ndarray) -> None:
        # Behind the beamstop and in the corners the two differ for reasons of their own.
        trusted = (q > MIN_Q) & (q < min(q[-1] - 0.15 * (q[-1] - q[0]), MAX_Q))
        if trusted.sum() >= 32:
            q, sample, blank = q[trusted], sample[trusted], blank[trusted]
        self._curves = np.stack([q, sample, blank])
        self._width = min(max(round(WINDOW * q.size / (q[-1] - q[0])), 8), q.size)

    def best_scale(self, expected: float | None = None) -> float:
        """The scale that the pattern shows, or else the one `expected` from the flux, or else 1.

        A weak sample shows it by the background's atomic distances, and a crystalline one by the
        floor between its peaks. It is never above the limit, the most that leaves the pattern
        above zero, which is too much by the sample's own scattering and fluorescence.
        """
        limit = self._limit()
        fitted = self._by_distances()
        plausible = LEAST_OF_LIMIT * limit <= fitted <= MOST_OF_LIMIT * limit
        _, sample, blank = self._curves
        weak = sample.max() < 2 * limit * blank.max()  # strong peaks can mimic those distances
        floor = None if plausible and weak else self._by_floor()
        if plausible and floor is None:
            return min(fitted, limit)
        if expected is None:
            differs = floor is not None and not 1 / FLOOR_ERROR < floor < FLOOR_ERROR
            expected = floor if floor and differs else 1.0
        return min(expected, limit)

    def below_zero(self, scale: float) -> bool:
        """Whether some stretch of the difference is negative beyond its noise."""
        difference, noise, blank = self._windows(scale)
        return scale > 0 and bool((difference < -5 * noise - 1e-3 * scale * np.abs(blank)).any())

    def _blocks(self, width: int) -> np.ndarray:
        count = self._curves.shape[1] // width
        return self._curves[:, : count * width].reshape(3, count, width)

    def _windows(self, scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean difference, its noise and the mean background, window by window."""
        _, sample, blank = self._blocks(self._width)
        difference = sample - scale * blank
        # Taken from the curve, since many files give no σ. Split pixels tie neighbours together.
        lag = min(2, (self._width - 1) // 2)
        bend = difference[:, 2 * lag :] - 2 * difference[:, lag:-lag] + difference[:, : -2 * lag]
        noise = np.sqrt((bend**2).mean(axis=1) / 3 / self._width)
        return difference.mean(axis=1), noise, blank.mean(axis=1)

    def _limit(self) -> float:
        scale = 0.0
        for _ in range(2):  # the noise is that of the difference, so it depends on the scale
            difference, noise, blank = self._windows(scale)
            lit = blank > 0.02 * np.abs(blank).max()
            if not lit.any():
                return 0.0
            scale = max(scale + float(((difference + noise)[lit] / blank[lit]).min()), 0.0)
        return scale

    def _by_floor(self) -> float | None:
        """Fit the lowest points as background × scale + a + bQ², if many of them lie on that.

        The smooth terms are the sample's fluorescence, and its Compton and thermal scattering.
        """
        blocks = self._blocks(max(self._width // 5, 1)).mean(axis=2)
        low = blocks[0] < max(FLOOR_Q, blocks[0, :40].max())
        q, sample, blank = blocks[:, low]
        if q.size < 16 or not np.ptp(blank):
            return None
        terms = np.stack([blank / np.ptp(blank), np.ones(q.size), (q / q[-1]) ** 2], axis=1)
        least = 1e-4 * np.median(np.abs(sample)) + 1e-30
        weights = excess = found = np.ones(q.size)
        for _ in range(FLOOR_ROUNDS):  # quantile regression, by reweighted least squares
            found = np.linalg.lstsq(terms * weights[:, None], sample * weights, rcond=None)[0]
            excess = sample - terms @ found
            side = np.where(excess > 0, FLOOR_SHARE, 1 - FLOOR_SHARE)
            weights = np.sqrt(side / np.maximum(np.abs(excess), least))
        on_floor = np.abs(excess) < FLOOR_TOLERANCE * found[0]
        return float(found[0] / np.ptp(blank)) if on_floor.mean() > 2 * FLOOR_SHARE else None

    def _by_distances(self) -> float:
        """Fit in r, where the two overlap least, and trust most the r where the sample is quiet."""
        q, *curves = self._blocks(max(self._width // 5, 1)).mean(axis=2)
        sample, blank = curves @ _to_distances(q.tobytes())
        weighted = blank
        scale = np.nan
        with np.errstate(all="ignore"):  # a featureless or identical pair gives NaN
            for _ in range(8):
                scale = weighted @ sample / (weighted @ blank)
                weighted = blank / (_NEARBY @ (sample - scale * blank) ** 2)
        return float(scale)


@functools.lru_cache(maxsize=8)
def _to_distances(grid: bytes) -> np.ndarray:
    """A rough sine transform that needs no composition, and is blind to slow trends."""
    q = np.frombuffer(grid)
    trends = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, q.size), 5))[0]
    waves = np.sin(np.outer(q, _R)) * np.sinc(q / q[-1])[:, None]
    return np.sqrt(q)[:, None] * (waves - trends @ (trends.T @ waves))
