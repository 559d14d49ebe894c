"""Which entries are one phase: one compound, or one mineral, in one structure."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ...analysis.phases import crystal
from ...analysis.phases.library import is_ambient, unpack
from ._entries import DatabaseEntry

PURE = 0.01
"""The share of foreign atoms below which an entry is its end member."""
_SAME_CELL = 0.02  # strain within which two measurements are of one cell
# The cosine of the amplitudes and the strain, between two solutions of one crystal:
_DISPUTED, _DISPUTED_STRAIN = 0.98, 0.006
_SOLID_SOLUTION = 0.1  # the share of the atoms in which two members of one phase may differ


@dataclass(eq=False)
class Compound:
    """Entries that are one phase. The first is the one that others are compared with."""

    members: list[DatabaseEntry]
    minerals: Counter[str] = field(default_factory=Counter)
    counts: list[int] = field(default_factory=lambda: [0, 0])
    """Of measured and computed entries."""
    aliases: list[str] = field(default_factory=list)
    name: str = ""
    """Where it already has one."""
    common: bool = False


def merge(
    entries: Sequence[DatabaseEntry], known: Iterable[Compound] = ()
) -> Iterator[Compound | None]:
    """Add entries to the known compounds, yielding for each its compound if that is new."""
    essential = _essential_elements(entries)

    def atypical(entry: DatabaseEntry) -> bool:
        usual = essential.get(entry.mineral)
        return usual is not None and usual != composition(entry.formula)[0].keys()

    shelves: dict[Hashable, list[Compound]] = defaultdict(list)

    def shelve(compound: Compound, entry: DatabaseEntry) -> None:
        for key in _keys(entry):
            if compound not in shelves[key][-20:]:
                shelves[key].append(compound)

    for compound in known:
        shelve(compound, compound.members[0])
    for entry in sorted(entries, key=lambda e: (atypical(e), _purity(e), e.formula)):
        keys = [key for key in _keys(entry) if entry.disordered or key[0] != "elements"]
        near = dict.fromkeys(compound for key in keys for compound in shelves.get(key, ()))
        found = next((compound for compound in near if _belongs(entry, compound)), None)
        compound = found or Compound([])
        compound.members.append(entry)
        compound.counts[entry.computed] += 1
        compound.aliases += dict.fromkeys([entry.name, entry.source])
        # Databases also give a mineral's name to other compounds of its structure type.
        named = entry.mineral and not atypical(entry)
        if named:
            compound.minerals[entry.mineral] += 1
        if not found or named:
            shelve(compound, entry)
        yield None if found else compound


def _essential_elements(entries: Iterable[DatabaseEntry]) -> dict[str, frozenset[str]]:
    """For each mineral, those of most of its entries, where the entries agree on any."""
    votes: dict[str, Counter[frozenset[str]]] = defaultdict(Counter)
    for entry in entries:
        if entry.mineral:
            weight = 10 if not entry.disordered else 1 if "." in entry.formula else 3
            votes[entry.mineral][frozenset(composition(entry.formula)[0])] += weight
    essential = {}
    for mineral, counts in votes.items():
        first, *others = sorted(counts, key=lambda e: (-counts[e], len(e), sorted(e)))
        if not others or counts[first] > counts[others[0]] or first < others[0]:
            essential[mineral] = first
    return essential


def _purity(entry: DatabaseEntry) -> tuple[object, ...]:
    """Sorts the entries that best stand for their compounds first."""
    elements = len(composition(entry.formula)[0])
    return elements, "." in entry.formula, entry.impurity > PURE, standing(entry), entry.disordered


def standing(entry: DatabaseEntry) -> tuple[bool, float]:
    """Measured in a room, then ever further from one, then computed."""
    if entry.computed:
        return True, lacks_hydrogen(entry.formula)
    if is_ambient(entry.temperature, entry.pressure):
        return False, 0.0
    # 1,000 K and 3 GPa each change a cell by about a percent.
    effects = [abs(entry.temperature - 295) / 1000, entry.pressure / 3]
    return False, float(np.nansum(effects))


@lru_cache(65536)
def lacks_hydrogen(formula: str) -> bool:
    """Whether a formula's charges balance only with hydrogen that it does not have."""
    return crystal.lacks_hydrogen(crystal.parse_formula(formula))


