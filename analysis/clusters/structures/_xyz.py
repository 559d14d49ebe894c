"""XYZ files to clusters."""

import re
from pathlib import Path

import gemmi
import numpy as np

from ..._errors import InputError
from ._cluster import Cluster, element

MAX_ATOMS = 2_000


def read_xyz(path: str | Path) -> Cluster:
    """The first structure in an XYZ file, in Å, named after the file."""
    path = Path(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(200 * MAX_ATOMS).lstrip().splitlines()
    if not lines or not lines[0].strip().isdecimal():
        raise InputError(f"{path.name} is not XYZ; its first line must be the number of atoms")
    count = int(lines[0])
    if not 2 <= count <= MAX_ATOMS:
        raise InputError(f"{path.name} has {count:,} atoms; a cluster has 2 to {MAX_ATOMS:,}")
    rows = [line.split() for line in lines[2:] if line.strip()][:count]
    if len(rows) < count:
        raise InputError(
            f"{path.name} lists {len(rows)} of its {count} atoms; they follow one line of comment"
        )
    atoms = [_atom(row, path) for row in rows]
    xyz = np.array([position for _, position in atoms])
    if not 1 <= np.ptp(xyz, axis=0).max() <= 100:
        raise InputError(f"{path.name} is not 1 to 100 Å across; give its coordinates in Å")
    return Cluster(path.stem, tuple(symbol for symbol, _ in atoms), xyz)


def _atom(row: list[str], path: Path) -> tuple[str, list[float]]:
    try:
        label, x, y, z = row[:4]
        # An atomic number, or a symbol with perhaps a site number or a charge.
        symbol = (
            gemmi.Element(int(label)).name if label.isdecimal() else re.split(r"[\d_+-]", label)[0]
        )
        return element(symbol).name, [float(x), float(y), float(z)]
    except ValueError, TypeError:
        raise InputError(
            f"{path.name} has the line {' '.join(row)[:60]!r}; give an element and x, y, z in Å"
        ) from None
