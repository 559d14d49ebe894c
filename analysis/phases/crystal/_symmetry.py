"""A structure's symmetry, found from its atoms, because many programs write everything in P1."""

import os
import warnings
from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

import gemmi
import numpy as np

from ._cell import fill_cell, parent_translations, tidy_sites
from ._elements import atomic_numbers
from ._groups import Group, group_of, laue_of, short_symbol
from ._structure import Sites, Structure, axes_of, cell_of

_MEASURED = 0.01  # Å by which atoms may miss their symmetry
_COMPUTED = 0.1  # as the Materials Project allows a relaxed structure


def structure_from(sites: Sites, cell: np.ndarray, **details: Any) -> Structure:
    """Fill the cell. `details` are the other fields of `Structure`; the symmetry's are optional."""
    axes = axes_of(cell)
    group = group_of(sites.symmetry)
    atoms = fill_cell(sites, axes)
    if "parent_translations" not in details:
        numbers = atomic_numbers(sites.elements)[atoms.site]
        details["parent_translations"] = parent_translations(axes, numbers, atoms.xyz)
    details.setdefault("rotations", group.laue)
    details.setdefault("space_group", group.tabled.number if group.tabled else 1)
    details.setdefault("setting", short_symbol(group.tabled) if group.tabled else "")
    return Structure(
        cell=cell,
        elements=sites.elements[atoms.site],
        xyz=atoms.xyz,
        occupancy=sites.occupancy[atoms.site],
        b=sites.b[atoms.site],
        sites=sites,
        **details,
    )


def whole_cell(structure: Structure) -> Sites:
    """Every atom as a site of its own, in P1."""
    atoms = (structure.elements, structure.xyz, structure.occupancy, structure.b)
    return Sites(_numbered(structure.elements), *atoms, group_of("x,y,z").text)


def symmetrised(structure: Structure) -> Structure:
    """With the symmetry that its atoms have, and an asymmetric unit, on its own axes."""
    sites = structure.sites or whole_cell(structure)
    stated = group_of(sites.symmetry)
    if (stated.tabled and stated.tabled.number > 1) or not structure.weighable:
        return structure
    axes = structure.axes
    site_of, positions, kinds = _positions(sites, axes)
    found = _search(axes, positions, kinds, _MEASURED)
    if found is None or len(found.rotations) < len(stated.operations):
        return structure
    group = _as_group(found.rotations, found.translations, axes)
    if group is None or len(stated.operations) > 1:
        rotations = laue_of(found.rotations)
        return replace(structure, space_group=found.number, rotations=rotations, setting="")
    first = found.equivalent_atoms == np.arange(len(positions))
    chosen = np.concatenate([site_of[position] for position in np.flatnonzero(first)])
    reduced = _chosen(sites, chosen, sites.xyz[chosen], group, relabel=structure.sites is None)
    reduced = tidy_sites(reduced, axes)
    atoms = fill_cell(reduced, axes)
    return replace(
        structure,
        space_group=found.number,
        rotations=group.laue,
        setting=short_symbol(group.tabled) if group.tabled else "",
        sites=reduced,
        elements=reduced.elements[atoms.site],
        xyz=atoms.xyz,
        occupancy=reduced.occupancy[atoms.site],
        b=reduced.b[atoms.site],
    )


def conventional(sites: Sites, cell: np.ndarray) -> tuple[Sites, np.ndarray]:
    """A relaxed structure in P1 to its asymmetric unit in the conventional cell."""
    axes = axes_of(cell)
    site_of, positions, kinds = _positions(sites, axes)
    found = _search(axes, positions, kinds, _COMPUTED)
    if found is None:
        return sites, cell
    # Each atom of the conventional cell stands for one of the primitive cell, and so of the file.
    in_file = np.unique(found.mapping_to_primitive, return_index=True)[1]
    orbit = found.crystallographic_orbits[in_file[found.std_mapping_to_primitive]]
    leaders, first = np.unique(orbit, return_index=True)
    rows = [site_of[leader] for leader in leaders]
    xyz = np.repeat(found.std_positions[first], [len(row) for row in rows], axis=0)
    group = _of_hall_number(found.hall_number)
    reduced = _chosen(sites, np.concatenate(rows), xyz.round(7), group, relabel=True)
    return reduced, cell_of(found.std_lattice.T).round(5)


