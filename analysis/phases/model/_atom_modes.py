"""How a phase's intensities change if its atoms are not quite where the CIF has them."""

import gemmi
import numpy as np

from ..._form_factors import form_factor
from ..crystal._structure import Structure
from ._kernels import ATOMS, PARAMETERS

_REFLECTIONS = 120
_MOST_ATOMS = 500


def atom_modes(structure: Structure, hkl: np.ndarray, area: np.ndarray) -> np.ndarray:
    """The likeliest changes of the first reflections' log areas, a row a standard deviation.

    This is a refinement of coordinates to first order, kept to the few combinations that matter.
    `area` is relative to the strongest reflection's.
    """
    hkl, area = hkl[:_REFLECTIONS], area[:_REFLECTIONS]
    if not 0 < len(structure.xyz) <= _MOST_ATOMS:
        return np.zeros((0, len(hkl)))
    symbols, kind, counts = np.unique(structure.elements, return_inverse=True, return_counts=True)
    # The rotations come sorted, so half of them leave out the Friedel mates.
    family = hkl @ structure.rotations[len(structure.rotations) // 2 :]
    vectors = 2 * np.pi * family @ np.linalg.inv(structure.axes)
    q = np.linalg.norm(vectors[0], axis=1)
    f = np.array([form_factor(str(symbol), q) for symbol in symbols])[kind].T
    angles = (2 * np.pi * family @ structure.xyz.T).astype(np.float32)
    waves = f * structure.occupancy * (np.cos(angles) + 1j * np.sin(angles))
    total = waves.sum(axis=2, keepdims=True)
    # Averaging over each family keeps only the moves that respect the symmetry.
    pulls = -2 * (total.conj() * waves).imag / (abs(total) ** 2 + 1e-6)
    slopes = pulls.transpose(1, 2, 0) @ vectors.transpose(1, 0, 2) / len(family)
    # X-rays place light atoms less well. Equivalent atoms move together.
    light = np.array([gemmi.Element(str(symbol)).atomic_number < 12 for symbol in symbols])
    spread = np.where(light, 0.06, 0.015) * np.sqrt(np.minimum(counts, len(structure.rotations)))
    damping = (area / (area + 0.01))[:, None]
    changes = (slopes * spread[kind, None]).reshape(len(hkl), -1) * damping
    _, sizes, moves = np.linalg.svd(changes * area[:, None] ** 0.25, full_matrices=False)
    return np.clip(moves[sizes > 0.02][: PARAMETERS - ATOMS] @ changes.T, -0.4, 0.4)
