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
        elif abs(change := _linear_size(structure) / _linear_size(variants[0]) - 1) > _SAME_CELL:
            notes.append(
                f"{structure.name} has the structure of {variants[0].name} with a cell "
                f"{abs(change):.1%} {'larger' if change > 0 else 'smaller'}, "
                "so it is kept as a second cell of that phase."
            )
        held[phase] = (*variants, structure)
    return Phases(phases.stored, held), notes


def _same_entry(a: Structure, b: Structure) -> bool:
    return a.name == b.name and np.array_equal(a.cell, b.cell) and len(a.xyz) == len(b.xyz)


def _linear_size(structure: Structure) -> float:
    return (structure.volume / structure.mass) ** (1 / 3)


def _same_phase(a: Structure, b: Structure) -> bool:
    """One space group, and the same strong reflections to within a few percent."""
    if a.space_group != b.space_group or not (a.weighable and b.weighable):
        return False
    from ..crystal._reflections import reflections_of

    size = _linear_size(b) / _linear_size(a)
    curves = []
    for structure, stretch in ((a, 1.0), (b, size)):
        found = reflections_of(structure, 5.0 / stretch, None)
        offsets = np.arange(-1.5, 1.7, 0.005)[:, None] - np.log(found.q * stretch)
        curves.append(np.exp(-0.5 * (offsets / 0.015) ** 2) @ found.area)
    overlap = curves[0] @ curves[1] / (np.linalg.norm(curves[0]) * np.linalg.norm(curves[1]) or 1)
    return abs(size - 1) < 0.035 and overlap > 0.9