def found_number(sites: Sites, axes: np.ndarray) -> int:
    """The number of the space group that the filled cell's atoms have."""
    found = _search(axes, *_positions(sites, axes)[1:], _COMPUTED)
    return 1 if found is None else found.number


def lattice_rotations(cell: np.ndarray) -> np.ndarray:
    """The Laue group that a cell's shape alone would allow."""
    found = _search(axes_of(cell), np.zeros((1, 3)), [0], 1e-3)
    return laue_of(np.eye(3)[None] if found is None else found.rotations)


def _positions(sites: Sites, axes: np.ndarray) -> tuple[list[list[int]], np.ndarray, list[int]]:
    """The sites at each distinct position, the positions, and a number for what is there."""
    atoms = fill_cell(sites, axes)
    sharing: dict[tuple[float, ...], list[int]] = {}
    places = {}
    for atom, key in enumerate(map(tuple, (atoms.xyz.round(4) % 1).tolist())):
        sharing.setdefault(key, []).append(int(atoms.site[atom]))
        places.setdefault(key, atom)
    contents = list(zip(sites.elements.tolist(), sites.occupancy.round(2).tolist(), strict=True))
    numbering: dict[tuple[Any, ...], int] = {}
    kinds = [
        numbering.setdefault(tuple(sorted(contents[row] for row in rows)), len(numbering))
        for rows in sharing.values()
    ]
    return list(sharing.values()), atoms.xyz[list(places.values())], kinds


def _chosen(sites: Sites, rows: np.ndarray, xyz: np.ndarray, group: Group, relabel: bool) -> Sites:
    elements = sites.elements[rows]
    labels = _numbered(elements) if relabel else sites.labels[rows]
    return Sites(labels, elements, xyz, sites.occupancy[rows], sites.b[rows], group.text)


def _numbered(elements: np.ndarray) -> np.ndarray:
    seen = Counter[str]()
    labels = []
    for element in elements.tolist():
        seen[element] += 1
        labels.append(f"{element}{seen[element]}")
    return np.array(labels)


def _as_group(rotations: np.ndarray, translations: np.ndarray, axes: np.ndarray) -> Group | None:
    """None if the origin lies where a CIF's fractions cannot say the translations."""
    steps = np.rint(translations * gemmi.Op.DEN).astype(int)
    missed = np.linalg.norm((steps / gemmi.Op.DEN - translations) @ axes.T, axis=1)
    if missed.max() > 2 * _MEASURED or len(steps) > 192:
        return None
    triplets = []
    for rotation, step in zip(rotations, steps, strict=True):
        operation = gemmi.Op()
        operation.rot = (rotation * gemmi.Op.DEN).tolist()
        operation.tran = step.tolist()
        triplets.append(operation.triplet())
    try:
        return group_of(";".join(triplets))
    except ValueError:
        return None


@cache
def _of_hall_number(number: int) -> Group:
    import spglib

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        found: Any = spglib.get_symmetry_from_database(number)
    group = _as_group(found["rotations"], found["translations"], np.eye(3))
    assert group is not None
    return group


def _search(axes: np.ndarray, xyz: np.ndarray, kinds: list[int], tolerance: float) -> Any:
    os.environ.setdefault("SPGLIB_WARNING", "OFF")  # Its C code prints, and names no file.
    import spglib

    cell: Any = (axes.T, xyz, kinds)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        try:
            return spglib.get_symmetry_dataset(cell, tolerance)
        except spglib.SpglibError:  # from version 3, in place of None
            return None
