"""Cut the isolated clusters out of a crystal."""

import itertools
from pathlib import Path

import gemmi
import numpy as np
from scipy.spatial import KDTree

from ...phases import Structure, read_cif
from ._cluster import Cluster, element

# These bind loosely and join clusters into networks, which fall apart in solution.
COUNTER_IONS = ("Li", "Na", "K", "Rb", "Cs", "Mg", "Ca", "Sr", "Ba")

_LEAST_OCCUPANCY = 0.5
_OVERLAP = 0.9  # Å: heavier atoms than hydrogen that are nearer are alternatives


def cut_clusters(path: str | Path, bond_scale: float = 1.1) -> list[Cluster]:
    """The groups of bonded atoms in a CIF's crystal that are bonded to nothing else.

    Atoms are bonded within `bond_scale` times the sum of their covalent radii. Anker et al. search
    2×2×2 cells; here bonds are followed through the cell walls, so no cluster is ever cut short.
    """
    return [cluster for crystal in read_cif(Path(path)) for cluster in _cut(crystal, bond_scale)]


def _cut(crystal: Structure, bond_scale: float) -> list[Cluster]:
    axes = np.array(gemmi.UnitCell(*crystal.cell).orth.mat.tolist()).T
    order = np.argsort(-crystal.occupancy, kind="stable")
    symbols = np.asarray(crystal.elements)[order]
    # Hydrogen is seldom all located, hardly scatters, and would bridge by hydrogen bonds.
    kept = (crystal.occupancy[order] >= _LEAST_OCCUPANCY) & ~np.isin(symbols, [*COUNTER_IONS, "H"])
    symbols, xyz = symbols[kept].tolist(), crystal.xyz[order][kept] @ axes
    if not symbols:
        return []
    radii = bond_scale * np.array([element(symbol).covalent_r for symbol in symbols])
    metal = [element(symbol).is_metal for symbol in symbols]
    bonds: list[list[tuple[int, np.ndarray]]] = [[] for _ in symbols]
    absent = set()
    for i, j, step in _neighbours(xyz, axes, 2 * radii.max()):
        length = np.linalg.norm(step)
        if length < _OVERLAP and i < j and i not in absent:
            absent.add(j)
        elif length < radii[i] + radii[j] and not (metal[i] and metal[j] and length > 3):
            bonds[i].append((j, step))

    clusters, seen = [], set(absent)
    for first in range(len(symbols)):
        if first not in seen:
            places, finite = _follow(first, bonds, absent)
            seen.update(places)
            if finite and len(places) > 1:
                positions = np.array(list(places.values()))
                name = f"{crystal.name}_{len(clusters)}"
                elements = tuple(symbols[n] for n in places)
                clusters.append(Cluster(name, elements, positions - positions.mean(axis=0)))
    return clusters


def _neighbours(
    xyz: np.ndarray, axes: np.ndarray, reach: float
) -> list[tuple[int, int, np.ndarray]]:
    """Each atom, each atom that has an image within `reach` Å of it, and the step between them."""
    cells = np.ceil(reach * np.linalg.norm(np.linalg.inv(axes), axis=0)).astype(int)
    shifts = np.array(list(itertools.product(*(range(-n, n + 1) for n in cells)))) @ axes
    images = (shifts[:, None] + xyz).reshape(-1, 3)
    near = KDTree(images).query_ball_point(xyz, reach)
    return [(i, n % len(xyz), images[n] - xyz[i]) for i, found in enumerate(near) for n in found]


def _follow(
    first: int, bonds: list[list[tuple[int, np.ndarray]]], absent: set[int]
) -> tuple[dict[int, np.ndarray], bool]:
    """Where all atoms bonded to the first lie, and whether none of them meets its own image."""
    places, pending, finite = {first: np.zeros(3)}, [first], True
    while pending:
        atom = pending.pop()
        for other, step in bonds[atom]:
            if other in places:
                finite &= bool(np.abs(places[atom] + step - places[other]).max() < 0.1)
            elif other not in absent:
                places[other] = places[atom] + step
                pending.append(other)
    return places, finite
