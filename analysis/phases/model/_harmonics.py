"""Functions of direction that have a crystal's symmetry: for strain, shape and texture."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np

from ..crystal._structure import Structure


def _quadrature() -> tuple[np.ndarray, np.ndarray]:
    z, weights = np.polynomial.legendre.leggauss(8)
    azimuth = np.arange(16) * np.pi / 8
    ring = np.sqrt(1 - z**2)[:, None]
    points = np.broadcast_arrays(ring * np.cos(azimuth), ring * np.sin(azimuth), z[:, None])
    return np.stack(points, axis=-1).reshape(-1, 3), np.repeat(weights / 32, 16)


_SPHERE, _WEIGHTS = _quadrature()
_QUARTIC = np.array(list(combinations_with_replacement(range(3), 4)))


def _quadratics(directions: np.ndarray) -> np.ndarray:
    return (directions[..., :, None] * directions[..., None, :]).reshape(*directions.shape[:-1], 9)


def _quartics(directions: np.ndarray) -> np.ndarray:
    return directions[..., _QUARTIC].prod(axis=-1)


@dataclass(frozen=True, eq=False)
class Harmonics:
    """Symmetrised spherical harmonics of orders 2 and 4, with mean 0 and variance 1."""

    tensors: np.ndarray
    """Order 2, as traceless matrices of shape (n, 3, 3)."""
    quartics: np.ndarray
    """Order 4, as coefficients of the 15 quartic monomials."""
    on_sphere: np.ndarray
    """All of them at the points of a quadrature."""

    def __call__(self, directions: np.ndarray) -> np.ndarray:
        """A row for each harmonic, order 2 first, at Cartesian unit vectors."""
        second = self.tensors.reshape(-1, 9) @ _quadratics(directions).T
        return np.concatenate([second, self.quartics @ _quartics(directions).T])

    def mean_exp(self, coefficients: np.ndarray) -> float:
        """The mean over all directions of exp(Σ coefficient × harmonic)."""
        return float(np.exp(coefficients[: len(self.on_sphere)] @ self.on_sphere) @ _WEIGHTS)


def harmonics_of(structure: Structure) -> Harmonics:
    """The harmonics that the structure's Laue group leaves unchanged."""
    rotations = structure.axes @ structure.rotations @ np.linalg.inv(structure.axes)
    return _harmonics((rotations.round(4) + 0.0).tobytes())


@lru_cache(256)
def _harmonics(rotations: bytes) -> Harmonics:
    images = _SPHERE @ np.frombuffer(rotations).reshape(-1, 3, 3)
    known = np.ones((1, len(_SPHERE)))
    coefficients = []
    for monomials in (_quadratics, _quartics):
        values = monomials(images).mean(axis=0).T
        values -= (values * _WEIGHTS) @ known.T @ known
        _, strengths, shapes = np.linalg.svd(values * np.sqrt(_WEIGHTS), full_matrices=False)
        new = shapes[strengths > 0.01] / np.sqrt(_WEIGHTS)
        coefficients.append(new @ np.linalg.pinv(monomials(_SPHERE)).T)
        known = np.concatenate([known, new])
    return Harmonics(coefficients[0].reshape(-1, 3, 3).copy(), coefficients[1], known[1:])
