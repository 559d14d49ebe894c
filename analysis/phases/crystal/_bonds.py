"""Whether a crystal is a framework, or layers, chains or molecules that no bond joins.

Contacts are added from the shortest, relative to the atoms' covalent radii, until they reach
through the crystal in three dimensions (after Larsen et al., Phys. Rev. Materials 3, 034003).
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from ._elements import RADII
from ._formula import parse_formula
from ._structure import Structure

# Lengths over the sum of two covalent radii:
_BOND = 1.15  # the longest of bonds, ionic ones included
_CONTACT = 1.55  # the shortest of van der Waals contacts

_GASES = {"H", "He", "Ne", "Ar", "Kr", "Xe", "Rn", "N", "O", "F", "Cl", "Br"}
_NON_METALS = _GASES | {"B", "C", "Si", "P", "S", "Ge", "As", "Se"}


@dataclass(frozen=True, eq=False)
class Bonding:
    """How a structure's atoms hold together. Hydrogen is left out."""

    softness: float
    direction: np.ndarray
    molecule: float
    """The atoms in the largest bonded group; infinite if one reaches through the crystal."""


def bonding_of(structure: Structure) -> Bonding:
    """See `Structure.softness` and `Structure.soft_direction`."""
    heavy = structure.numbers > 1
    if not heavy.any():
        return Bonding(0.0, _unique_axis(structure), 0.0 if structure.weighable else np.inf)
    axes = structure.axes
    reciprocal = np.linalg.inv(axes)
    radii = RADII[structure.numbers[heavy]]
    spacings = 1 / np.linalg.norm(reciprocal, axis=1)
    pairs, lengths = _contacts(structure.xyz[heavy], radii, axes, spacings)
    order = np.argsort(lengths)
    closing, rank, spans, molecule = _percolate(pairs[order], lengths[order], len(radii))
    softness = float(np.clip((closing - _BOND) / (_CONTACT - _BOND), 0, 1))
    if softness and rank == 2:
        direction = np.cross(spans[0], spans[1]) @ reciprocal
    elif softness and rank == 1:
        direction = axes @ spans[0]
    else:
        direction = _unique_axis(structure)
    return Bonding(softness, direction / np.linalg.norm(direction), molecule)


def is_volatile(structure: Structure) -> bool:
    """Whether its chemistry makes it a gas or a liquid in a room: small, unbonded molecules."""
    counts = parse_formula(structure.formula)
    elements = set(counts)
    if len(elements) == 1:
        return elements <= _GASES | {"Hg"}
    if elements <= _GASES - {"N"} or elements in ({"N", "O"}, {"N", "F"}):
        return True
    if elements == {"C", "O"}:
        return counts["C"] < 2 * counts["O"]
    hydrogen = counts.get("H", 0)
    halogen = sum(counts.get(symbol, 0) for symbol in ("F", "Cl", "Br"))
    heavy = sum(counts.values()) - hydrogen
    molecule = structure.bonding.molecule
    if not elements <= _NON_METALS:  # such as TiCl4 and WF6
        return len(elements) == 2 and halogen >= 0.8 * heavy and molecule <= 7
    if "N" in elements and elements != {"N", "H"}:
        # Ammonium salts and amides are solid, and their hydrogen is often not located.
        return 0 < hydrogen <= counts["N"] and molecule <= 4
    if hydrogen and counts.get("O", 0) >= 3 and "S" not in elements:
        return False  # acids that hydrogen bonds keep solid
    if not (hydrogen or halogen):
        return elements <= {"C", "S", "O"} and molecule <= 4
    return molecule <= 7


def _unique_axis(structure: Structure) -> np.ndarray:
    """Of the rotation of highest order, if only one axis has it, or else the longest axis."""
    axes, rotations = structure.axes, structure.rotations
    direction = axes[:, np.argmax(structure.cell[:3])]
    if len(rotations) > 2:
        traces = np.trace(rotations, axis1=1, axis2=2)
        turns = (np.linalg.det(rotations) > 0) & (traces < 3)
        highest = rotations[turns & (traces == traces[turns].max())]
        if len(highest) <= 2:
            direction = axes @ np.linalg.svd(highest[0] - np.eye(3))[2][2]
    return direction / np.linalg.norm(direction)


