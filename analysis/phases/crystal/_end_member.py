"""The ideal compound that a refined or natural composition stands for."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ._cell import fill_cell
from ._elements import NUMBERS
from ._formula import parse_formula, plain_formula
from ._structure import Structure

_ANION_CHARGES = {"O": 2, "F": 1, "Cl": 1, "Br": 1}
# Cations that have one charge in nearly all oxygen-rich minerals:
_USUAL_CHARGES = {
    symbol: charge
    for charge, symbols in {
        1: "H Li Na K Rb Cs Ag",
        2: "Be Mg Ca Sr Ba Zn Cd Cu Hg",
        3: "B Al Ga In Sc Y La Nd Sm Gd Dy Ho Er Tm Yb Lu",
        4: "C Si Ge Ti Zr Hf Th Sn",
        5: "P V Nb Ta",
        6: "S Mo W U",
    }.items()
    for symbol in symbols.split()
}
_HIGHEST_CHARGES = _USUAL_CHARGES | {"Fe": 3, "Mn": 4, "Co": 4, "Ni": 4, "Pb": 4, "Ce": 4}
_HIGHEST_CHARGES |= {"As": 5, "Sb": 5, "Bi": 5, "N": 5, "Cr": 6, "Se": 6, "Te": 6}
_HYDROGENS = ((r"(?i:wat|h2o|o-?w)", 2), (r"O-?[Hh]|O\(H", 1), (r"NH4", 4), (r"NH3|CH3", 3))


class _Limits(NamedTuple):
    minor_share: float
    """Of a site, below which an element may be a substituent."""
    minor_amount: float
    """Of atoms in a formula unit, likewise."""
    full: float
    """The occupancy from which a site counts as full."""
    slack: float
    """How far from whole numbers a formula unit's contents are still rounded."""


_MINERAL = _Limits(0.32, 0.75, 0.8, 0.25)
_SYNTHETIC = _Limits(0.15, 0.4, 0.9, 0.06)
_ALLOY = _Limits(0.05, 0.4, 0.9, 0.06)  # where a little of a second metal makes another structure


class EndMember(NamedTuple):
    """See `end_member`."""

    formula: str
    impurity: float
    """The share of the atoms that are not those of the formula."""
    hosts: frozenset[str]
    """The elements that dominate a site."""


def end_member(structure: Structure) -> EndMember:
    """Fold minor substituents into their hosts, fill small vacancies, add unlocated hydrogen.

    A mineral is named for the dominant element of each site, so more counts as minor in it than
    in a synthetic compound. An element stays if a formula unit holds about one atom of it, as
    the aluminium of a feldspar or the magnesium of a partly inverse spinel.
    """
    stated = parse_formula(structure.formula)
    actual: dict[str, float] = defaultdict(float)
    for element, amount in zip(
        structure.elements.tolist(), structure.occupancy.tolist(), strict=True
    ):
        actual[element] += amount
    hydrogen = actual.pop("H", 0.0)
    if not actual or (structure.occupancy.min() == 1 and structure.computed):
        return EndMember(structure.formula, 0.0, frozenset(stated) - {"H"})
    if structure.occupancy[structure.numbers > 1].min() == 1:
        ideal, hosts = dict(actual), frozenset(actual)
    else:
        ideal, hosts = _simplest(structure, actual)
    total = sum(actual.values())
    impurity = sum(abs(ideal.get(element, 0) - actual[element]) for element in actual) / total

    heavy = sum(amount for element, amount in stated.items() if element != "H")
    hydrogen = max(stated.get("H", 0) * total / (heavy or total), hydrogen, _labelled(structure))
    if structure.mineral and not hydrogen and not impurity and _has_usual_charges(ideal):
        hydrogen = max(_charge_deficit(ideal), 0)
    if all(amount % 1 == 0 for amount in ideal.values()):
        units = math.gcd(*map(int, ideal.values()))
        if hydrogen % 1 or impurity:
            hydrogen = units * round(hydrogen / units)
    if hydrogen > 0.01 * total:
        ideal["H"] = hydrogen
    return EndMember(plain_formula(ideal), impurity, hosts)


