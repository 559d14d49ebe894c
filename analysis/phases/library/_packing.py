"""A structure in few bytes: its asymmetric unit, in MessagePack."""

from typing import Any

import msgpack
import numpy as np

from ..crystal._elements import SYMBOLS, atomic_numbers
from ..crystal._groups import group_of
from ..crystal._structure import Sites, Structure

_PLAIN = ("space_group", "computed", "setting", "source", "temperature", "pressure")


def pack(structure: Structure) -> bytes:
    """All but the name, formula and mineral, which are the phase's."""
    from ..crystal._symmetry import whole_cell

    sites = structure.sites or whole_cell(structure)
    usual = np.array_equal(structure.rotations, group_of(sites.symmetry).laue)
    values = np.column_stack([sites.xyz, sites.occupancy, sites.b])
    return msgpack.packb(  # type: ignore
        [
            [np.asarray(getattr(structure, name)).item() for name in _PLAIN],
            structure.cell.astype("<f8").tobytes(),
            sites.symmetry,
            "\t".join(sites.labels.tolist()),
            atomic_numbers(sites.elements).astype("u1").tobytes(),
            values.T.astype("<f4").tobytes(),
            (structure.parent_translations * 1e4).round().astype("<i2").tobytes(),
            b"" if usual else structure.rotations.astype("i1").tobytes(),
            b"" if structure.listed is None else structure.listed.astype("<f4").tobytes(),
        ]
    )


def unpack(data: bytes | memoryview, name: str, formula: str, mineral: str) -> Structure:
    """The inverse of `pack`."""
    from ..crystal._symmetry import structure_from

    plain, cell, symmetry, labels, numbers, values, parent, rotations, listed = msgpack.unpackb(
        data
    )
    columns = np.frombuffer(values, "<f4").reshape(5, -1).astype(float)
    sites = Sites(
        labels=np.array(labels.split("\t") if numbers else [], str),
        elements=SYMBOLS[np.frombuffer(numbers, "u1")],
        xyz=columns[:3].T.copy(),
        occupancy=columns[3].round(6),
        b=columns[4].round(4),
        symmetry=symmetry,
    )
    details: dict[str, Any] = dict(zip(_PLAIN, plain, strict=True))
    details["parent_translations"] = np.frombuffer(parent, "<i2").reshape(-1, 3) / 1e4
    if rotations:
        details["rotations"] = np.frombuffer(rotations, "i1").reshape(-1, 3, 3).astype(np.int64)
    if listed:
        details["listed"] = np.frombuffer(listed, "<f4").reshape(-1, 4).astype(float)
    cell = np.frombuffer(cell, "<f8").copy()
    return structure_from(sites, cell, name=name, formula=formula, mineral=mineral, **details)
