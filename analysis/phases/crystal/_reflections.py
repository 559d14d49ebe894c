"""A structure's Bragg reflections and their strengths."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from ..._form_factors import anomalous_terms, gaussians
from ._elements import SYMBOLS
from ._groups import P1, group_of
from ._structure import Structure


@dataclass(frozen=True, eq=False)
class Reflections:
    """One of each family of equivalent reflections, by ascending Q."""

    hkl: np.ndarray
    q: np.ndarray
    directions: np.ndarray
    """Cartesian unit vectors."""
    area: np.ndarray
    """m |F|² / (Q² M V): the peak's area on a Q axis for unit mass, Lorentz factor included.

    For a structure that is not `weighable` the scale means nothing.
    """


class PartialSums(NamedTuple):
    """One of each family of equivalent reflections, in no order."""

    hkl: np.ndarray
    multiplicity: np.ndarray
    symbols: list[str]
    sums: np.ndarray
    """Σ occupancy × exp(2πi h·x) over each element's atoms, shape (elements, reflections)."""


def reflections_of(structure: Structure, q_max: float, wavelength: float | None) -> Reflections:
    """All reflections up to `q_max` (Å⁻¹), with anomalous terms if the wavelength (Å) is known.

    A structure that is only a list of peaks gives those.
    """
    reciprocal = 2 * np.pi * np.linalg.inv(structure.axes)
    if structure.listed is None:
        hkl, multiplicity = _families_of(structure, q_max)
    else:
        hkl, multiplicity = structure.listed[:, :3].astype(np.int64), None
    vectors = hkl @ reciprocal
    q = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if structure.listed is None:
        f2 = _intensities(structure, hkl, q, wavelength)
        area = multiplicity * f2 / (q**2 * (structure.mass * structure.volume))
    else:
        area = structure.listed[:, 3] * (q <= q_max)
    keep = np.flatnonzero(area > 1e-7 * area.max(initial=0))
    keep = keep[np.argsort(q[keep], kind="stable")]
    return Reflections(hkl[keep], q[keep], vectors[keep] / q[keep, None], area[keep])


def superlattices(structure: Structure, reflections: Reflections) -> np.ndarray:
    """Which reflections are due to the cations' order, and which to its subtlest part.

    Mixing between sites weakens the first. Stacking faults weaken and smear the second.
    """
    turns = structure.parent_translations @ reflections.hkl.T
    broken = abs(turns - turns.round()) > 0.1
    shares = broken @ reflections.area / reflections.area.sum()
    return np.array([broken.any(axis=0), broken[shares < 0.36].any(axis=0)])


def partial_sums(structure: Structure, q_max: float) -> PartialSums:
    """Each element's part of the structure factors up to `q_max` (Å⁻¹), without f or B."""
    hkl, multiplicity = _families_of(structure, q_max)
    columns = np.ascontiguousarray(hkl.T, np.float32)
    symbols = np.unique(structure.elements).tolist()
    atoms = np.column_stack([structure.xyz, structure.occupancy]).astype(np.float32)
    sums = np.zeros((len(symbols), 2, len(hkl)), np.float32)
    for symbol, (cosines, sines) in zip(symbols, sums, strict=True):
        _add_waves(columns, atoms[structure.elements == symbol], cosines, sines)
    return PartialSums(hkl, multiplicity, symbols, sums[:, 0].astype(float) + 1j * sums[:, 1])


def _families_of(structure: Structure, q_max: float) -> tuple[np.ndarray, np.ndarray]:
    reciprocal = 2 * np.pi * np.linalg.inv(structure.axes)
    limits = (q_max * structure.cell[:3] / (2 * np.pi)).astype(np.int64) + 1
    centrings = _centrings(structure.sites.symmetry if structure.sites else P1)
    return _families(limits, reciprocal, structure.rotations, centrings, float(q_max))