def lacks_hydrogen(amounts: Mapping[str, float]) -> bool:
    """Whether the cations, at their highest charges, leave anions that only hydrogen explains."""
    known = amounts.keys() <= _HIGHEST_CHARGES.keys() | _ANION_CHARGES.keys()
    return known and "O" in amounts and _charge_deficit(amounts) > 0.05 * amounts["O"]


def _has_usual_charges(amounts: Mapping[str, float]) -> bool:
    known = amounts.keys() <= _USUAL_CHARGES.keys() | _ANION_CHARGES.keys()
    return known and amounts.get("O", -1) >= 4 * amounts.get("S", 0)


def _charge_deficit(amounts: Mapping[str, float]) -> float:
    return sum(
        amount * (_ANION_CHARGES.get(element) or -_HIGHEST_CHARGES[element])
        for element, amount in amounts.items()
    )


def _labelled(structure: Structure) -> float:
    """The hydrogen that labels such as Wat1 and O-H2 imply."""
    sites = structure.sites
    if sites is None:
        return 0.0
    counts = [
        next((count for pattern, count in _HYDROGENS if re.match(pattern, label)), 0)
        for label in sites.labels.tolist()
    ]
    if not any(counts):
        return 0.0
    per_site = sites.occupancy * counts
    return float(per_site[fill_cell(sites, structure.axes).site].sum())


def _simplest(
    structure: Structure, actual: Mapping[str, float]
) -> tuple[dict[str, float], frozenset[str]]:
    """By stricter limits where the usual ones would leave an element, or a strange binary."""
    ideal, hosts = _idealised(structure, actual, _MINERAL if structure.mineral else _SYNTHETIC)
    # Whole ratios such as bornite's Cu5FeS4 are no accident of nature.
    ratios = [amount / min(actual.values()) for amount in actual.values()]
    if max(ratios) < 6.5 and all(abs(ratio - round(ratio)) < 0.01 for ratio in ratios):
        return dict(actual), hosts
    if len(ideal) == 1:
        return _idealised(structure, actual, _ALLOY)
    if len(ideal) == 2 and any(amount % 1 for amount in ideal.values()):
        return _idealised(structure, actual, _SYNTHETIC)
    return ideal, hosts


def _idealised(
    structure: Structure, actual: Mapping[str, float], limits: _Limits
) -> tuple[dict[str, float], frozenset[str]]:
    """The cell's ideal contents without hydrogen, and the sites' hosts."""
    minor_share, minor_amount, full, slack = limits
    shared: dict[tuple[float, ...], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for atom, key in enumerate(map(tuple, (structure.xyz.round(3) % 1).tolist())):
        if structure.numbers[atom] > 1:
            shared[key][str(structure.elements[atom])] += float(structure.occupancy[atom])

    hosted: dict[str, float] = defaultdict(float)
    major = set()
    for site in shared.values():
        filled = sum(site.values())
        hosted[max(site, key=site.__getitem__)] += filled >= full
        if filled >= minor_share:
            major |= {element for element in site if site[element] >= minor_share * filled}
    units = math.gcd(*map(int, hosted.values())) or 1
    major |= {element for element in actual if actual[element] >= minor_amount * units}
    # An element that only part-fills its sites counts if there is much of it, as Ag in α-AgI.
    electrons = {element: amount * NUMBERS[element] for element, amount in actual.items()}
    major |= {element for element in hosted if electrons[element] > 0.05 * sum(electrons.values())}

    ideal: dict[str, float] = defaultdict(float)
    for site in shared.values():
        filled = sum(site.values())
        kept = {element: amount for element, amount in site.items() if element in major}
        host = max(kept or site, key=site.__getitem__)
        if kept or filled >= full:
            for element, amount in kept.items():
                ideal[element] += amount
            ideal[host] += (1 if filled >= full else filled) - sum(kept.values())
    ideal = dict(ideal or actual)
    rounded = {element: float(units * round(amount / units)) for element, amount in ideal.items()}
    near = all(abs(rounded[e] - ideal[e]) <= slack * units and rounded[e] for e in ideal)
    hosts = frozenset(element for element in hosted if hosted[element])
    return rounded if near else ideal, hosts
