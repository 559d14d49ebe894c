"""Realistic mixtures, as laboratories and area detectors measure them."""

import numpy as np

from ...analysis.phases import Library, Optics, Sampler

# Each kind of instrument, the range of its peak widths in Å⁻¹, and its share of the patterns.
INSTRUMENTS = (
    (Optics(1.54059, (1.0, 1.00249), reflection=True, polarised=True), (0.005, 0.04), 0.5),
    (Optics(0.7), (0.004, 0.04), 0.15),
    (Optics(0.2), (0.015, 0.09), 0.35),
)
_PHASE_COUNTS = (0.02, 0.16, 0.26, 0.28, 0.18, 0.10)  # the chance of none, one, ... five


class RealisticMixtures:
    """An endless source of noisy patterns of up to five phases, on a logarithmic Q grid (Å⁻¹)."""

    def __init__(self, library: Library, q: np.ndarray) -> None:
        self.q, self._phases = q.astype(np.float32), len(library.classes)
        self._samplers = [Sampler(library.classes, q, optics) for optics, _, _ in INSTRUMENTS]
        self._measure = SimulatedScan(self.q)

    def __call__(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Patterns, NaN where their Q range is cut, and each phase's height fraction in them."""
        heights = self._heights(count, rng)
        patterns = np.zeros((count, len(self.q)), np.float32)
        kinds = rng.choice(len(INSTRUMENTS), count, p=[share for _, _, share in INSTRUMENTS])
        for kind, (sampler, (_, widths, _)) in enumerate(
            zip(self._samplers, INSTRUMENTS, strict=True)
        ):
            instruments = sampler.instruments(log_uniform(widths, count, rng), rng)
            present = (heights > 0) & (kinds == kind)[:, None]
            for phase in np.flatnonzero(present.any(axis=0)):
                rows = np.flatnonzero(present[:, phase])
                curves = sampler.realistic(int(phase), instruments[rows], rng)
                patterns[rows] += curves * heights[rows, phase, None]
        return self._measure(patterns, rng), heights

    def _heights(self, count: int, rng: np.random.Generator) -> np.ndarray:
        phases = rng.choice(len(_PHASE_COUNTS), count, p=_PHASE_COUNTS)
        ranks = rng.permuted(np.tile(np.arange(self._phases), (count, 1)), axis=1)
        heights = (ranks < phases[:, None]) * (0.02 + rng.random(ranks.shape) ** 2)
        return (heights / (heights.sum(axis=1, keepdims=True) + 1e-20)).astype(np.float32)


class SimulatedScan:
    """Adds a background and noise to rows of patterns on a Q grid (Å⁻¹), and cuts their range."""

    def __init__(self, q: np.ndarray) -> None:
        self.q = q
        # Backgrounds are sums of these: fluorescence, air scatter, and amorphous humps.
        humps = [(centre, width) for centre in np.arange(0.9, 3.3, 0.15) for width in (0.2, 0.45)]
        shapes = [q**0, q / q[-1], q[0] / q, np.exp(q[0] - q)]
        shapes += [np.exp(-0.5 * ((q - centre) / width) ** 2) for centre, width in humps]
        self._backgrounds = np.array(shapes, np.float32)

    def __call__(self, patterns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count, shapes = len(patterns), len(self._backgrounds)
        chance = np.where(np.arange(shapes) < 4, 0.7, 0.04)
        amounts = rng.random((count, shapes)) * (rng.random((count, shapes)) < chance)
        amounts *= log_uniform((0.003, 1.0), (count, 1), rng)
        patterns += amounts.astype(np.float32) @ self._backgrounds + 1e-3
        # Counting noise, for this many counts at unit height.
        counts = log_uniform((1e3, 1e6), (count, 1), rng).astype(np.float32)
        noise = rng.standard_normal(patterns.shape, np.float32)
        patterns += noise * np.sqrt(abs(patterns) / counts)
        low = np.where(rng.random(count) < 0.3, rng.uniform(0.7, 1.5, count), 0)
        high = np.where(rng.random(count) < 0.7, rng.uniform(3.8, 7.0, count), np.inf)
        patterns[(self.q < low[:, None]) | (self.q > high[:, None])] = np.nan
        return patterns


def log_uniform(
    limits: tuple[float, float], shape: int | tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    return np.exp(rng.uniform(np.log(limits[0]), np.log(limits[1]), shape))
