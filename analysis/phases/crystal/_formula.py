"""A composition written as chemists write it."""

import math
import re
from collections import Counter
from collections.abc import Mapping

from ._elements import NUMBERS

# IUPAC's sequence for formulae, electropositive first, with H moved ahead of the non-metals.
_SEQUENCE = (  # noqa: SIM905
    "Rn Xe Kr Ar Ne He Fr Cs Rb K Na Li Ra Ba Sr Ca Mg Be Cf Bk Cm Am Pu Np U Pa Th Ac Lu Yb Tm "
    "Er Ho Dy Tb Gd Eu Sm Pm Nd Pr Ce La Y Sc Hf Zr Ti Ta Nb V W Mo Cr Re Tc Mn Os Ru Fe Ir Rh "
    "Co Pt Pd Ni Au Ag Cu Hg Cd Zn Tl In Ga Al Pb Sn Ge Bi Sb H B Si C As P N Po Te Se S O At I "
    "Br Cl F"
).split()
_ALKALI = {"H", "Li", "Na", "K", "Rb", "Cs"}
_ACID_FORMERS = {"B", "Si", "C", "As", "P", "N", "Se", "S"}


def plain_formula(amounts: Mapping[str, float]) -> str:
    """The reduced formula, such as Mg(OH)2. Amounts within 1.5% of whole ratios are rounded."""
    counts = _reduce(amounts)
    if len(counts) == 2 and counts.get("O") == 1 and any(counts.get(e) == 1 for e in _ALKALI):
        counts = dict.fromkeys(counts, 2.0)  # a peroxide
    hydroxide = ""
    if len(counts) > 2 and counts.get("H", 0) == counts.get("O") and not _ACID_FORMERS & {*counts}:
        del counts["H"]
        groups = counts.pop("O")
        hydroxide = "OH" if groups == 1 else f"(OH){groups:.3g}"
    order = sorted(counts, key=lambda e: _SEQUENCE.index(e) if e in _SEQUENCE else -1)
    return "".join(e + (f"{counts[e]:.3g}" if counts[e] != 1 else "") for e in order) + hydroxide


def parse_formula(text: str) -> dict[str, float]:
    """The amounts in a formula such as Mg(OH)2 or `Ca Mg.5 (C O3)`. Empty if it is none."""
    stack = [Counter[str]()]
    text = re.sub(r"\s*\d?[+-]\d?(?=\s|$)", "", text) if re.search("[+-]", text) else text
    if not re.fullmatch(
        r"(?:\s|[(\[]|(?:[A-Z][a-z]?|[)\]])(?:\d*\.\d+|\d+\.?(?!\d))?(?![\d.]))*", text
    ):
        return {}
    for token, number in re.findall(r"([A-Z][a-z]?|[()\[\]])([\d.]*)", text):
        if token in "([":
            stack.append(Counter())
            continue
        if token in ")]":
            part = stack.pop() if stack[1:] else {}
        else:
            part = {"H" if token == "D" else token: 1}
        for element, amount in part.items():
            stack[-1][element] += amount * float(number or 1)  # type: ignore
    amounts = {element: float(amount) for element, amount in stack[0].items() if amount > 0}
    return amounts if not stack[1:] and amounts.keys() <= NUMBERS.keys() else {}


def _reduce(amounts: Mapping[str, float]) -> dict[str, float]:
    """From the contents of a cell to those of a formula unit."""

    def whole(n: float) -> bool:
        return abs(n - round(n)) <= 0.015 * n

    if len(amounts) == 2:  # such as γ-alumina, with 21⅓ cations to 32 anions
        for multiple in (1, 2, 3):
            counts = [n / min(amounts.values()) * multiple for n in amounts.values()]
            if all(map(whole, counts)) and max(counts) < 6.5:
                return dict(zip(amounts, map(round, counts), strict=True))
    # Elements that share a site add up to a whole number.
    shared = sum(n for n in amounts.values() if not whole(n))
    units = math.gcd(*(round(n) for n in (*amounts.values(), shared) if whole(n))) or 1
    return {e: (round(n) if whole(n) else n) / units for e, n in amounts.items()}
