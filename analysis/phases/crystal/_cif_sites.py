"""A CIF's list of atoms."""

import re
from collections.abc import Mapping
from functools import lru_cache

import gemmi
import numpy as np

from ._cell import MAX_ATOMS
from ._cif_text import numbers_of, texts_of
from ._elements import NUMBERS, atomic_numbers
from ._groups import P1
from ._structure import Sites

_SHARE = r"(\d*\.\d+)"
_WATER = re.compile(r"(?i:wat|hoh|h2o|d2o|h3o)")
_PAIRS = ((1, 1), (2, 2), (3, 3), (1, 2), (1, 3), (2, 3))


def sites_of(block: gemmi.cif.Block, axes: np.ndarray, stated: Mapping[str, float]) -> Sites:
    """The sites as they are listed, in P1. `stated` is the file's formula, which may be empty."""
    count = len(block.find_values("_atom_site_fract_x"))
    if count > MAX_ATOMS:
        raise ValueError(f"its cell holds more than {MAX_ATOMS:,} atoms")
    types = texts_of(block, "_atom_site_type_symbol", count)
    labels = texts_of(block, "_atom_site_label", count)
    flags = texts_of(block, "_atom_site_calc_flag", count)
    xyz = np.array([numbers_of(block, f"_atom_site_fract_{axis}", count) for axis in "xyz"]).T
    occupancy = np.array(numbers_of(block, "_atom_site_occupancy", count))
    occupancy[np.isnan(occupancy)] = 1
    known = frozenset(stated)
    cased = any(label[:2] in NUMBERS and label[1:2].islower() for label in labels)
    located = (abs(xyz) < 100).all(axis=1).tolist()
    rows, names, elements, shares = [], [], [], []
    for row in np.flatnonzero(occupancy > 0).tolist():
        label = labels[row] or types[row]
        if flags[row].lower() == "dum":
            continue
        species = _species(types[row], label, known, cased)
        if not species:
            raise ValueError(f"site {label} names no element")
        if not located[row]:
            if species[0][0] == "H":
                continue
            raise ValueError(f"site {label} has no coordinates")
        if not species[0][1]:
            if not known >= dict(species).keys():
                raise ValueError(f"site {label} does not say how its elements share it")
            total = sum(stated[element] for element, _ in species)
            species = tuple((element, stated[element] / total) for element, _ in species)
        for element, share in species:
            rows.append(row)
            names.append(f"{element}_{label}" if species[1:] else label)
            elements.append(element)
            shares.append(share)
    if not rows:
        raise ValueError("none of its sites is occupied")
    b = _displacements(block, axes, labels)[rows]
    b = np.where((b > 0) & (b < 40), np.maximum(b, 0.1), _usual_b(atomic_numbers(elements))).round(
        1
    )
    occupancy = occupancy[rows] * shares
    return Sites(np.array(names), np.array(elements), xyz[rows], occupancy, b, P1)


def _species(
    kind: str, label: str, known: frozenset[str], cased: bool
) -> tuple[tuple[str, float], ...]:
    """A site's elements with their shares, which are 0 where the file gives none."""
    if (symbol := kind.rstrip("0123456789.+-")) in NUMBERS and kind != "W":
        return ((symbol, 1.0),)
    return _mixture(kind or label) or _single(kind, known, False) or _single(label, known, cased)


@lru_cache(4096)
def _mixture(text: str) -> tuple[tuple[str, float], ...]:
    """Such as `0.7Ti + 0.3W`, `Ti0.7W0.3` or `Ti/W`."""
    text = text.replace(" ", "")
    element = r"([A-Z][a-z]?)"
    if re.fullmatch(rf"{_SHARE}{element}(\+{_SHARE}{element})*", text):
        found = [(symbol, float(share)) for share, symbol in re.findall(_SHARE + element, text)]
    elif re.fullmatch(rf"({element}0?\.\d+[,+/]?){{2,}}", text):
        found = [(symbol, float(share)) for symbol, share in re.findall(element + _SHARE, text)]
    elif re.fullmatch(rf"\(?{element}\d*([/,]{element}\d*)+\)?\d*", text):
        found = [(symbol, 0.0) for symbol in re.findall(element, text)]
    else:
        return ()
    return tuple(found) if all(symbol in NUMBERS for symbol, _ in found) else ()


@lru_cache(4096)
def _single(text: str, known: frozenset[str], cased: bool) -> tuple[tuple[str, float], ...]:
    """The element that a label starts with. The file's formula settles CO1, Os2 and W1.

    `cased` says that other labels write two-letter symbols as Ca, so that CA would be carbon.
    """
    letters = re.match(r"[\d(]*([A-Za-z]{1,2})", text)
    if not letters:
        return ()
    if _WATER.match(text):
        return (("O", 1.0),)
    pair = letters[1]
    if pair == "W" and "W" not in known and "O" in known:
        return (("O", 1.0),)
    options = [pair.capitalize(), pair[0].upper()]
    if cased and pair.isupper():
        options.reverse()
    options = ["H" if option == "D" else option for option in options]
    options = [option for option in options if option in NUMBERS]
    if pair in NUMBERS and pair[0] not in "OH":
        return ((pair, 1.0),)
    # A label in capitals may be a hydrogen's, which the formula often leaves out.
    likely = [o for o in options if o in known or (known and o == "H" and pair.isupper())]
    return tuple((option, 1.0) for option in (likely or options)[:1])


def _displacements(block: gemmi.cif.Block, axes: np.ndarray, labels: list[str]) -> np.ndarray:
    """B in Å², isotropic or equivalent, from U, B or β. NaN where there is none."""
    b = 8 * np.pi**2 * np.array(numbers_of(block, "_atom_site_U_iso_or_equiv", len(labels)))
    b = np.where(b > 0, b, numbers_of(block, "_atom_site_B_iso_or_equiv", len(labels)))
    for kind, factor in (("U", 8 * np.pi**2), ("B", 1), ("beta", 4)):
        count = len(block.find_values(f"_atom_site_aniso_{kind}_11"))
        if not count:
            continue
        # U and B are given along the reciprocal axes' unit vectors, and β along those axes.
        scaled = axes if kind == "beta" else axes * np.linalg.norm(np.linalg.inv(axes), axis=1)
        metric = scaled.T @ scaled
        terms = [numbers_of(block, f"_atom_site_aniso_{kind}_{i}{j}", count) for i, j in _PAIRS]
        weights = [metric[i - 1, j - 1] * (1 if i == j else 2) for i, j in _PAIRS]
        equivalent = factor / 3 * (weights @ np.nan_to_num(terms, posinf=0, neginf=0))
        owners = texts_of(block, "_atom_site_aniso_label", count)
        by_label = dict(zip(owners if any(owners) else labels, equivalent, strict=False))
        b = np.where(b > 0, b, [by_label.get(label, np.nan) for label in labels])
    return b


def _usual_b(numbers: np.ndarray) -> np.ndarray:
    """Typical of an inorganic solid at room temperature, in Å²."""
    return np.array([0, 2.5, 0.7, 1.2, *[0.7] * 8, 0.4])[np.minimum(numbers, 12)]
