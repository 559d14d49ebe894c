"""How much of a background a pattern holds."""

import functools

import numpy as np

WINDOW = 0.25
"""Å⁻¹: wide enough to average noise away, narrow enough to see between a cluster's fringes."""
MIN_Q, MAX_Q = 0.7, 20.0
LEAST_OF_LIMIT, MOST_OF_LIMIT = 0.7, 1.1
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
        """The scale that removes the background's atomic distances, if the pattern allows it.

        The limit is the most that leaves the pattern above zero. It is too much, by the sample's
        own scattering. So when the sample drowns those distances, the scale is the one `expected`
        from the flux, and only without that the limit.
        """
        limit = self._limit()
        fitted = self._by_distances()
        if LEAST_OF_LIMIT * limit <= fitted <= MOST_OF_LIMIT * limit:
            return min(fitted, limit)
        return limit if expected is None else min(expected, limit)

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
