"""A structure's symmetry, found from its atoms, because many programs write everything in P1."""

import warnings
from typing import Any

import gemmi
import numpy as np

_ANIONS = ("N", "O", "F", "S", "Cl", "Se", "Br", "Te", "I")


def laue_group(
    axes: np.ndarray, elements: np.ndarray, xyz: np.ndarray, occupancy: np.ndarray
) -> tuple[int, np.ndarray]:
    """The space group's number, and the Laue group's rotations."""
    electrons = occupancy * [gemmi.Element(str(e)).atomic_number for e in elements]
    sites, site_of = np.unique(xyz.round(4) % 1, axis=0, return_inverse=True)
    found = _search(axes, sites, np.bincount(site_of, electrons * 10).round(), 0.01)
    if found is None:
        return 1, np.array([np.eye(3), -np.eye(3)], dtype=int)
    return found.number, np.unique([*found.rotations, *-found.rotations], axis=0).astype(int)


def parent_translations(axes: np.ndarray, elements: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """The lattice translations that there would be if all cations were alike, shape (n, 3).

    Li2MnO3, for one, is rock salt with ordered cations. Such order is seldom perfect.
    """
    anion = np.isin(elements, _ANIONS)
    found = None
    if len(set(elements[~anion])) > 1 and len(elements) <= 500:
        found = _search(axes, xyz, anion, 0.45)
    if found is None:
        return np.zeros((1, 3))
    return found.translations[(found.rotations == np.eye(3)).all(axis=(1, 2))].round(4)


def _search(axes: np.ndarray, xyz: np.ndarray, kinds: np.ndarray, tolerance: float) -> Any:
    import spglib

    cell = (axes.T.tolist(), xyz.tolist(), kinds.astype(int).tolist())
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        try:
            return spglib.get_symmetry_dataset(cell, tolerance)
        except spglib.SpglibError:  # from version 3, in place of None
            return None
