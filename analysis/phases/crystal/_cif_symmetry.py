"""Which space group a CIF means, and whether the result is what the file says it is."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import gemmi
import numpy as np

from ._cell import fill_cell, overlapping_share, tidy_sites
from ._cif_text import number_of, text_of
from ._elements import NUMBERS, SYMBOLS, WEIGHTS, atomic_numbers
from ._formula import plain_formula
from ._groups import P1, Group, group_of, settings_named, short_symbol
from ._structure import Sites
from ._symmetry import found_number

_OPERATIONS = ("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
_HALL = ("_space_group_name_Hall", "_symmetry_space_group_name_Hall")
_SYMBOL = ("_space_group_name_H-M_alt", "_symmetry_space_group_name_H-M")
_SYMBOL += ("_space_group_name_H-M_full", "_space_group_name_H-M_ref", "_space_group_name_H-M")
_NUMBER = ("_space_group_IT_number", "_symmetry_Int_Tables_number")
_DALTON = 1.66054  # in g cm⁻³ Å³

# Refined occupancies and unlocated water leave a sound structure this far from its nominal one:
_COMPOSITION = 0.06  # of the electrons
_MASS = 0.12
_EDITED = 0.1  # strain; a cell further from its group is in another setting
# Over the sum of two covalent radii; the uranyl bond, among the shortest, is 0.67:
_OVERLAP = 0.55
_CROWDED = 0.7
_OVERLAPS = 0.2  # of the electrons; disorder that is written without occupancies makes a few


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read a file's atoms."""

    sites: Sites
    amounts: dict[str, float]
    """In the cell."""
    doubts: tuple[str, ...]
    gross: int
    """How many of the doubts are far beyond what refinement or rounding explains."""

    @property
    def rank(self) -> tuple[int, int]:
        return self.gross, len(self.doubts)


def read_with_symmetry(
    block: gemmi.cif.Block, sites: Sites, axes: np.ndarray, stated: Mapping[str, float]
) -> Reading:
    """Give the sites their group. Raises ValueError unless one reading is sound and the best."""
    listed, named = _listed(block), _named(block)
    if listed is None and not named:
        raise ValueError("it gives neither usable symmetry operations nor a known space group")
    fitting = [group for group in named if group.fits(axes)]
    if not fitting and not (listed and listed.fits(axes)):
        return _distorted(block, sites, axes, stated, [listed] if listed else named)
    if listed and not listed.fits(axes):
        listed = None

    def read(group: Group) -> Reading:
        return _checked(block, tidy_sites(replace(sites, symmetry=group.text), axes), axes, stated)

    if listed is None:
        best = _likeliest(fitting, list(map(read, fitting)), axes)
    else:
        best = read(listed)
        others = [group for group in fitting if group.text != listed.text]
        # Operations rule, unless they are only some of the symbol's, or contradict the formula.
        fewer = any(len(group.operations) > len(listed.operations) for group in others)
        incomplete = fewer and found_number(best.sites, axes) not in _numbers(others)
        if others and (incomplete or best.doubts):
            try:
                other = _likeliest(others, list(map(read, others)), axes)
            except ValueError:
                if incomplete and len(listed.operations) == 1 and not stated:
                    raise
            else:
                best = other if other.rank < best.rank or (incomplete and not other.gross) else best
        if best.sites.symmetry == listed.text and (incomplete or _contradicts(listed, named)):
            doubt = f"its symmetry operations are not those of {_symbol(named[0])}"
            best = replace(best, doubts=(*best.doubts, doubt))
    # One wrong statement is common in a sound file, above all in one that was edited by hand.
    if best.gross > 1:
        raise ValueError(" and ".join(best.doubts))
    return best


def _distorted(
    block: gemmi.cif.Block,
    sites: Sites,
    axes: np.ndarray,
    stated: Mapping[str, float],
    groups: list[Group],
) -> Reading:
    """People lower a symmetry by editing the cell. The group then only fills it."""
    fault = f"its cell does not have the shape of space group {_symbol(groups[0])}"
    groups = [group for group in groups if group.misfit(axes) < _EDITED]
    if len(groups) != 1:
        raise ValueError(fault)
    sites = tidy_sites(replace(sites, symmetry=groups[0].text), axes)
    site, xyz = fill_cell(sites, axes)
    whole = Sites(
        sites.labels[site], sites.elements[site], xyz, sites.occupancy[site], sites.b[site], P1
    )
    reading = _checked(block, whole, axes, stated)
    if reading.gross:
        raise ValueError(fault)
    return replace(reading, doubts=(*reading.doubts, f"{fault}, so its symmetry is lower"))


def _contradicts(listed: Group, named: list[Group]) -> bool:
    """Another setting of the named group does not, nor does P1 on either side."""
    ours, theirs = _numbers([listed]) - {1}, _numbers(named) - {1}
    return bool(ours and theirs and ours != theirs)


