"""A structure's reflections, split by element, and the strains that its symmetry allows."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from .._form_factors import form_factor
from ..clusters import COUNTING_Q, metals_among
from ..phases import Structure, partial_sums

MOST_STRAIN = 0.05


class PairLattice:
    """All of one crystal that a fit does not change, for data that end at `qmax` Å⁻¹.

    `composition` is what the G(r) was normalised by; without it, the crystal's own.
    """

    def __init__(
        self, structure: Structure, qmax: float, composition: Mapping[str, float] | None
    ) -> None:
        self.structure = structure
        hkl, multiplicity, symbols, sums = partial_sums(structure, qmax * (1 + MOST_STRAIN))
        self.symbols = list(symbols)
        self._held = (structure.elements == np.array(self.symbols)[:, None]) * structure.occupancy
        amounts = dict(zip(self.symbols, self._held.sum(axis=1).tolist(), strict=True))
        self._composition = composition or amounts
        self._atoms = sum(amounts.values())
        present = np.abs(sums).max(axis=0, initial=0) > 1e-4
        vectors = hkl[present] @ (2 * np.pi * np.linalg.inv(structure.axes))
        q = np.linalg.norm(vectors, axis=1)
        self.q = q
        self.strains = _allowed_strains(structure)
        """Cartesian tensors: uniform expansion first, and then those that keep the volume."""
        self.shifts = -2 * np.einsum("hi,sij,hj->hs", vectors, self.strains, vectors)
        """The change of each Q² for a unit of each strain."""
        weight = 4 * np.pi * multiplicity[present] / (structure.volume * self._atoms * q)
        self.amplitudes = np.ascontiguousarray((sums[:, present] * self._relative(q)).T)
        self.amplitudes *= np.sqrt(weight)[:, None]
        """By reflection and element. The square of their sum is the height of sin(Q r) in G."""
        per_scale = 1 / (self._atoms * self._mean_factor(np.array([COUNTING_Q]))[0] ** 2)
        self.metal_per_scale = per_scale * sum(amounts[each] for each in metals_among(amounts))
        self.mass_per_scale = per_scale * structure.mass
        self._self_terms: dict[tuple[float, int], np.ndarray] = {}

    def self_terms(self, step: float, count: int) -> np.ndarray:
        """Each atom's pairing with itself, which G leaves out: by point of Q and two elements."""
        if (step, count) not in self._self_terms:
            q = step * np.arange(count)
            f = self._relative(q).T
            pairs = f[:, :, None] * f[:, None] * self._shared_sites
            self._self_terms[step, count] = pairs * (2 / np.pi * step * q)[:, None, None]
        return self._self_terms[step, count]

    def cell(self, strain: np.ndarray) -> np.ndarray:
        """a, b, c in Å and α, β, γ in degrees, under these amounts of `strains`."""
        axes = self.structure.axes
        reciprocal = np.eye(3) - 2 * np.tensordot(strain, self.strains, 1)
        metric = axes.T @ np.linalg.solve(reciprocal, axes)
        lengths = np.sqrt(metric.diagonal())
        cosines = (metric / np.outer(lengths, lengths))[[1, 0, 0], [2, 2, 1]]
        return np.concatenate([lengths, np.degrees(np.arccos(cosines))])

    @cached_property
    def cell_slopes(self) -> np.ndarray:
        """The change of each of the cell's six values for a unit of each strain."""
        steps = 1e-4 * np.eye(len(self.strains))
        return np.array([self.cell(step) - self.cell(-step) for step in steps]).T.round(10) / 2e-4

    @cached_property
    def _shared_sites(self) -> np.ndarray:
        _, site = np.unique(self.structure.xyz.round(3) % 1, axis=0, return_inverse=True)
        held = np.array([np.bincount(site, row) for row in self._held])
        return held @ held.T / self._atoms

    def _mean_factor(self, q: np.ndarray) -> np.ndarray:
        amounts = np.array(list(self._composition.values()))
        return amounts @ np.array([form_factor(s, q) for s in self._composition]) / amounts.sum()

    def _relative(self, q: np.ndarray) -> np.ndarray:
        return np.array([form_factor(symbol, q) for symbol in self.symbols]) / self._mean_factor(q)


def _allowed_strains(structure: Structure) -> np.ndarray:
    turns = structure.axes @ structure.rotations @ np.linalg.inv(structure.axes)
    every = np.eye(9).reshape(9, 3, 3)
    every = (every + every.transpose(0, 2, 1)) / 2
    kept = (turns[:, None] @ every @ turns.transpose(0, 2, 1)[:, None]).mean(axis=0)
    kept -= np.eye(3) * np.trace(kept, axis1=1, axis2=2)[:, None, None] / 3
    _, sizes, shapes = np.linalg.svd(kept.reshape(9, 9))
    return np.concatenate([np.eye(3)[None], shapes[sizes > 0.5].reshape(-1, 3, 3)])
