"""CIF files to structures."""

import re
from collections import Counter
from pathlib import Path

import gemmi
import numpy as np

from ..._errors import InputError
from ._formula import plain_formula
from ._structure import Structure
from ._symmetry import laue_group, parent_translations

MAX_BYTES = 20_000_000
MAX_BLOCKS = 500
MAX_ATOMS = 5_000
MAX_VOLUME = 50_000
_SAME_SITE = 0.06  # Å: coordinates are often rounded to three places
_TOO_CLOSE = 0.6  # Å: nearer than any bond, so images of a split site


def read_cif(path: Path) -> list[Structure]:
    """A CIF's structures, named after the file and, if there are several, their blocks."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        # CIF is ASCII. Anything else is in names and titles, which are not used.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        document = gemmi.cif.read_string(text, check_level=0)
        blocks = [block for block in document if block.find_values("_atom_site_fract_x")]
        if not blocks:
            raise ValueError("it lists no atoms with fractional coordinates")
        if len(blocks) > MAX_BLOCKS:
            raise ValueError(f"it holds more than {MAX_BLOCKS} structures")
        names = [f"{path.stem}_{block.name}" for block in blocks] if blocks[1:] else [path.stem]
        return list(map(_structure, names, blocks))
    except (ValueError, RuntimeError, OSError) as error:
        reason = re.sub(r"^(string|data):(\d+)\S*", r"line \2:", str(error)).rstrip(".")
        raise InputError(f"{path.name} cannot be used ({reason}); mend or remove it.") from None


def _structure(name: str, block: gemmi.cif.Block) -> Structure:
    small = gemmi.make_small_structure_from_block(block)
    cell = np.array(small.cell.parameters)
    if not (small.cell.is_crystal() and all((cell > 1) & (cell < 1e4)) and small.cell.volume > 5):
        raise ValueError("its unit cell is missing or impossible")
    if small.cell.volume > MAX_VOLUME or cell[:3].max() > 200:
        raise ValueError(f"its cell is beyond the limits of {MAX_VOLUME:,} Å³ and 200 Å")
    axes = np.array(small.cell.orth.mat.tolist())
    elements, xyz, occupancy, b = _fill_cell(small, axes)
    space_group, rotations = laue_group(axes, elements, xyz, occupancy)
    amounts = Counter[str]()
    for element, amount in zip(elements, occupancy, strict=True):
        amounts[str(element)] += amount
    # Nobody measures a cell to seven places.
    computed = bool(re.search(r"mp-\d", name) or np.ptp([cell, cell.round(6)], 0).max() > 1e-9)
    formula = plain_formula(_with_unlocated_hydrogen(amounts, block))
    symmetry = (space_group, rotations, parent_translations(axes, elements, xyz))
    return Structure(name, formula, cell, *symmetry, elements, xyz, occupancy, b, computed)


def _operations(small: gemmi.SmallStructure) -> np.ndarray:
    if len(small.symops) > 2000:
        raise ValueError("it lists more symmetry operations than any space group has")
    if small.symops:
        operations = [gemmi.Op(text) for text in small.symops]
    elif small.spacegroup:
        stated = small.spacegroup_hall or ":" in small.spacegroup_hm
        if small.spacegroup.ext in ("1", "2") and not stated:
            raise ValueError(f"it does not say which origin of {small.spacegroup.hm} it uses")
        operations = list(small.spacegroup.operations())
    else:
        raise ValueError("it gives neither symmetry operations nor a known space group")
    return np.array([operation.float_seitz() for operation in operations])[:, :3]


def _fill_cell(small: gemmi.SmallStructure, axes: np.ndarray) -> tuple[np.ndarray, ...]:
    operations = _operations(small)
    atoms = []
    for site in small.sites:
        if site.occ <= 0:
            continue
        element = _element(site)
        images = operations @ [*site.fract.tolist(), 1] % 1
        if not np.isfinite(images).all():
            raise ValueError(f"site {site.label} has no coordinates")
        offsets = images[:, None] - images
        distance = np.linalg.norm((offsets - offsets.round()) @ axes.T, axis=-1)
        distinct = ~np.tril(distance < _SAME_SITE, -1).any(axis=1)
        occupancy = min(site.occ, 1 / np.sum(distance[0, distinct] < _TOO_CLOSE))
        u = site.u_iso if site.u_iso > 0 else small.cell.calculate_u_eq(site.aniso)
        b = 8 * np.pi**2 * u if 0 < u < 0.5 else _usual_b(element)
        atoms += [(element.name, at.round(6), occupancy, round(b, 1)) for at in images[distinct]]
        if len(atoms) > MAX_ATOMS:
            raise ValueError(f"its cell holds more than {MAX_ATOMS:,} atoms")
    if not atoms:
        raise ValueError("none of its sites is occupied")
    return tuple(np.array(column) for column in zip(*atoms, strict=True))


def _element(site: gemmi.SmallStructure.Site) -> gemmi.Element:
    # Mineral databases label water "Wat" and hydroxyl "OH" or "O-H".
    if re.match(r"Wat|O-?[HW]", site.type_symbol or site.label):
        return gemmi.Element("O")
    if not 0 < site.element.atomic_number <= 98:
        raise ValueError(f"site {site.label} names no element")
    return gemmi.Element("H") if site.element.is_hydrogen else site.element


def _usual_b(element: gemmi.Element) -> float:
    """Typical of an inorganic solid at room temperature, in Å²."""
    number = element.atomic_number
    return 2.5 if number == 1 else 1.2 if number == 3 else 0.7 if number < 12 else 0.4


def _with_unlocated_hydrogen(amounts: Counter[str], block: gemmi.cif.Block) -> dict[str, float]:
    text = gemmi.cif.as_string(block.find_value("_chemical_formula_sum") or "?")
    stated = {e: float(n or 1) for e, n in re.findall(r"([A-Z][a-z]?)(\d*\.?\d+)?", text)}
    if "H" not in amounts and {*stated} == {*amounts, "H"} and all(stated.values()):
        return stated
    return dict(amounts)
