"""What a sample is made of."""

import functools
import math
import re
import unicodedata
from collections.abc import Mapping

from .._errors import InputError

MAX_FORMULA = 1000


def parse_composition(composition: str | Mapping[str, float]) -> dict[str, float]:
    """Return the amount of each element, on the scale given.

    Takes a mapping, or text such as `Ni`, `Ca(OH)2`, `Pb Ti0.5 Zr0.5 O3` or `CuSO4·5H2O`.
    """
    parts = {composition: 1} if isinstance(composition, str) else composition
    amounts: dict[str, float] = {}
    try:
        for formula, times in parts.items():
            for symbol, amount in _atoms(str(formula)):
                amounts[symbol] = amounts.get(symbol, 0.0) + amount * float(times)
    except ValueError, TypeError, AttributeError:
        amounts = {}
    values = amounts.values()
    if not (all(0 <= value < math.inf for value in values) and any(values)):
        raise InputError(
            f"the composition {str(composition)[:80]!r} is not a chemical formula; "
            "write it like Ni, Ca(OH)2 or Fe0.7Ga0.3"
        )
    return {symbol: amount for symbol, amount in amounts.items() if amount}


@functools.lru_cache(maxsize=256)
def _atoms(text: str) -> tuple[tuple[str, float], ...]:
    from periodictable import elements, formulas
    from pyparsing import ParseBaseException

    plain = unicodedata.normalize("NFKC", text)  # subscripts
    plain = re.sub(r"(?<=\d),(?=\d)", ".", plain)
    if re.match(r"\s*[\d.]+\s*(at\.?\s*)?%", plain):  # the amounts come first
        plain = re.sub(r"([\d.]+)\s*(?:at\.?\s*)?%\s*([A-Z][a-z]?)", r"\2\1", plain)
    plain = re.sub(r"(at\.?\s*)?%|[\s,;:=]", "", plain)
    plain = re.sub(r"[·•∙⋅*]", "+", plain).translate(str.maketrans("[]", "()"))
    if len(plain) > MAX_FORMULA or not re.fullmatch(r"[A-Z(][A-Za-z\d.()+]*", plain):
        raise ValueError(text)
    try:
        atoms = formulas.formula(plain).atoms
    except (ParseBaseException, RecursionError) as error:
        raise ValueError(text) from error
    return tuple((elements[atom.number].symbol, n) for atom, n in atoms.items())
