"""A composition written as chemists write it."""

from collections.abc import Mapping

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
        hydroxide = "OH" if groups == 1 else f"(OH){groups:g}"
    order = sorted(counts, key=lambda e: _SEQUENCE.index(e) if e in _SEQUENCE else -1)
    return "".join(e + (f"{counts[e]:g}" if counts[e] != 1 else "") for e in order) + hydroxide


def _reduce(amounts: Mapping[str, float]) -> dict[str, float]:
    least = min(amounts.values())
    for multiple in range(1, 13):
        counts = {e: n / least * multiple for e, n in amounts.items()}
        if all(abs(n - round(n)) <= min(0.015 * n, 0.06) for n in counts.values()):
            return {e: round(n) for e, n in counts.items()}
    return {e: round(n, 2) for e, n in amounts.items()}
