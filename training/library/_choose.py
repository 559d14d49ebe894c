"""What a library keeps of a compound's entries: a name, a formula and a few variants."""

from collections import Counter

import numpy as np

from ...analysis.phases import crystal
from ...analysis.phases.library import IndexedPhase
from ._entries import DatabaseEntry
from ._merge import PURE, Compound, composition, lacks_hydrogen, lattice_of, standing

MOST_VARIANTS = 4
_OTHER_CELL = 0.007  # strain; the fit finds a nearer cell by itself
_OTHER_AMPLITUDES = 0.015  # of their cosine
_CARE = 0.004  # the relative error in volume that one decimal place less in a cell stands for
_WITNESSES = 6
_CRUSHED = 2.0  # GPa; such cells help nobody who has a measurement in a room


def phase_of(compound: Compound, taken: set[str]) -> IndexedPhase:
    """Its name is added to `taken`, and differs from those that are there."""
    variants = _variants(compound)
    leader = variants[0]
    formula = compound.members[0].formula if compound.common else _formula(compound.members)
    mineral = max(compound.minerals, key=compound.minerals.__getitem__, default="")
    name = compound.name
    if not name:
        words = crystal.salt_formula(formula), leader.symbol, mineral[:1].lower() + mineral[1:]
        name = " ".join(filter(None, words))
        if name in taken:
            name = f"{name} ({leader.source})"
        while name in taken:
            name += "'"
    taken.add(name)
    return IndexedPhase(
        name=name,
        formula=formula,
        mineral=mineral,
        aliases="\t".join(dict.fromkeys(compound.aliases)),
        variants=[variant.packed for variant in variants],
        computed=not compound.counts[0],
        temperature=leader.temperature,
        pressure=leader.pressure,
        entries=(compound.counts[0], compound.counts[1]),
        common=compound.common,
        volatile=leader.volatile
        and crystal.is_volatile(leader._replace(formula=formula).structure()),
        softness=leader.softness,
        soft=np.frombuffer(leader.soft, np.float16),
        q=np.frombuffer(leader.sticks[0], np.float32),
        area=np.frombuffer(leader.sticks[1], np.float32),
        dyads=np.frombuffer(leader.sticks[2], np.float16).reshape(-1, 6),
    )


def _formula(members: list[DatabaseEntry]) -> str:
    """Of the purest, with the hydrogen that those who located it agree on."""
    if len(members) == 1:
        return members[0].formula
    ideal = composition(members[0].formula)[0]
    votes = Counter(entry.formula for entry in members if composition(entry.formula)[0] == ideal)
    return max(votes, key=lambda f: (not lacks_hydrogen(f), composition(f)[1] > 0, votes[f]))


def _variants(compound: Compound) -> list[DatabaseEntry]:
    """The best entry, then those that differ most from the ones chosen."""
    members = compound.members
    if len(members) == 1:
        return members
    leader = _leader(members)
    # The library that is extended chose its leader from more entries than it kept.
    settled = compound.common or (compound.name and standing(members[0]) <= standing(leader))
    chosen = [members[0] if settled else leader]
    others = [entry for entry in members if entry is not chosen[0]]
    in_a_room = any(standing(entry) == (False, 0) for entry in members)
    others = [entry for entry in others if not (in_a_room and entry.pressure > _CRUSHED)]
    if chosen[0].computed and not all(entry.computed for entry in members):
        chosen.append(leader)
    distance = np.full(len(others), np.inf)
    for number in range(MOST_VARIANTS):
        if number == len(chosen):
            useful = [i for i in np.argsort(-distance, kind="stable") if distance[i] > 1]
            if not useful:
                break
            best = min(useful, key=lambda i: (others[i].computed, standing(others[i])[1] > 0))
            chosen.append(others[best])
        for i in np.flatnonzero(distance > 1):
            distance[i] = min(distance[i], _distance(chosen[number], others[i], in_a_room))
    return chosen


def _leader(members: list[DatabaseEntry]) -> DatabaseEntry:
    """Of the best standing and the purest, a modern one that the others bear out."""
    ideal = composition(members[0].formula)[0]
    groups = Counter(crystal.powder_number(entry.space_group) for entry in members)

    def rank(entry: DatabaseEntry) -> tuple[object, ...]:
        computed, remoteness = standing(entry)
        impurity = entry.impurity + (composition(entry.formula)[0] != ideal)
        conditions = computed, round(remoteness, 1), remoteness > 0
        return (
            *conditions,
            -groups[crystal.powder_number(entry.space_group)],
            round(impurity / (2 * PURE)),
        )

    least = min(map(rank, members))
    best = [entry for entry in members if rank(entry) == least]
    if len(best) == 1:
        return best[0]
    if best[0].computed:  # Most functionals make cells too large.
        return min(best, key=lambda entry: entry.volume)
    care = np.array([_care(entry) for entry in best])
    volumes = np.log([entry.volume for entry in best])
    typical = np.median(volumes[care >= np.median(care)])
    faults = abs(volumes - typical) + _CARE * (care.max() - care)
    witnesses = best[:: len(best) // _WITNESSES + 1] + [e for e in members if e.computed][:1]
    finalists = np.argsort(faults, kind="stable")[:4]
    return best[min(finalists, key=lambda i: faults[i] + _dissent(best[i], witnesses))]


def _care(entry: DatabaseEntry) -> int:
    """The decimal places of a measured cell, up to four, and one more for refined displacements."""
    places = max(
        len(f"{length:.4f}".rstrip("0").split(".")[1]) for length in entry.structure().cell[:3]
    )
    return places + entry.refined


def _dissent(entry: DatabaseEntry, witnesses: list[DatabaseEntry]) -> float:
    """In amplitudes, and in cell as far as two measurements of one sample may differ."""
    likeness = (crystal.compare(lattice_of(entry), lattice_of(other)) for other in witnesses)
    gaps = [1 - f.cosine + 3 * min(abs(f.strains).max(), _OTHER_CELL) if f else 0 for f in likeness]
    return float(np.mean(np.array(gaps)))


def _distance(chosen: DatabaseEntry, other: DatabaseEntry, in_a_room: bool) -> float:
    """Above 1 where the other is worth keeping too."""
    found = crystal.compare(lattice_of(chosen), lattice_of(other))
    if found is None:
        return 0.0
    # Beside a measured cell a computed one is only an error, but its atoms may be better.
    strain = 0 if other.computed and in_a_room else abs(found.strains).max()
    return float(max(strain / _OTHER_CELL, (1 - found.cosine) / _OTHER_AMPLITUDES))
