"""A crystal structure."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import gemmi
import numpy as np

from ._elements import WEIGHTS, atomic_numbers
from ._groups import standard_symbol

if TYPE_CHECKING:
    from ._bonds import Bonding

MAX_VOLUME = 50_000


@dataclass(frozen=True, eq=False)
class Sites:
    """The asymmetric unit, as its file lists it."""

    labels: np.ndarray
    elements: np.ndarray
    xyz: np.ndarray
    occupancy: np.ndarray
    b: np.ndarray
    symmetry: str
    """A Hall symbol or, for a setting that has none, every operation, joined by semicolons."""


@dataclass(frozen=True, eq=False)
class Structure:
    """Every atom of one unit cell or, where only they are known, its peaks."""

    name: str
    formula: str
    cell: np.ndarray
    """a, b, c in Å and α, β, γ in degrees."""
    space_group: int
    """Its number, or 0 for a list of peaks that does not say."""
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
    setting: str = ""
    """The Hermann-Mauguin symbol on this cell's axes, where that is known."""
    mineral: str = ""
    source: str = ""
    """The database entry, such as AMCSD 9325, or else the file."""
    temperature: float = math.nan
    """Of the measurement, in K."""
    pressure: float = math.nan
    """Of the measurement, in GPa."""
    sites: Sites | None = None
    """None where only the whole cell was kept."""
    listed: np.ndarray | None = None
    """For a phase without atoms: rows of h, k, l and the peak's relative area on a Q axis."""
    doubts: tuple[str, ...] = ()
    """Where its file contradicts itself, or what had to be assumed."""

    @property
    def symbol(self) -> str:
        """The space group's short Hermann-Mauguin symbol, such as P42/mnm."""
        return self.setting or standard_symbol(self.space_group)

    @property
    def weighable(self) -> bool:
        """False for a list of peaks, whose intensities have no absolute scale."""
        return self.listed is None

    @cached_property
    def axes(self) -> np.ndarray:
        """The cell's vectors in Å, as columns."""
        return axes_of(self.cell)

    @cached_property
    def volume(self) -> float:
        """Å³."""
        return float(self.axes.diagonal().prod())

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each atom's atomic number."""
        return atomic_numbers(self.elements)

    @cached_property
    def mass(self) -> float:
        """Of one cell, in daltons. NaN for a list of peaks."""
        return float(self.occupancy @ WEIGHTS[self.numbers]) if self.weighable else math.nan

    @cached_property
    def bonding(self) -> Bonding:
        """How the atoms hold together."""
        from ._bonds import bonding_of

        return bonding_of(self)

    @property
    def softness(self) -> float:
        """From 0 for a framework to 1 for layers, chains or molecules that no bond joins."""
        return self.bonding.softness

    @property
    def soft_direction(self) -> np.ndarray:
        """The layers' normal, the chains' axis, or else the unique or longest axis. Cartesian."""
        return self.bonding.direction

    def to_record(self) -> dict[str, Any]:
        """Plain values, for JSON. What is not known is left out."""
        record = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Sites):
                record[field.name] = {k: np.asarray(v).tolist() for k, v in vars(value).items()}
            elif isinstance(value, np.ndarray):
                record[field.name] = value.tolist()
            elif value != field.default and not (isinstance(value, float) and math.isnan(value)):
                record[field.name] = np.asarray(value).tolist()
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The inverse of `to_record`."""
        values = _with_arrays(record)
        values["xyz"] = values["xyz"].reshape(-1, 3)
        values["doubts"] = tuple(record.get("doubts", ()))
        if "sites" in values:
            values["sites"] = Sites(**_with_arrays(record["sites"]))
        return cls(**values)


def axes_of(cell: np.ndarray) -> np.ndarray:
    """A cell's vectors in Å, as the columns of an upper triangular matrix."""
    return np.array(gemmi.UnitCell(*cell).orth.mat.tolist())


def cell_of(axes: np.ndarray) -> np.ndarray:
    """The lengths and angles (degrees) of vectors that are columns."""
    metric = axes.T @ axes
    lengths = np.sqrt(metric.diagonal())
    cosines = (metric / np.outer(lengths, lengths))[[1, 0, 0], [2, 2, 1]]
    return np.concatenate([lengths, np.degrees(np.arccos(cosines))])


def check_cell(cell: np.ndarray) -> None:
    """Raise ValueError for a cell that no crystal has, or one that is too large to fit."""
    possible = ((cell > 1) & (cell < 1e4)).all() and (cell[3:] < 180).all()
    if not (possible and (volume := gemmi.UnitCell(*cell).volume) > 5):
        raise ValueError("its unit cell is missing or impossible")
    if volume > MAX_VOLUME or cell[:3].max() > 200:
        raise ValueError(f"its cell is beyond the limits of {MAX_VOLUME:,} Å³ and 200 Å")


def _with_arrays(record: dict[str, Any]) -> dict[str, Any]:
    return {k: np.array(v) if isinstance(v, list) else v for k, v in record.items()}
