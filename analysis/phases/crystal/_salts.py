"""A formula with its anions and water set apart, where its composition leaves no doubt of them."""

from ._formula import parse_formula

_OXYGENS = {"C": 3, "N": 3, "S": 4, "Se": 4, "P": 4, "As": 4}
_HALOGENS = ("F", "Cl", "Br", "I")
_OTHER_NON_METALS = {"B", "Si", "Ge", "Te", "Xe", "Kr"}
_STRONG_BASES = {"Li", "Na", "K", "Rb", "Cs", "Ca", "Sr", "Ba", "Ag"}


def salt_formula(formula: str) -> str:
    """CaH4SO6 as CaSO4·2H2O, and AlHO2 as AlO(OH). What is not plainly so comes back unchanged."""
    counts = parse_formula(formula)
    if "O" not in counts or counts.keys() & _OTHER_NON_METALS or "." in formula:
        return formula
    oxygen, hydrogen = int(counts.pop("O")), int(counts.pop("H", 0))
    centres = {symbol: int(counts.pop(symbol)) for symbol in _OXYGENS if symbol in counts}
    halogens = {symbol: int(counts.pop(symbol)) for symbol in _HALOGENS if symbol in counts}
    if not counts or ("N" in centres and centres.keys() != {"N"}):
        return formula
    cations = "".join(_times(symbol, int(count)) for symbol, count in counts.items())
    if len(halogens) == 1 and "F" not in halogens and not (centres or hydrogen):
        [(symbol, count)] = halogens.items()
        halate = counts.keys() <= _STRONG_BASES and oxygen in (3 * count, 4 * count)
        return cations + _group(f"{symbol}O{oxygen // count}", count) if halate else formula

    oxygen -= sum(_OXYGENS[symbol] * count for symbol, count in centres.items())
    if not 0 <= hydrogen <= 2 * oxygen or (centres and hydrogen < oxygen):
        return formula  # an acid salt, a condensed or reduced anion, or an oxide salt
    if not (centres or hydrogen):
        return formula
    water = max(hydrogen - oxygen, 0)
    hydroxide = hydrogen - 2 * water
    parts = [_group(f"{symbol}O{_OXYGENS[symbol]}", count) for symbol, count in centres.items()]
    if len(parts) > 1:
        parts = [part if part[0] == "(" else f"({part})" for part in parts]
    parts.append(_times("O", oxygen - water - hydroxide))
    parts.append(_times("(OH)" if any(parts) or hydroxide > 1 else "OH", hydroxide))
    parts += [_times(symbol, count) for symbol, count in halogens.items()]
    return cations + "".join(parts) + (f"·{water if water > 1 else ''}H2O" if water else "")


def _times(text: str, count: int) -> str:
    return "" if not count else text if count == 1 else f"{text}{count}"


def _group(text: str, count: int) -> str:
    return text if count == 1 else f"({text}){count}"
