"""Whether two structures are one, strained: whatever their axes, origins and hydrogen."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from ._cell import centrings
from ._structure import Structure

_Q_MAX = 3.5  # Å⁻¹: further out, the atoms' small shifts matter more than their arrangement
_FEWEST = 40  # reflections, for which a small cell goes further
_SAME_ATOMS = 0.92  # unrelated arrangements on one lattice give cosines of 0.6 to 0.85
_STRAIN = 0.1  # of a solid solution, a hot sample or a computed cell, in any direction
_SOFT_STRAIN = 0.25  # of a computed cell between layers; no more is looked for


class Likeness(NamedTuple):
    """Of the best way to lay one lattice on the other."""

    cosine: float
    """Between the structure amplitudes, reflection by reflection."""
    strains: np.ndarray
    """The logarithms of the three principal stretches."""

    @property
    def same_atoms(self) -> bool:
        """Whether the atoms are arranged alike, however large the strain."""
        return self.cosine >= _SAME_ATOMS

    def is_one_structure(self, soft: bool = False) -> bool:
        """Whether substitution, heat or a calculation explains the rest; `soft` for layers."""
        _, middle, most = np.sort(abs(self.strains))
        return self.same_atoms and middle < _STRAIN and most < (_SOFT_STRAIN if soft else _STRAIN)


class Lattice:
    """A structure's amplitudes on the reciprocal lattice of its reduced primitive cell."""

    def __init__(self, structure: Structure) -> None:
        heavy, translations = _heavy_atoms(structure)
        axes = _shortest_basis(structure.axes, translations)
        self.metric = axes.T @ axes
        volume = structure.volume / len(translations)
        q_max = max(_Q_MAX, (12 * np.pi**2 * _FEWEST / volume) ** (1 / 3))
        lengths = np.sqrt(self.metric.diagonal())
        self.limits = (1.3 * q_max * lengths / (2 * np.pi)).astype(int) + 1
        steps = [np.arange(-limit, limit + 1) for limit in self.limits]
        xyz = structure.xyz[heavy] @ np.linalg.solve(axes, structure.axes).T
        h, k, m = (np.exp(2j * np.pi * np.outer(steps[i], xyz[:, i])) for i in range(3))
        electrons = (structure.numbers * structure.occupancy)[heavy]
        self.amplitudes = abs((h[:, None] * k * electrons) @ m.T).astype(np.float32)
        hkl = np.stack(np.meshgrid(*steps, indexing="ij"), axis=-1).reshape(-1, 3)
        hkl = hkl[len(hkl) // 2 + 1 :]
        self.hkl = hkl.astype(np.int16)[
            2 * np.pi * np.linalg.norm(hkl @ np.linalg.inv(axes), axis=1) < q_max
        ]

    def at(self, hkl: np.ndarray) -> np.ndarray:
        """The amplitudes of reflections, given along the last axis."""
        places = np.clip(hkl + self.limits, 0, 2 * self.limits)
        return self.amplitudes[places[..., 0], places[..., 1], places[..., 2]]


def compare(first: Lattice, second: Lattice) -> Likeness | None:
    """None if no moderate strain takes one lattice to the other."""
    changes, inverses = _changes_of_basis()
    metrics = changes.transpose(0, 2, 1) @ second.metric @ changes
    scale = (np.linalg.det(second.metric) / np.linalg.det(first.metric)) ** (1 / 3)
    unit = np.linalg.inv(np.linalg.cholesky(first.metric))
    # At one volume, the trace of a stretch's square is 3, and grows with any change of shape.
    shape = metrics.reshape(-1, 9) @ (unit.T @ unit).ravel() / scale
    near = np.argsort(shape)[:48]
    near = near[shape[near] < 3 + 2 * _SOFT_STRAIN**2]
    if not len(near):
        return None
    ours, theirs = first.at(first.hkl), second.at(first.hkl @ inverses[near])
    norms = np.linalg.norm(theirs, axis=1) * np.linalg.norm(ours)
    cosines = theirs @ ours / np.maximum(norms, 1e-12)
    best = np.argmax(cosines > cosines.max() - 0.02)
    strains = np.log(np.linalg.eigvalsh(unit @ metrics[near[best]] @ unit.T)) / 2
    return Likeness(float(cosines[best]), strains)


def primitive_atoms(structure: Structure) -> float:
    """How many atoms other than hydrogen the primitive cell holds."""
    heavy, translations = _heavy_atoms(structure)
    return float(structure.occupancy[heavy].sum() / len(translations))


def _heavy_atoms(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """Which they are, and the translations among them."""
    heavy = structure.numbers >= min(2, structure.numbers.max())
    kinds = structure.numbers * 1000 + (structure.occupancy * 100).round()
    return heavy, centrings(structure.axes, structure.xyz[heavy], kinds[heavy])


def _shortest_basis(axes: np.ndarray, translations: np.ndarray) -> np.ndarray:
    """The three shortest independent vectors of a lattice, which are a basis of it."""
    vectors = (_NEIGHBOURS[:, None] + translations).reshape(-1, 3) @ axes.T
    vectors = vectors[np.argsort(np.einsum("ij,ij->i", vectors, vectors))[1:]]
    normals = np.cross(vectors[0], vectors)
    second = np.argmax(abs(normals).sum(axis=1) > 1e-3)
    third = np.argmax(abs(vectors @ normals[second]) > 1e-2)
    return vectors[[0, second, third]].T


_NEIGHBOURS = np.array(list(itertools.product(range(-2, 3), repeat=3)))


@cache
def _changes_of_basis() -> tuple[np.ndarray, np.ndarray]:
    """Those that can take a reduced basis to a nearly reduced one, and their inverses."""
    changes = np.array(list(itertools.product((-1.0, 0.0, 1.0), repeat=9))).reshape(-1, 3, 3)
    changes = changes[np.linalg.det(changes).round() == 1]
    return changes, np.linalg.inv(changes).round().astype(int)
