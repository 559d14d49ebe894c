"""What the headings of a table of points mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import periodictable

from ...analysis import InputError

# Past curium come "No" and "Es", which head other things.
_SYMBOLS = {element.symbol for element in periodictable.elements if 0 < element.number <= 96}
_NONMETALS = {"H", "C", "N", "O", "F", "P", "S", "Cl", "I", "Br"}
_AMOUNT = r"(?i)at(om(ic)?)?|mol(e|ar)?|wt|weight|mass|frac(tion)?|pct|percent|content|conc|x|c"
_BEFORE_AXIS = "sample|stage|wafer|plate|motor|pos|position|sam|s"
_AFTER_AXIS = "pos|position|coord|coordinate|mm|cm|[uµμ]m"
_FILE = r"(?i)file|pattern|path|spectrum|.*name$"
_NUMBER = (
    r"(?i)(point|pt|id|index|idx|no|nr|number|spot|sample|scan|frame|image) ?(no|nr|num|id)?\b"
)
_ROLES = ("x", "y", "file", "scan")

Columns = Mapping[str, str]
"""The user's headings by what they hold: "x", "y", "file", "scan", or an element or formula."""


@dataclass(frozen=True)
class Headings:
    """Columns by their place."""

    positions: list[int]
    components: dict[int, str]
    file: int | None
    numbers: list[int]
    """Those that may number the patterns' files."""

    @classmethod
    def of(cls, names: Sequence[str], columns: Columns) -> Headings:
        """Guess whatever `columns` do not say."""
        given = {role: names.index(name) for role, name in columns.items()}
        positions = [given["x"], given["y"]] if "x" in given else _positions(names)
        files, numbers = (
            [i for i, name in enumerate(names) if re.match(pattern, words(name))]
            for pattern in (_FILE, _NUMBER)
        )
        components = {at: role for role, at in given.items() if role not in _ROLES}
        guessed = _components(names, [*positions, *given.values()])
        return cls(
            positions,
            components or guessed,
            given.get("file", files[0] if files and "scan" not in given else None),
            [given["scan"]] if "scan" in given else numbers,
        )


def parse_columns(text: str) -> dict[str, str]:
    """Read "x=plate_x,y=plate_y,Co,V=vanadium". A bare name is its own heading."""
    pairs = [each.partition("=") for each in text.split(",") if each.strip()]
    return {role.strip(): (heading or role).strip() for role, _, heading in pairs}


def check_columns(columns: Columns) -> None:
    """Refuse what can name no column."""
    for role in columns:
        if role not in _ROLES and not _is_formula(role):
            raise InputError(
                f"{role[:30]!r} in --columns is neither an element nor {', '.join(_ROLES)}; "
                "write it as in x=plate_x,y=plate_y,Co=cobalt"
            )
    if ("x" in columns) != ("y" in columns):
        raise InputError("--columns names one of x and y; name both")


def adding_up(amounts: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Leave out the columns that are only named like elements, if the others make up the whole."""
    for size in range(len(amounts), max(len(amounts) - 5, 1), -1):
        for names in combinations(list(amounts)[:20], size):
            totals = np.sum([amounts[name] for name in names], axis=0)
            if any(np.allclose(totals, whole, 0.03) for whole in (1, 100)):
                return {name: amounts[name] for name in names}
    return dict(amounts)


def words(name: str) -> str:
    """A heading without its punctuation."""
    return re.sub(r"[\W_]+", " ", name).strip()


def _positions(names: Sequence[str]) -> list[int]:
    """The columns of x and y. Without an x, Y is yttrium."""
    found = []
    for axis in "xy":
        label = rf"(?i)(({_BEFORE_AXIS}) ?)*{axis}( ?({_AFTER_AXIS}))*"
        found += [i for i, name in enumerate(names) if re.fullmatch(label, words(name))][:1]
    if len(found) == 2:
        return found
    # Any other motors' names differ in just that letter.
    spelt = [words(name).lower() for name in names]
    for i, name in enumerate(spelt):
        other = re.sub(r"\bx|x\b", "y", name, count=1)
        if other != name and other in spelt:
            return [i, spelt.index(other)]
    return []


def _components(names: Sequence[str], taken: Sequence[int]) -> dict[int, str]:
    """The columns headed by an element or a formula, such as "Fe (at.%)", "x_Fe" or "BiFeO3"."""
    found = {}
    for column, name in enumerate(names):
        parts = words(name).split()
        rest = [word for word in parts if not re.fullmatch(_AMOUNT, word)] or parts[:1]
        if column in taken or len(rest) != 1:
            continue
        word = rest[0].title() if len(rest[0]) == 2 and rest[0].title() in _SYMBOLS else rest[0]
        symbols = re.findall(r"[A-Z][a-z]?", word)
        # Counters are named like CH6, I0 and V1; a sputter target has a metal and another element.
        compound = len(symbols) > 1 and not set(symbols) <= _NONMETALS
        if _is_formula(word) and (word in _SYMBOLS or compound) and not re.match(_NUMBER, word):
            found[column] = word
    return found


def _is_formula(word: str) -> bool:
    symbols = set(re.findall(r"[A-Z][a-z]?", word))
    return bool(re.fullmatch(r"([A-Z][a-z]?[\d.]*)+", word)) and symbols <= _SYMBOLS