def _keys(entry: DatabaseEntry) -> list[tuple[Hashable, ...]]:
    if not entry.atoms:
        return []
    shares, hydrogen = composition(entry.formula)
    keys: list[tuple[Hashable, ...]] = [("compound", *shares.items())]
    if entry.mineral:
        keys.append(("mineral", entry.mineral.lower()))
    if not (hydrogen and "C" in shares):  # Molecules do not form solid solutions.
        keys.append(("elements", crystal.powder_number(entry.space_group), *shares))
    return keys


@lru_cache(65536)
def composition(formula: str) -> tuple[dict[str, float], float]:
    """The other elements' shares of the atoms, and the hydrogen atoms for each of those."""
    amounts = crystal.parse_formula(formula)
    hydrogen = amounts.pop("H", 0.0)
    total = sum(amounts.values()) or 1
    return {e: round(amounts[e] / total, 4) for e in sorted(amounts)}, hydrogen / total


def _belongs(entry: DatabaseEntry, compound: Compound) -> bool:
    first = compound.members[0]
    if abs(entry.atoms - first.atoms) > 0.2 * first.atoms:
        return False
    if not _same_chemistry(entry, compound):
        return False
    if crystal.powder_number(entry.space_group) == crystal.powder_number(first.space_group):
        return _same_structure(entry, first)
    # A calculation must order hydrogen that is disordered, which lowers the symmetry.
    ordered, other = sorted([entry, first], key=lambda e: e.space_group)
    if ordered.computed and "H" in ordered.elements.split() and not other.computed:
        return _same_structure(entry, first)
    # One mineral in a room, whose space group its determinations dispute.
    if entry.mineral in compound.minerals and standing(entry) == standing(first) == (False, 0):
        found = crystal.compare(lattice_of(first), lattice_of(entry))
        if found and found.cosine > _DISPUTED:
            return bool(abs(found.strains).max() < _DISPUTED_STRAIN)
    return False


def _same_chemistry(entry: DatabaseEntry, compound: Compound) -> bool:
    first = compound.members[0]
    (ours, our_hydrogen), (theirs, their_hydrogen) = map(
        composition, (entry.formula, first.formula)
    )
    substituted = {*entry.hosts.split()} <= theirs.keys() <= {*entry.elements.split()}
    substituted &= entry.impurity > 2 * PURE or ours.keys() == theirs.keys()
    if (substituted or theirs.keys() < ours.keys()) and entry.mineral in compound.minerals:
        return True
    if ours.keys() != theirs.keys():
        return False
    if abs(our_hydrogen - their_hydrogen) > 0.1 * max(our_hydrogen, their_hydrogen):
        drier = entry if our_hydrogen < their_hydrogen else first
        if not lacks_hydrogen(drier.formula):
            return False
    if ours == theirs:
        return True
    if entry.mineral and compound.minerals:
        return False
    return sum(abs(ours[e] - theirs[e]) for e in ours) / 2 <= _SOLID_SOLUTION and entry.disordered


def _same_structure(entry: DatabaseEntry, first: DatabaseEntry) -> bool:
    found = crystal.compare(lattice_of(first), lattice_of(entry))
    if found is None:
        return False
    if not found.same_atoms:
        # Early work often had the cell right and atoms wrong. Only polytypes share a cell so well.
        lengths = np.sqrt(lattice_of(first).metric.diagonal())
        polytype = lengths.max() > 4 * lengths.min() and not entry.mineral
        named_apart = entry.mineral and first.mineral and entry.mineral != first.mineral
        doubtful = entry.computed or first.computed or polytype or named_apart
        return not doubtful and bool(abs(found.strains).max() < _SAME_CELL)
    pair = (entry, first)
    if any(e.pressure > 1 for e in pair):
        return True
    soft = any(e.computed for e in pair) and any(e.softness for e in pair)
    return found.is_one_structure(soft)


def lattice_of(entry: DatabaseEntry) -> crystal.Lattice:
    """Kept for a while, since a compound's entries come close together."""
    return _lattice(entry.packed)


@lru_cache(1024)
def _lattice(packed: bytes) -> crystal.Lattice:
    return crystal.Lattice(unpack(packed, "", "", ""))