@njit(cache=True, nogil=True)
def _contacts(
    xyz: np.ndarray, radii: np.ndarray, axes: np.ndarray, spacings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of two atoms and the second one's cell, and the relative lengths."""
    found = []
    for i in range(len(xyz)):
        for j in range(i + 1):
            touching = radii[i] + radii[j]
            reach = _CONTACT * touching
            u, v, w = xyz[j, 0] - xyz[i, 0], xyz[j, 1] - xyz[i, 1], xyz[j, 2] - xyz[i, 2]
            du, dv, dw = reach / spacings[0], reach / spacings[1], reach / spacings[2]
            for a in range(int(np.ceil(-du - u)), int(np.floor(du - u)) + 1):
                for b in range(int(np.ceil(-dv - v)), int(np.floor(dv - v)) + 1):
                    for c in range(int(np.ceil(-dw - w)), int(np.floor(dw - w)) + 1):
                        x = axes[0, 0] * (u + a) + axes[0, 1] * (v + b) + axes[0, 2] * (w + c)
                        y = axes[1, 1] * (v + b) + axes[1, 2] * (w + c)
                        z = axes[2, 2] * (w + c)
                        length = np.sqrt(x * x + y * y + z * z)
                        if length < reach:
                            found.append((i, j, a, b, c, length / touching))
    pairs, lengths = np.empty((len(found), 5), np.int64), np.empty(len(found))
    for n, contact in enumerate(found):
        pairs[n, 0], pairs[n, 1], pairs[n, 2], pairs[n, 3], pairs[n, 4], lengths[n] = contact
    return pairs, lengths


@njit(cache=True, nogil=True)
def _percolate(
    pairs: np.ndarray, lengths: np.ndarray, atoms: int
) -> tuple[float, int, np.ndarray, float]:
    """The length that closes a framework; the rank and spans before it; the largest molecule."""
    group, size = np.arange(atoms), np.ones(atoms, np.int64)
    shift = np.zeros((atoms, 3), np.int64)
    rank, spans = np.zeros(atoms, np.int64), np.zeros((atoms, 3, 3))
    widest, before, molecule = 0, np.zeros((3, 3)), 1.0
    step, rank_before = np.empty(3, np.int64), 0
    for n in range(len(pairs)):
        # Contacts of nearly one length come as one, lest a framework seem layered on its way.
        if n and lengths[n] - lengths[n - 1] > 0.01:
            rank_before, before = rank[widest], spans[widest].copy()
        i, j = pairs[n, 0], pairs[n, 1]
        kept, joined = int(group[i]), int(group[j])
        for axis in range(3):
            step[axis] = shift[i, axis] + pairs[n, 2 + axis] - shift[j, axis]
        if kept == joined:
            _span(spans[kept], rank, kept, float(step[0]), float(step[1]), float(step[2]))
        else:
            for atom in range(atoms):
                if group[atom] == joined:
                    group[atom] = kept
                    for axis in range(3):
                        shift[atom, axis] += step[axis]
            size[kept] += size[joined]
            for old in spans[joined, : rank[joined]]:
                _span(spans[kept], rank, kept, old[0], old[1], old[2])
        if rank[kept] >= rank[widest]:
            widest = kept
        if lengths[n] < _BOND:
            molecule = np.inf if rank[kept] else max(molecule, float(size[kept]))
        if rank[kept] == 3:
            return lengths[n], rank_before, before, molecule
    return _CONTACT, rank[widest], spans[widest], molecule


@njit(cache=True, nogil=True)
def _span(spans: np.ndarray, rank: np.ndarray, group: int, x: float, y: float, z: float) -> None:
    """Add a lattice vector to a group's spans, unless they hold it."""
    a, b = spans[0], spans[1]
    u, v, w = a[1] * z - a[2] * y, a[2] * x - a[0] * z, a[0] * y - a[1] * x
    known = rank[group]
    if known == 0:
        new = x != 0 or y != 0 or z != 0
    elif known == 1:
        new = u != 0 or v != 0 or w != 0
    else:
        new = known == 2 and u * b[0] + v * b[1] + w * b[2] != 0
    if new:
        spans[known, 0], spans[known, 1], spans[known, 2] = x, y, z
        rank[group] += 1
