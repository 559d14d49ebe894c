"""Simulated composition spreads, with their true regions."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ..analysis.regions import Points, Spread
from ._diagrams import direction, territories, tie_triangles, wafer_points


def simulate_wafer(
    seed: int = 0, points: int = 600, elements: int = 3, equilibrium: bool = False
) -> Spread:
    """Make a co-sputtered wafer that nobody has seen.

    Its peaks shift with composition and vary with texture, over a background, counting noise
    and often a substrate's peak and stray spots. As deposited it has 4 to 7 regions, of which
    one may be a glass, a two-phase field, a twin of its neighbour with another cell, or two
    islands. In `equilibrium` its compounds mix by the lever rule, with no sharp borders. Its
    property "merit" is smooth within each region and jumps at the borders.
    """
    rng = np.random.default_rng(seed)
    layout = wafer_points(points, elements)
    space = layout.coordinates()
    q = np.linspace(2.0, rng.uniform(3.0, 6.0), 800)
    fwhm = np.exp(rng.uniform(np.log(0.012), np.log(0.05)))
    strain = rng.uniform(0.004, 0.02)
    if equilibrium:
        labels, shares = tie_triangles(rng, space, int(rng.integers(2, 4)))
    else:
        labels, shares = territories(rng, space, int(rng.integers(4, 8)))
    seeds = rng.integers(2**32, size=shares.shape[1])
    phases = [_phase(each, q, space, fwhm, strain) for each in seeds]
    if not equilibrium:
        centres = np.array([space[labels == k].mean(axis=0) for k in range(len(phases))])
        a, b = np.argsort(np.linalg.norm(centres - centres[0], axis=1))[1:3]
        oddity = rng.choice(["two phases", "glass", "twin", "islands"], p=[0.4, 0.2, 0.2, 0.2])
        if oddity == "two phases":
            lever = (space - centres[0]) @ (centres[a] - centres[b])
            lever = np.clip(0.5 + 0.25 * lever / np.abs(lever[labels == 0]).max(), 0.25, 0.75)
            phases[0] = lever[:, None] * phases[a] + (1 - lever[:, None]) * phases[b]
        elif oddity == "glass":
            phases[0] = 0.08 * _peak(q, np.full(len(space), 3.0), 0.7)
        elif oddity == "twin":
            phases[0] = _phase(seeds[a], q + rng.uniform(1, 3) * fwhm, space, fwhm, strain)
        elif len(phases) > 4:
            farthest = np.argmax(np.linalg.norm(centres - centres[0], axis=1))
            phases[0], labels = phases[farthest], np.where(labels == 0, farthest, labels)
    film = sum(share[:, None] * phase for share, phase in zip(shares.T, phases, strict=True))
    thickness = np.exp(0.2 * space @ direction(rng, space))[:, None]
    counts = _measure(rng, q, film * thickness, fwhm)
    return Spread(
        layout, q, counts, labels=labels, properties={"merit": _merit(rng, space, labels)}
    )


def _merit(rng: Generator, space: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A property with a level, a slope and a hump of its own in each region."""
    merit = np.zeros(len(space))
    for label in np.unique(labels):
        inside = space[labels == label]
        hump = np.exp(-((inside - rng.choice(inside)) ** 2).sum(axis=1) / 0.5)
        slope = (inside - inside.mean(axis=0)) @ direction(rng, space)
        merit[labels == label] = rng.normal() + rng.uniform(0, 1.5) * slope + rng.uniform() * hump
    return merit


def _phase(seed: int, q: np.ndarray, space: np.ndarray, fwhm: float, strain: float) -> np.ndarray:
    """One phase's pattern at every point: Vegard's law, a little anisotropy, and texture."""
    rng = np.random.default_rng(seed)
    lines = 2 + rng.poisson(2.5 * np.ptp(q))
    stretch = strain * rng.uniform(0.3, 1.5) * space @ direction(rng, space)
    width = fwhm * rng.uniform(0.7, 1.5)
    heights = rng.lognormal(0, 1, lines)
    places = 2.0 + np.ptp(q) * rng.uniform(0.05, 0.95, lines)
    pattern = np.zeros((len(space), len(q)), np.float32)
    for place, height in zip(places, heights / heights.max(), strict=True):
        texture = np.exp(0.3 * space @ direction(rng, space) + rng.normal(0, 0.15, len(space)))
        centres = place * (1 + stretch * rng.uniform(0.85, 1.15))
        pattern += height * texture[:, None] * _peak(q, centres, width)
    return pattern * rng.uniform(0.4, 1.0)


def _measure(rng: Generator, q: np.ndarray, film: np.ndarray, fwhm: float) -> np.ndarray:
    count = len(film)
    signal = film + rng.uniform(0.02, 0.5) * np.exp(-(q - q[0]) / rng.uniform(1, 5))
    if rng.random() < 0.5:
        substrate = _peak(q, np.full(count, rng.uniform(q[50], q[-50])), 0.7 * fwhm)
        signal += rng.uniform(1, 10) * rng.lognormal(0, 0.3, (count, 1)) * substrate
        spots = _peak(q, rng.uniform(q[0], q[-1], count), 0.5 * fwhm)
        signal += 3 * spots * (rng.random((count, 1)) < 0.03)
    return rng.poisson(np.exp(rng.uniform(np.log(200), np.log(20_000))) * signal)


def _peak(q: np.ndarray, centres: np.ndarray, fwhm: float) -> np.ndarray:
    u = (2 * (q - centres[:, None]) / fwhm).astype(np.float32) ** 2
    return 0.7 * np.exp2(-np.minimum(u, 60)) + 0.3 / (1 + u)


class WaferSample:
    """The sample that shows whichever point of a spread the stage is at."""

    def __init__(self, spread: Spread, stage_position: Callable[[], tuple[float, float]]) -> None:
        self.spread = spread
        self.xy = stage_positions(spread.points)
        """Where each point lies on the stage."""
        self._q = spread.q
        self._position = stage_position

    def point(self) -> int:
        """Return the point nearest the beam."""
        return int(np.argmin(((self.xy - self._position()) ** 2).sum(axis=1)))

    def __call__(self, q: np.ndarray) -> np.ndarray:
        """Return the intensity at `q` (Å⁻¹); beyond the spread's range, that at its end."""
        return np.interp(q, self._q, self.spread.intensity[self.point()])


def stage_positions(points: Points) -> np.ndarray:
    """Return the recorded positions if they tell the points apart, or else a grid 1 mm fine."""
    if points.xy is not None and len(np.unique(points.xy, axis=0)) == len(points):
        return points.xy
    row, column = np.divmod(np.arange(len(points)), int(np.ceil(np.sqrt(len(points)))))
    return np.column_stack([column, row]).astype(float)