def _numbers(groups: list[Group]) -> set[int]:
    return {group.tabled.number for group in groups if group.tabled}


def _likeliest(groups: list[Group], readings: list[Reading], axes: np.ndarray) -> Reading:
    """Among the settings that a symbol or a number leaves open."""
    least = min(reading.rank for reading in readings)
    tied = [pair for pair in zip(groups, readings, strict=True) if pair[1].rank == least]
    (group, reading), others = tied[0], [group for group, _ in tied[1:]]
    origins = [g for g in groups if _symbol(g) == _symbol(group) and _origin(g) != _origin(group)]
    if origins:
        atoms = fill_cell(reading.sites, axes)
        crowded = overlapping_share(reading.sites, atoms, axes, _CROWDED) > _OVERLAPS
        if crowded or origins[0] in others:
            raise ValueError(f"it does not say which origin of {_symbol(group)} it uses")
    if others:
        assumed = f"it does not say its setting, so {group.tabled and group.tabled.hm} was taken"
        return replace(reading, doubts=(*reading.doubts, assumed))
    return reading


def _symbol(group: Group) -> str:
    return short_symbol(group.tabled) if group.tabled else group.text[:20]


def _origin(group: Group) -> str:
    return group.tabled.ext if group.tabled else ""


def _listed(block: gemmi.cif.Block) -> Group | None:
    values = next(filter(len, map(block.find_values, _OPERATIONS)), ())
    if len(values) > 768:
        raise ValueError("it lists more symmetry operations than any space group has")
    try:
        return group_of(";".join(map(gemmi.cif.as_string, values)).lower()) if values else None
    except ValueError, RuntimeError:
        return None


def _named(block: gemmi.cif.Block) -> list[Group]:
    groups = []
    if hall := text_of(block, *_HALL):
        with contextlib.suppress(ValueError, RuntimeError):
            return [group_of(hall)]
    code = text_of(block, "_space_group_IT_coordinate_system_code")
    for text in (text_of(block, *_SYMBOL), text_of(block, *_NUMBER)):
        groups = groups or settings_named(text, code)
    return list(dict.fromkeys(group_of(group.hall) for group in groups))


def _checked(
    block: gemmi.cif.Block, sites: Sites, axes: np.ndarray, stated: Mapping[str, float]
) -> Reading:
    """Hold the filled cell against the file's formula, Z and density, and against itself."""
    atoms = fill_cell(sites, axes)
    numbers = atomic_numbers(sites.elements)[atoms.site]
    found = np.bincount(numbers, sites.occupancy[atoms.site], len(SYMBOLS))
    amounts = {str(SYMBOLS[number]): float(found[number]) for number in np.flatnonzero(found)}
    claimed = np.zeros(len(SYMBOLS))
    claimed[[NUMBERS[element] for element in stated]] = list(stated.values())
    doubts, gross, wrong_mass = [], 0, False

    electrons = np.array([found, claimed])[:, 2:] * np.arange(2, len(SYMBOLS))
    if electrons.any(axis=1).all():
        shares = electrons / electrons.sum(axis=1, keepdims=True)
        if abs(shares[0] - shares[1]).sum() / 2 > _COMPOSITION:
            made, meant = plain_formula(amounts), plain_formula(stated)
            doubts.append(f"its atoms make {made}, but its formula is {meant}")
            gross += 1
    mass = found @ WEIGHTS
    units = number_of(block, "_cell_formula_units_Z")
    if units > 0 and electrons[1].any():
        ratio = (found[2:] @ WEIGHTS[2:]) / (claimed[2:] @ WEIGHTS[2:]) / units
        # pymatgen writes the whole cell's formula, whatever Z is.
        if abs(ratio - 1) > _MASS and not (
            abs(ratio * units - 1) < 0.01 and _is_multiple(stated, units)
        ):
            doubts.append(f"its cell holds {ratio * units:.3g} formula units, but Z is {units:g}")
            wrong_mass = abs(ratio - 1) > 2 * _MASS
    density = number_of(block, "_exptl_crystal_density_diffrn", "_exptl_crystal_density_meas")
    if density > 0:
        actual = _DALTON * mass / axes.diagonal().prod()
        if abs(actual / density - 1) > _MASS and electrons[0].any():
            doubts.append(f"its atoms weigh {actual:.3g} g/cm³, but its density is {density:g}")
            wrong_mass |= abs(actual / density - 1) > 2 * _MASS
    gross += wrong_mass  # The density is worked out from Z, so they are one statement.

    if overlapping_share(sites, atoms, axes, _OVERLAP) > _OVERLAPS:
        doubts.append("its atoms overlap, as with a wrong space group or origin")
        gross += 1
    return Reading(sites, amounts, tuple(doubts), int(gross))


def _is_multiple(amounts: Mapping[str, float], units: float) -> bool:
    return all(amount % units == 0 or amount % 1 for amount in amounts.values())
