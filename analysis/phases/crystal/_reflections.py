"""A structure's Bragg reflections and their strengths."""

from dataclasses import dataclass
from functools import lru_cache

import gemmi
import numpy as np
from numba import njit

from ._structure import Structure

_HC = 12398.42  # eV Å


@dataclass(frozen=True, eq=False)
class Reflections:
    """One of each family of equivalent reflections, by ascending Q."""

    hkl: np.ndarray
    q: np.ndarray
    directions: np.ndarray
    """Cartesian unit vectors."""
    area: np.ndarray
    """m |F|² / (Q² M V): the peak's area on a Q axis for unit mass, Lorentz factor included."""


def reflections_of(structure: Structure, q_max: float, wavelength: float | None) -> Reflections:
    """All reflections up to `q_max` (Å⁻¹), with anomalous terms if the wavelength (Å) is known."""
    reciprocal = 2 * np.pi * np.linalg.inv(structure.axes)
    limits = (q_max * structure.cell[:3] / (2 * np.pi)).astype(np.int64) + 1
    hkl, multiplicity = _families(limits, reciprocal, structure.rotations, q_max)
    vectors = hkl @ reciprocal
    q = np.linalg.norm(vectors, axis=1)

    atoms = list(zip(structure.elements.tolist(), structure.b.tolist(), strict=True))
    kinds = {kind: index for index, kind in enumerate(dict.fromkeys(atoms))}
    kind_of = np.array([kinds[atom] for atom in atoms])
    partial = _phase_sums(hkl, limits, structure.xyz, structure.occupancy, kind_of, len(kinds))
    normal, absorptive = np.zeros((2, len(q)), complex)
    for (symbol, b), sums in zip(kinds, partial, strict=True):
        real, imaginary = form_factor(symbol, q, wavelength)
        damped = sums * np.exp(-b * (q / (4 * np.pi)) ** 2)
        normal += real * damped
        absorptive += imaginary * damped
    # This is |F|² averaged over each Friedel pair.
    f2 = abs(normal) ** 2 + abs(absorptive) ** 2
    area = multiplicity * f2 / (q**2 * structure.mass * structure.volume)
    keep = np.flatnonzero(area > 1e-7 * area.max(initial=0))
    keep = keep[np.argsort(q[keep], kind="stable")]
    return Reflections(hkl[keep], q[keep], vectors[keep] / q[keep, None], area[keep])


def form_factor(symbol: str, q: np.ndarray, wavelength: float | None) -> tuple[np.ndarray, float]:
    """f0(Q) + f′, and f″, in electrons."""
    terms, (real, imaginary) = _scattering(symbol, wavelength)
    f0 = terms[:4] @ np.exp(-np.outer(terms[4:8], (q / (4 * np.pi)) ** 2)) + terms[8]
    return f0 + real, imaginary


@lru_cache(1024)
def _scattering(symbol: str, wavelength: float | None) -> tuple[np.ndarray, tuple[float, float]]:
    element = gemmi.Element(symbol)
    anomalous = (0.0, 0.0)
    if wavelength and 3 <= element.atomic_number <= 92:
        anomalous = gemmi.cromer_liberman(element.atomic_number, _HC / wavelength)
    assert element.it92 is not None
    return np.array(element.it92.get_coefs()), anomalous


@njit(cache=True, nogil=True)
def _families(
    limits: np.ndarray, reciprocal: np.ndarray, rotations: np.ndarray, q_max: float
) -> tuple[np.ndarray, np.ndarray]:
    """The last member, in dictionary order, of each family, and the family's size."""
    found = []
    for h in range(limits[0] + 1):
        for k in range(-limits[1], limits[1] + 1):
            for m in range(-limits[2], limits[2] + 1):
                q2 = 0.0
                for i in range(3):
                    q2 += (h * reciprocal[0, i] + k * reciprocal[1, i] + m * reciprocal[2, i]) ** 2
                if q2 == 0 or q2 > q_max**2:
                    continue
                unmoved = 0
                for r in rotations:
                    image = (
                        h * r[0, 0] + k * r[1, 0] + m * r[2, 0],
                        h * r[0, 1] + k * r[1, 1] + m * r[2, 1],
                        h * r[0, 2] + k * r[1, 2] + m * r[2, 2],
                    )
                    if image > (h, k, m):
                        break
                    unmoved += image == (h, k, m)
                else:
                    found.append((h, k, m, len(rotations) // unmoved))
    hkl, multiplicity = np.empty((len(found), 3), np.int64), np.empty(len(found))
    for i, family in enumerate(found):
        hkl[i, 0], hkl[i, 1], hkl[i, 2], multiplicity[i] = family
    return hkl, multiplicity


@njit(cache=True, nogil=True, fastmath=True)
def _phase_sums(
    hkl: np.ndarray,
    limits: np.ndarray,
    xyz: np.ndarray,
    occupancy: np.ndarray,
    kind_of: np.ndarray,
    kinds: int,
) -> np.ndarray:
    """Σ occupancy × exp(2πi h·x) over the atoms of each kind."""
    sums = np.zeros((kinds, len(hkl)), np.complex128)
    top = max(limits[0], limits[1], limits[2])
    waves = np.empty((3, 2 * top + 1), np.complex128)
    for atom in range(len(xyz)):
        for axis in range(3):
            for n in range(-limits[axis], limits[axis] + 1):
                waves[axis, top + n] = np.exp(2j * np.pi * n * xyz[atom, axis])
        for i in range(len(hkl)):
            wave = waves[0, top + hkl[i, 0]] * waves[1, top + hkl[i, 1]] * waves[2, top + hkl[i, 2]]
            sums[kind_of[atom], i] += occupancy[atom] * wave
    return sums