def _intensities(
    structure: Structure, hkl: np.ndarray, q: np.ndarray, wavelength: float | None
) -> np.ndarray:
    """|F|², averaged over each Friedel pair."""
    order = np.lexsort((structure.b, structure.numbers))
    numbers = structure.numbers[order]
    table = np.array([_scattering(number, wavelength) for number in sorted({*numbers.tolist()})])
    atoms = np.column_stack([structure.xyz, structure.occupancy, structure.b])[order]
    columns = np.ascontiguousarray(hkl.T, np.float32)
    return _summed(columns, (q / (4 * np.pi)) ** 2, atoms.astype(np.float32), numbers, table)


@lru_cache(1024)
def _scattering(number: int, wavelength: float | None) -> np.ndarray:
    """Five Gaussians' heights, their widths, the constant with f′, and f″."""
    symbol = str(SYMBOLS[number])
    heights, widths = gaussians(symbol)
    real, imaginary = anomalous_terms(symbol, wavelength)
    return np.array([*heights[:5], *widths[:5], heights[5] + real, imaginary])


@lru_cache(1024)
def _centrings(symmetry: str) -> np.ndarray:
    operations = group_of(symmetry).operations[1:]
    return operations[(operations[:, :, :3] == np.eye(3)).all(axis=(1, 2)), :, 3].copy()


@njit(cache=True, nogil=True)
def _families(
    limits: np.ndarray,
    reciprocal: np.ndarray,
    rotations: np.ndarray,
    centrings: np.ndarray,
    q_max: float,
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
                absent = False
                for t in centrings:
                    turns = h * t[0] + k * t[1] + m * t[2]
                    absent |= abs(turns - np.rint(turns)) > 0.01
                if absent:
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
def _summed(
    hkl: np.ndarray, s2: np.ndarray, atoms: np.ndarray, numbers: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """`atoms` are rows of x, y, z, occupancy and B, sorted by element and then by B."""
    count = len(s2)
    cosines, sines = np.zeros(count, np.float32), np.zeros(count, np.float32)
    of_element, total = np.zeros((2, count)), np.zeros((4, count))
    row = 0
    for atom in range(len(atoms)):
        _add_waves(hkl, atoms[atom : atom + 1], cosines, sines)
        last = atom + 1 == len(atoms) or numbers[atom + 1] != numbers[atom]
        if last or atoms[atom + 1, 4] != atoms[atom, 4]:
            for i in range(count):
                damping = np.exp(-atoms[atom, 4] * s2[i])
                of_element[0, i] += damping * cosines[i]
                of_element[1, i] += damping * sines[i]
                cosines[i] = sines[i] = 0
        if last:
            terms = table[row]
            for i in range(count):
                f = terms[10]
                for n in range(5):
                    f += terms[n] * np.exp(-terms[5 + n] * s2[i])
                for part in range(2):
                    total[part, i] += f * of_element[part, i]
                    total[2 + part, i] += terms[11] * of_element[part, i]
                    of_element[part, i] = 0
            row += 1
    return total[0] ** 2 + total[1] ** 2 + total[2] ** 2 + total[3] ** 2


@njit(cache=True, nogil=True, fastmath=True)
def _add_waves(hkl: np.ndarray, atoms: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    h, k, m = hkl[0], hkl[1], hkl[2]
    for atom in range(len(atoms)):
        x, y, z, weight = atoms[atom, 0], atoms[atom, 1], atoms[atom, 2], atoms[atom, 3]
        for i in range(len(h)):
            cosine, sine = _turn(h[i] * x + k[i] * y + m[i] * z)
            cosines[i] += weight * cosine
            sines[i] += weight * sine


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _turn(turns: np.float32) -> tuple[np.float32, np.float32]:
    """The cosine and sine of so many whole turns, by series that the compiler can vectorise."""
    f = np.float32
    half = f(np.pi) * (turns - np.floor(turns + f(0.5)))
    t = half * half
    sine = f(1 / 120) + t * (f(-1 / 5040) + t * (f(1 / 362880) + t * f(-1 / 39916800)))
    sine = half * (f(1) + t * (f(-1 / 6) + t * sine))
    cosine = f(-1 / 720) + t * (f(1 / 40320) + t * (f(-1 / 3628800) + t * f(1 / 479001600)))
    cosine = f(1) + t * (f(-1 / 2) + t * (f(1 / 24) + t * cosine))
    return f(1) - f(2) * sine * sine, f(2) * sine * cosine
