"""A crystal structure, as bundles store it."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import gemmi
import numpy as np


@dataclass(frozen=True, eq=False)
class Structure:
    """Every atom of one unit cell."""

    name: str
    formula: str
    cell: np.ndarray
    """a, b, c in Å and α, β, γ in degrees."""
    space_group: int
    rotations: np.ndarray
    """The Laue group, acting on fractional coordinates, shape (n, 3, 3)."""
    parent_translations: np.ndarray
    """Of the lattice that there would be if all cations were alike."""
    elements: np.ndarray
    xyz: np.ndarray
    """Fractional coordinates."""
    occupancy: np.ndarray
    b: np.ndarray
    """Isotropic displacement parameters in Å²."""
    computed: bool
    """The cell comes from a calculation, so may be a few percent off."""

    @cached_property
    def axes(self) -> np.ndarray:
        """The cell's vectors in Å, as columns."""
        return np.array(gemmi.UnitCell(*self.cell).orth.mat.tolist())

    @cached_property
    def volume(self) -> float:
        """Å³."""
        return float(np.linalg.det(self.axes))

    @cached_property
    def mass(self) -> float:
        """Of one cell, in daltons."""
        return float(self.occupancy @ [gemmi.Element(str(e)).weight for e in self.elements])

    def to_record(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The inverse of `to_record`."""
        values: dict[str, Any] = {
            key: np.array(value) if isinstance(value, list) else value
            for key, value in record.items()
        }
        return cls(**values)
