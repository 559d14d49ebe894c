"""Series of bare metal particles, as ASE builds them."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np

from ._cluster import Cluster, element

_ATOMS = range(13, 1001)
_BCC_TO_CLOSE_PACKED = 1.03  # Goldschmidt's ratio of the radii for 12 and for 8 neighbours


@cache
def particles_of(metal: str) -> tuple[Cluster, ...]:
    """Its fcc, decahedral and icosahedral particles of 13 to 1,000 atoms."""
    bond = _bond_length(metal)
    return tuple(
        Cluster(f"{metal}{len(xyz)} {shape}", (metal,) * len(xyz), bond * xyz, f"{motif} particle")
        for motif, shape, xyz in _shapes()
    )


@cache
def _shapes() -> list[tuple[str, str, np.ndarray]]:
    return [shape for shape in _build() if len(shape[2]) in _ATOMS]


def _build() -> Iterator[tuple[str, str, np.ndarray]]:
    """Each shape's motif, name, and positions for a bond of length 1."""
    from ase.cluster import Decahedron, Icosahedron, Octahedron

    edge = np.sqrt(2)
    for length in range(3, 14):
        for cutoff in range((length + 1) // 2):
            if 3 * length**3 - 5 * cutoff**3 < 5500:
                atoms = Octahedron("Au", length, cutoff, latticeconstant=edge)
                yield "fcc", f"octahedron({length},{cutoff})", atoms.positions
    for p, q, r in product(range(1, 8), range(1, 6), range(3)):
        # The others are needles or stars, which do not form.
        if 2 <= p + 2 * r <= 8 and q <= p + r and r <= p:
            atoms = Decahedron("Au", p, q, r, latticeconstant=edge)
            yield "decahedral", f"decahedron({p},{q},{r})", atoms.positions
    for shells in range(2, 8):
        # ASE keeps the radial bonds at full length; those in the shells are 5% longer.
        atoms = Icosahedron("Au", shells, latticeconstant=0.97 * edge)
        yield "icosahedral", f"icosahedron({shells})", atoms.positions


def _bond_length(metal: str) -> float:
    """Å, between close-packed atoms."""
    from ase.data import reference_states

    atom = element(metal)
    state = reference_states[atom.atomic_number] or {}
    per_edge = {"fcc": 0.5**0.5, "hcp": 1.0, "bcc": _BCC_TO_CLOSE_PACKED * 0.75**0.5}
    if state.get("symmetry") in per_edge:
        return state["a"] * per_edge[state["symmetry"]]
    return 2.05 * atom.covalent_r
