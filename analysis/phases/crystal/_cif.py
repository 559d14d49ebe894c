"""CIF files to structures."""

import re
from collections.abc import Mapping
from pathlib import Path

import gemmi
import numpy as np

from ..._errors import InputError
from ._cif_sites import sites_of
from ._cif_symmetry import read_with_symmetry
from ._cif_text import blocks_of, number_of, text_of
from ._formula import parse_formula, plain_formula
from ._groups import P1
from ._provenance import provenance_of
from ._structure import Structure, axes_of
from ._symmetry import conventional, structure_from, symmetrised

MAX_BYTES = 20_000_000
MAX_BLOCKS = 500
MAX_VOLUME = 50_000
CELL_TAGS = (
    *(f"_cell_length_{name}" for name in "abc"),
    *(f"_cell_angle_{name}" for name in ("alpha", "beta", "gamma")),
)


def read_cif(path: Path) -> list[Structure]:
    """A CIF's structures, named after the file and, if there are several, their blocks."""
    try:
        with path.open("rb") as file:
            return parse_cif(file.read(MAX_BYTES + 1), path.name)
    except OSError as error:
        raise unusable(path.name, error) from None


def parse_cif(data: bytes, filename: str) -> list[Structure]:
    """The same from a file's contents. Errors start with `filename`."""
    stem = Path(filename.removesuffix(".gz")).stem
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        blocks = [block for block in blocks_of(data) if block.find_values("_atom_site_fract_x")]
        if not blocks:
            raise ValueError("it lists no atoms with fractional coordinates")
        if len(blocks) > MAX_BLOCKS:
            raise ValueError(f"it holds more than {MAX_BLOCKS} structures")
        names = [f"{stem}_{block.name}" for block in blocks] if blocks[1:] else [stem]
        return list(map(_structure, names, blocks))
    except (ValueError, RuntimeError) as error:
        raise unusable(filename, error) from None


def unusable(filename: str, error: Exception) -> InputError:
    """The sentence that names a file and what is wrong with it."""
    reason = re.sub(r"^(string|data):(\d+)\S*", r"line \2:", str(error)).rstrip(".")
    return InputError(f"{filename} cannot be used ({reason}); mend or remove it.")


def check_cell(cell: np.ndarray) -> None:
    """Raise ValueError for a cell that no crystal has, or one that is too large to fit."""
    possible = ((cell > 1) & (cell < 1e4)).all() and (cell[3:] < 180).all()
    if not (possible and (volume := gemmi.UnitCell(*cell).volume) > 5):
        raise ValueError("its unit cell is missing or impossible")
    if volume > MAX_VOLUME or cell[:3].max() > 200:
        raise ValueError(f"its cell is beyond the limits of {MAX_VOLUME:,} Å³ and 200 Å")


def _structure(name: str, block: gemmi.cif.Block) -> Structure:
    cell = np.array([number_of(block, tag) for tag in CELL_TAGS])
    for angle, tag in enumerate(CELL_TAGS[3:], 3):
        if not block.find_values(tag):
            cell[angle] = 90  # the dictionary's default
    check_cell(cell)
    axes = axes_of(cell)
    stated = parse_formula(text_of(block, "_chemical_formula_sum"))
    reading = read_with_symmetry(block, sites_of(block, axes, stated), axes, stated)
    details = provenance_of(name, block, cell)
    details |= {"name": name, "doubts": reading.doubts}
    details["formula"] = plain_formula(_with_unlocated_hydrogen(reading.amounts, stated))
    if details["computed"] and reading.sites.symmetry == P1:
        return structure_from(*conventional(reading.sites, cell), **details)
    return symmetrised(structure_from(reading.sites, cell, **details))


def _with_unlocated_hydrogen(
    amounts: Mapping[str, float], stated: Mapping[str, float]
) -> Mapping[str, float]:
    return stated if "H" not in amounts and {*stated} == {*amounts, "H"} else amounts
