"""Add a user's own structures to a library, as variants where they repeat a phase."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..crystal._structure import Structure
from ._phases import Phases

_SAME_CELL = 1e-3  # relative; two measurements of one sample agree better


def add_structures(phases: Phases, structures: Iterable[Structure]) -> tuple[Phases, list[str]]:
    """The larger library, and a sentence for each second cell. Measured structures lead."""
    held, size, notes = dict(phases.held), len(phases), []
    taken = set(phases.words("name"))
    by_formula = defaultdict(list)
    for phase, formula in enumerate(phases.words("formula")):
        by_formula[formula].append(phase)

    for structure in sorted(structures, key=lambda s: s.computed):
        alike = ((i, held.get(i) or phases[i]) for i in by_formula[structure.formula])
        phase, variants = next((p for p in alike if _same_phase(p[1][0], structure)), (size, ()))
        if not variants:
            while structure.name in taken:
                structure = replace(structure, name=structure.name + "'")
            taken.add(structure.name)
            by_formula[structure.formula].append(phase)
            size += 1
        elif any(_same_entry(variant, structure) for variant in variants):
            continue
        elif not (structure.computed and structure.source.startswith("mp-")):
            notes += _second_cell(structure, variants[0])
        held[phase] = (*variants, structure)
    return Phases(phases.stored, held), notes


def _second_cell(structure: Structure, leader: Structure) -> list[str]:
    from ..crystal._likeness import Lattice, compare

    found = compare(Lattice(leader), Lattice(structure))
    change = np.expm1(max(found.strains, key=abs)) if found else 0
    if abs(change) < _SAME_CELL:
        return []
    return [
        f"{structure.name} has the structure of {leader.name} with a cell up to {abs(change):.1%} "
        f"{'larger' if change > 0 else 'smaller'}, so it is kept as a second cell of that phase."
    ]


def _same_entry(a: Structure, b: Structure) -> bool:
    return a.name == b.name and np.array_equal(a.cell, b.cell) and len(a.xyz) == len(b.xyz)


def _linear_size(structure: Structure) -> float:
    return (structure.volume / structure.mass) ** (1 / 3)


def _same_phase(a: Structure, b: Structure) -> bool:
    """Of a leading structure and a later one, which have one formula."""
    if a.space_group != b.space_group or not (a.weighable and b.weighable):
        return False
    if _same_pattern(a, b):
        return True
    if a.computed or not b.computed:
        return False
    from ..crystal._likeness import Lattice, compare

    found = compare(Lattice(a), Lattice(b))
    return found is not None and found.is_one_structure(soft=bool(a.softness or b.softness))


def _same_pattern(a: Structure, b: Structure) -> bool:
    """The same strong reflections, to within a few percent."""
    from ..crystal._reflections import reflections_of

    size = _linear_size(b) / _linear_size(a)
    curves = []
    for structure, stretch in ((a, 1.0), (b, size)):
        found = reflections_of(structure, 5.0 / stretch, None)
        offsets = np.arange(-1.5, 1.7, 0.005)[:, None] - np.log(found.q * stretch)
        curves.append(np.exp(-0.5 * (offsets / 0.015) ** 2) @ found.area)
    overlap = curves[0] @ curves[1] / (np.linalg.norm(curves[0]) * np.linalg.norm(curves[1]) or 1)
    return abs(size - 1) < 0.035 and overlap > 0.9
