"""The scattering of a nanocrystal, for simulators. It shares no model with the fit."""

import numpy as np

from .._errors import InputError
from ..clusters import Cluster, debye_intensity
from ..phases import Structure, load_library

MOST_DIAMETER = 50.0
_CENTRE = np.array([0.13, 0.29, 0.37])  # in the cell, at no special position


def simulate_sphere(
    q: np.ndarray, name: str, diameter: float, *, model: str = "inorganic", u_iso: float = 0.004
) -> np.ndarray:
    """Coherent X-ray I(Q), in electrons² a metal atom, by the Debye sum over a sphere's atoms.

    Parameters
    ----------
    q
        Å⁻¹.
    name, model
        A phase, and the library that has it.
    diameter
        Å, up to 50.
    u_iso
        Å², every atom's mean square displacement.
    """
    library = load_library(model)
    sphere = cut_sphere(library.classes[library.index(name)][0], diameter)
    return debye_intensity(sphere, np.asarray(q, float), u_iso) / max(sphere.metal_atoms, 1)


def cut_sphere(structure: Structure, diameter: float) -> Cluster:
    """The atoms within a sphere of this diameter in Å. Partial sites are filled at random."""
    if not 5 <= diameter <= MOST_DIAMETER:
        raise InputError(f"{diameter:g} Å cannot be simulated; give 5 to {MOST_DIAMETER:g} Å")
    reach = np.ceil(diameter / 2 * np.linalg.norm(np.linalg.inv(structure.axes), axis=1)) + 1
    cells = np.stack(np.meshgrid(*(np.arange(-n, n + 1) for n in reach)), -1).reshape(-1, 1, 3)
    xyz = (cells + structure.xyz - _CENTRE) @ structure.axes.T
    kept = np.linalg.norm(xyz, axis=2) <= diameter / 2
    kept &= np.random.default_rng(0).random(kept.shape) < structure.occupancy
    elements = np.broadcast_to(structure.elements, kept.shape)[kept]
    return Cluster(structure.name, tuple(elements.tolist()), xyz[kept])
