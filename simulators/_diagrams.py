"""Made-up wafers and phase diagrams: which phases lie where, and in what shares."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from ..analysis import InputError
from ..analysis.regions import Points

ELEMENTS = ("Fe", "Co", "Ni", "Cu", "Zn")
RADIUS = 35.0  # mm


def wafer_points(points: int, elements: int) -> Points:
    """Lay a square grid on a disc, with a sputter gun for each element round its rim."""
    if not 2 <= elements <= len(ELEMENTS):
        raise InputError(f"a simulated wafer has 2 to {len(ELEMENTS)} elements, not {elements}")
    side = np.linspace(-RADIUS, RADIUS, int(np.sqrt(4 * points / np.pi)) + 2)
    grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    xy = grid[np.sort(np.argsort(np.hypot(*grid.T), kind="stable")[:points])]
    angles = 2 * np.pi * np.arange(elements) / elements + 0.5
    flux = np.exp(2 * xy @ np.array([np.cos(angles), np.sin(angles)]) / RADIUS)
    return Points(flux, ELEMENTS[:elements], xy)


def territories(rng: Generator, space: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each phase a field with curved borders. Return the labels and the phases' shares."""
    centres = space[_scattered(rng, space, count)]
    distance = cdist(space, centres) * rng.uniform(0.8, 1.25, count)
    # The beam has a size, so a point on a border shows both sides.
    beyond = distance - distance.min(axis=1, keepdims=True)
    shares = np.clip(1 - beyond / rng.uniform(0.01, 0.1), 0, 1)
    return distance.argmin(axis=1), shares / shares.sum(axis=1, keepdims=True)


def tie_triangles(rng: Generator, space: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Mix `count` compounds and four end members by the lever rule. Return labels and shares."""
    plane = space @ np.linalg.svd(space, full_matrices=False)[2][:2].T
    corners = 1.01 * np.abs(plane).max(axis=0) * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    compounds = np.vstack([corners, 0.7 * plane[_scattered(rng, plane, count)]])
    mesh = Delaunay(compounds)
    labels = mesh.find_simplex(plane)
    transform = mesh.transform[labels]
    lever = np.einsum("pij,pj->pi", transform[:, :2], plane - transform[:, 2])
    shares = np.zeros((len(plane), len(compounds)))
    np.put_along_axis(shares, mesh.simplices[labels], np.c_[lever, 1 - lever.sum(axis=1)], 1)
    return labels, shares.clip(0)


def direction(rng: Generator, space: np.ndarray) -> np.ndarray:
    """Return a random unit vector along which the points vary."""
    point = space[rng.integers(len(space))]
    return point / (np.linalg.norm(point) or 1.0)


def _scattered(rng: Generator, space: np.ndarray, count: int) -> list[int]:
    chosen = [int(rng.integers(len(space)))]
    while len(chosen) < count:
        gaps = cdist(space, space[chosen]).min(axis=1) ** 4
        chosen.append(int(rng.choice(len(space), p=gaps / gaps.sum())))
    return chosen
