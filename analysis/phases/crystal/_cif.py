"""CIF files to structures."""

import re
from collections.abc import Mapping
from pathlib import Path

import gemmi
import numpy as np

from ..._errors import InputError
from ._cif_sites import sites_of
from ._cif_symmetry import read_with_symmetry
from ._cif_text import blocks_of, number_of, numbers_of, text_of
from ._formula import parse_formula, plain_formula
from ._groups import P1
from ._listed import listed_structure
from ._provenance import provenance_of
from ._structure import Structure, axes_of, check_cell
from ._symmetry import conventional, structure_from, symmetrised

MAX_BLOCKS = 500
CELL_TAGS = (
    *(f"_cell_length_{name}" for name in "abc"),
    *(f"_cell_angle_{name}" for name in ("alpha", "beta", "gamma")),
)


def parse_cif(data: bytes, filename: str) -> list[Structure]:
    """A CIF's structures, named after the file and, if there are several, their blocks."""
    stem = Path(filename.removesuffix(".gz")).stem
    try:
        every = blocks_of(data)
        blocks = [block for block in every if block.find_values("_atom_site_fract_x")]
        blocks = blocks or [block for block in every if block.find_values("_refln_index_h")]
        if not blocks:
            raise ValueError("it lists no atoms with fractional coordinates")
        if len(blocks) > MAX_BLOCKS:
            raise ValueError(f"it holds more than {MAX_BLOCKS} structures")
        names = [f"{stem}_{block.name}" for block in blocks] if blocks[1:] else [stem]
        return list(map(_structure, names, blocks, strict=True))
    except (ValueError, RuntimeError) as error:
        raise unusable(filename, error) from None


def unusable(filename: str, error: Exception) -> InputError:
    """The sentence that names a file and what is wrong with it."""
    reason = re.sub(r"^(string|data):(\d+)\S*", r"line \2:", str(error)).rstrip(".")
    return InputError(f"{filename} cannot be used ({reason}); mend or remove it.")


def _structure(name: str, block: gemmi.cif.Block) -> Structure:
    cell = np.array([number_of(block, tag) for tag in CELL_TAGS])
    for angle, tag in enumerate(CELL_TAGS[3:], 3):
        if not block.find_values(tag):
            cell[angle] = 90  # the dictionary's default
    check_cell(cell)
    if not block.find_values("_atom_site_fract_x"):
        return _peaks_only(name, block, cell)
    axes = axes_of(cell)
    stated = parse_formula(text_of(block, "_chemical_formula_sum"))
    reading = read_with_symmetry(block, sites_of(block, axes, stated), axes, stated)
    details = provenance_of(name, block, cell)
    details |= {"name": name, "doubts": reading.doubts}
    details["formula"] = plain_formula(_with_unlocated_hydrogen(reading.amounts, stated))
    if details["computed"] and reading.sites.symmetry == P1:
        return structure_from(*conventional(reading.sites, cell), **details)
    return symmetrised(structure_from(reading.sites, cell, **details))


def _peaks_only(name: str, block: gemmi.cif.Block, cell: np.ndarray) -> Structure:
    """A powder CIF with indexed reflections and no atoms, as cards are exported."""
    count = len(block.find_values("_refln_index_h"))
    tags = ("_refln_intensity_meas", "_refln_intensity_calc", "_pd_peak_intensity")
    tag = next(filter(block.find_values, tags), "")
    if not tag:
        raise ValueError("it lists no atoms with fractional coordinates")
    columns = (*(f"_refln_index_{index}" for index in "hkl"), tag)
    rows = np.array([numbers_of(block, column, count) for column in columns]).T
    symbol = text_of(block, "_space_group_name_H-M_alt", "_symmetry_space_group_name_H-M")
    formula = text_of(block, "_chemical_formula_sum")
    return listed_structure(name, formula, cell, rows, symbol=symbol, source=name)


def _with_unlocated_hydrogen(
    amounts: Mapping[str, float], stated: Mapping[str, float]
) -> Mapping[str, float]:
    return stated if "H" not in amounts and {*stated} == {*amounts, "H"} else amounts
