"""Simulated composition spreads, with their true regions."""

from collections.abc import Callable

import numpy as np

from ..analysis import InputError
from ..analysis.regions import Points, Spread

ELEMENTS = ("Fe", "Co", "Ni", "Cu", "Zn")
RADIUS = 35.0  # mm
Phase = Callable[[np.ndarray], np.ndarray]
"""From the composition's offset to a pattern's strain, for each point."""


def simulate_wafer(seed: int = 0, points: int = 600, elements: int = 3) -> Spread:
    """Make a co-sputtered wafer that nobody has seen, of about `points` points."""
    rng = np.random.default_rng(seed)
    points_ = wafer_points(points, elements)
    space = points_.coordinates()
    q = np.linspace(1.5, rng.uniform(3.5, 6.0), 900)
    fwhm = np.exp(rng.uniform(np.log(0.015), np.log(0.06)))
    labels, shares = territories(rng, space, int(rng.integers(4, 8)))
    strain = rng.uniform(0.003, 0.012)
    phases = [_phase(rng, q, space, fwhm, strain) for _ in range(shares.shape[1])]
    patterns = list(phases)
    kind = rng.random()
    if kind < 0.5:  # a two-phase field, of the phases of its two nearest neighbours
        centres = np.array([space[labels == k].mean(axis=0) for k in range(len(phases))])
        a, b = np.argsort(np.linalg.norm(centres - centres[0], axis=1))[1:3]
        lever = (space - centres[0]) @ (centres[a] - centres[b])
        lever = np.clip(0.5 + 0.25 * lever / np.abs(lever[labels == 0]).max(), 0.25, 0.75)[:, None]
        patterns[0] = lever * phases[a] + (1 - lever) * phases[b]
    elif kind < 0.7:  # a glass
        patterns[0] = 0.08 * _peak(q, np.full(len(space), 3.0), 0.7)
    if rng.random() < 0.25 and len(phases) > 4:  # one region in two islands
        patterns[-1] = patterns[-2]
        labels = np.minimum(labels, len(phases) - 2)
    film = sum(share[:, None] * pattern for share, pattern in zip(shares.T, patterns, strict=True))
    film = film * np.exp(0.2 * space @ _direction(rng, space))[:, None]
    signal = film + rng.uniform(0.02, 0.5) * np.exp(-(q - q[0]) / rng.uniform(1, 5))
    if rng.random() < 0.5:  # the substrate's peak, and a stray spot here and there
        substrate = _peak(q, np.full(len(space), rng.uniform(q[50], q[-50])), fwhm * 0.7)
        signal += rng.uniform(1, 10) * rng.lognormal(0, 0.3, (len(space), 1)) * substrate
        spots = _peak(q, rng.uniform(q[0], q[-1], len(space)), fwhm * 0.5)
        signal += 3 * spots * (rng.random((len(space), 1)) < 0.03)
    counts = np.exp(rng.uniform(np.log(200), np.log(10_000)))
    return Spread(points_, q, rng.poisson(counts * signal), labels=labels)


def wafer_points(points: int, elements: int) -> Points:
    """Lay a square grid on a disc, with one sputter gun for each element round its rim."""
    if not 2 <= elements <= len(ELEMENTS):
        raise InputError(f"a simulated wafer has 2 to {len(ELEMENTS)} elements, not {elements}")
    side = np.linspace(-RADIUS, RADIUS, int(np.sqrt(4 * points / np.pi)) + 3)
    grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    xy = grid[np.sort(np.argsort(np.hypot(*grid.T), kind="stable")[:points])]
    angles = 2 * np.pi * np.arange(elements) / elements + 0.5
    flux = np.exp(2 * xy @ np.array([np.cos(angles), np.sin(angles)]) / RADIUS)
    return Points(flux, ELEMENTS[:elements], xy)


def territories(rng: np.random.Generator, space: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Share the points among regions with curved borders. Return the labels and the shares."""
    centres = [space[rng.integers(len(space))]]
    while len(centres) < count:
        gaps = np.linalg.norm(space[:, None] - np.array(centres), axis=2).min(axis=1) ** 4
        centres.append(space[rng.choice(len(space), p=gaps / gaps.sum())])
    distance = np.linalg.norm(space[:, None] - np.array(centres), axis=2)
    distance *= rng.uniform(0.8, 1.25, count)
    # The beam has a size, so a point on a border shows both sides.
    shares = np.clip(1 - (distance - distance.min(axis=1, keepdims=True)) / rng.uniform(0.01, 0.1), 0, 1)
    return distance.argmin(axis=1), shares / shares.sum(axis=1, keepdims=True)


def _phase(rng: np.random.Generator, q: np.ndarray, space: np.ndarray, fwhm: float, strain: float) -> np.ndarray:
    """One phase's pattern at every point: Vegard's law, a little anisotropy, and texture."""
    lines = int(rng.integers(3, 13))
    stretch = strain * rng.uniform(0.5, 1.5) * space @ _direction(rng, space)
    width = fwhm * rng.uniform(0.7, 1.5)
    heights = rng.lognormal(0, 0.9, lines)
    pattern = np.zeros((len(space), len(q)))
    for centre, height in zip(rng.uniform(q[40], q[-40], lines), heights / heights.max(), strict=True):
        texture = np.exp(0.3 * space @ _direction(rng, space) + rng.normal(0, 0.15, len(space)))
        centres = centre * (1 + stretch * rng.uniform(0.8, 1.2))
        pattern += height * texture[:, None] * _peak(q, centres, width)
    return pattern * rng.uniform(0.4, 1.0)


def _peak(q: np.ndarray, centres: np.ndarray, fwhm: float) -> np.ndarray:
    u = (2 * (q - centres[:, None]) / fwhm).astype(np.float32) ** 2
    return 0.7 * np.exp2(-np.minimum(u, 60)) + 0.3 / (1 + u)


def _direction(rng: np.random.Generator, space: np.ndarray) -> np.ndarray:
    point = space[rng.integers(len(space))]
    return point / (np.linalg.norm(point) or 1.0)


class WaferSample:
    """The sample that shows whichever point of a spread the stage is at."""

    def __init__(self, spread: Spread, stage_position: Callable[[], tuple[float, float]]) -> None:
        self.spread = spread
        self._position = stage_position
        self.xy = stage_positions(spread.points)
        """Where each point lies on the stage."""

    def point(self) -> int:
        """Return the point nearest the beam."""
        return int(np.argmin(((self.xy - self._position()) ** 2).sum(axis=1)))

    def __call__(self, q: np.ndarray) -> np.ndarray:
        """Return the intensity at `q` (Å⁻¹); beyond the spread's range, that at its end."""
        return np.interp(q, self.spread.q, self.spread.intensity[self.point()])


def stage_positions(points: Points) -> np.ndarray:
    """Return the recorded positions if they tell the points apart, or else a grid 1 mm fine."""
    if points.xy is not None and len(np.unique(points.xy, axis=0)) == len(points):
        return points.xy
    row, column = np.divmod(np.arange(len(points)), int(np.ceil(np.sqrt(len(points)))))
    return np.column_stack([column, row]).astype(float)
