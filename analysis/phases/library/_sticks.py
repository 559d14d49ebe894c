"""Each phase's strongest reflections, for a search of the whole library at once."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..crystal._structure import Structure

STICKS = 24
Q_MAX = 7.0
"""Å⁻¹."""
_FAULTED = 0.3  # what stacking faults usually leave of the lines of cation order, as in Li2MnO3
_ROWS, _COLUMNS = [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]
_NORM = np.sqrt([1, 1, 1, 2, 2, 2])


class Sticks(NamedTuple):
    """24 lines, strongest first, padded with zeros. A library's have a row for each phase."""

    q: np.ndarray
    """Å⁻¹."""
    area: np.ndarray
    """As `Reflections.area` without anomalous terms, relative to the phase's strongest.

    Lines that stacking faults weaken count for less.
    """
    dyads: np.ndarray
    """As `dyads_of`, in half precision: under a strain, a line moves by -Q × dyad · strain."""


def dyads_of(structure: Structure, directions: np.ndarray) -> np.ndarray:
    """The outer products of Cartesian unit vectors with themselves, averaged over the Laue group.

    The last axis is xx, yy, zz, √2 yz, √2 xz and √2 xy, in the frame of `Structure.axes`.
    """
    turns = structure.axes @ structure.rotations @ np.linalg.inv(structure.axes)
    left, right = turns[:, _ROWS].transpose(1, 2, 0), turns[:, _COLUMNS].transpose(1, 0, 2)
    forms = (left @ right).reshape(6, 9) * (_NORM[:, None] / len(turns))
    outer = directions[..., :, None] * directions[..., None, :]
    return outer.reshape(*directions.shape[:-1], 9) @ forms.T


def soft_dyad(structure: Structure) -> np.ndarray:
    """Of `Structure.soft_direction`."""
    return dyads_of(structure, structure.soft_direction)


@lru_cache(8192)
def sticks_of(structure: Structure) -> Sticks:
    """One structure's strongest lines up to Q = 7 Å⁻¹."""
    from ..crystal._reflections import reflections_of, superlattices

    found = reflections_of(structure, Q_MAX, None)
    sticks = Sticks(
        q=np.zeros(STICKS, np.float32),
        area=np.zeros(STICKS, np.float32),
        dyads=np.zeros((STICKS, 6), np.float16),
    )
    if not len(found.q):
        return sticks
    dyads = dyads_of(structure, found.directions)
    # Reflections that no strain parts are one line.
    new = np.ones(len(dyads), bool)
    new[1:] = (np.diff(found.q) > 1e-6) | (abs(np.diff(dyads, axis=0)).max(axis=1) > 1e-3)
    first = np.flatnonzero(new)
    faulted = found.area * np.where(superlattices(structure, found)[1], _FAULTED, 1)
    q, area = found.q[first], np.add.reduceat(faulted, first)
    # Weighting by Q keeps a large cell's low lines from taking every place. Few patterns
    # start below 0.5 Å⁻¹.
    chosen = np.argsort(-area * np.minimum(q, 5) * np.minimum(q / 0.5, 1) ** 6)[:STICKS]
    chosen = chosen[np.argsort(-area[chosen])]
    sticks.q[: len(chosen)] = q[chosen]
    sticks.area[: len(chosen)] = area[chosen] / area[chosen[0]]
    sticks.dyads[: len(chosen)] = dyads[first[chosen]]
    return sticks
