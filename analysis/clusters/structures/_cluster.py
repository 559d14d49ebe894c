"""A cluster's atoms."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import gemmi
import numpy as np

from ..._errors import InputError


@cache
def element(symbol: str) -> gemmi.Element:
    """The element with this symbol, in any case."""
    found = gemmi.Element(symbol)
    if found.atomic_number == 0 or found.name.lower() != symbol.lower():
        raise InputError(f"{symbol!r} is not an element; give symbols such as W or Mo")
    return found


def metals_among(symbols: Iterable[str]) -> frozenset[str]:
    """Those of the elements that are metals."""
    return frozenset(e.name for e in map(element, set(symbols)) if e.is_metal)


@dataclass(frozen=True, eq=False)
class Cluster:
    """An isolated group of atoms."""

    name: str
    elements: tuple[str, ...]
    xyz: np.ndarray
    """Å, one row an atom."""
    common_name: str = ""
    """What chemists call its type, such as "α-Keggin" or "decahedral particle"."""

    @cached_property
    def is_particle(self) -> bool:
        """Whether it is bare metal."""
        return self.metal_atoms == len(self.elements) > 12

    @cached_property
    def diameter(self) -> float:
        """Å: of a bare particle, that of a sphere of its volume; else across its atoms' centres."""
        apart = np.linalg.norm(self.xyz - self.xyz.mean(axis=0), axis=1)
        if not self.is_particle:
            return 2 * float(apart.max())
        bonds = np.linalg.norm(self.xyz - self.xyz[apart.argmin()], axis=1)
        bond = np.sort(bonds)[1:7].mean()
        return float(bond * (3 * np.sqrt(2) / np.pi * len(self.xyz)) ** (1 / 3))

    @cached_property
    def metals(self) -> frozenset[str]:
        """Its metallic elements."""
        return metals_among(self.elements)

    @cached_property
    def metal_atoms(self) -> int:
        """How many of its atoms are metals."""
        return sum(symbol in self.metals for symbol in self.elements)

    @cached_property
    def formula(self) -> str:
        """Metals first, the commonest leading, and oxygen and hydrogen last: W12PO40."""
        counts = Counter(self.elements)

        def place(symbol: str) -> tuple[int, int, str]:
            if symbol in self.metals:
                return 0, -counts[symbol], symbol
            return {"O": 2, "H": 3}.get(symbol, 1), 0, symbol

        return "".join(
            f"{s}{counts[s] if counts[s] > 1 else ''}" for s in sorted(counts, key=place)
        )

    def to_xyz(self) -> str:
        """The text of an XYZ file."""
        atoms = (
            f"{symbol:<2} {x:11.5f} {y:11.5f} {z:11.5f}\n"
            for symbol, (x, y, z) in zip(self.elements, self.xyz, strict=True)
        )
        title = " ".join(f"{self.formula} {self.name}".split())
        return f"{len(self.elements)}\n{title}\n{''.join(atoms)}"
