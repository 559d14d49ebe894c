"""Which phases are on offer for a sample, and how likely each is before the data are seen."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property, lru_cache

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..library._index import element_mask
from ..library._library import Library
from ._cells import ROOM

EVERYWHERE = frozenset({"O", "H", "C", "N"})
"""Air and water may add these to any sample."""
_COLD = 250.0  # K: below, a gas or liquid may be frozen
_HOT = 500.0  # K: a structure measured only above may not survive cooling
_GLOWING = 800.0  # K: few hydrates, hydroxides or ammonium salts last beyond
_FEWEST_KIN = 10.0  # common compounds that any chemistry has, in the library or not
_SQUEEZED = 1.0  # GPa


class PhaseOffer:
    """A library's phases for a sample of known elements, or of any.

    `declared` are the indices of those that the user has named, whatever their elements.
    """

    def __init__(
        self, library: Library, elements: Collection[str], declared: Collection[int]
    ) -> None:
        self.library = library
        self.elements = frozenset(elements)
        self.declared = frozenset(declared)
        allowed = np.arange(len(library))
        if elements:
            allowed = library.offered(self.elements | EVERYWHERE)
        self.indices = np.union1d(allowed, list(declared)).astype(int)
        self._elements = library.phases.column("elements")
        self._log_priors = lru_cache(32)(self._compute_priors)

    def log_priors(self, temperature: float | None, beside: frozenset[str]) -> np.ndarray:
        """The log odds that each of the library's phases is present.

        `temperature` is in K, and `beside` are the elements of the sample's other phases.
        """
        kelvin = ROOM if temperature is None else temperature
        ranges = (kelvin < _COLD, kelvin > _HOT, kelvin > _GLOWING)
        return self._log_priors(*ranges, beside)

    def _compute_priors(
        self, cold: bool, hot: bool, glowing: bool, beside: frozenset[str]
    ) -> np.ndarray:
        library, weights = self.library, self._weights.copy()
        if not cold:
            weights[library.volatile] *= T.unstable_weight
        if not hot:
            weights[(library.temperature > _HOT) & ~library.common] *= T.out_of_place_weight
        if glowing:
            weights[self._holding("H")] *= T.out_of_place_weight
        # A few unlikely phases do not become likely because nothing else is offered.
        shares = weights / max(weights[self.indices].sum(), T.mineral_weight)
        if beside:
            kin = library.offered(beside | EVERYWHERE)
            kin = kin[~self._unweathered(beside)[kin]]
            shares *= 1 - T.same_chemistry
            shares[kin] += T.same_chemistry * weights[kin] / max(weights[kin].sum(), _FEWEST_KIN)
        priors = np.log(np.minimum(T.phases_per_sample * shares, 1))
        priors[list(self.declared)] = 0
        return priors

    def polymorphs(self, index: int) -> np.ndarray:
        """The indices of the offered phases that have this one's formula, its own among them."""
        return np.array(sorted({index, *self._by_formula.get(self.library.formulas[index], ())}))

    def family(self, index: int, alike: Collection[int]) -> float:
        """How many other compounds some phases are. One that is out of place counts for less."""
        formulas = self.library.formulas
        counts = {formulas[i]: self._in_place[i] for i in alike if formulas[i] != formulas[index]}
        return float(sum(counts.values()))

    def against_relatives(self, index: int, lines: int, family: float) -> float:
        """The log odds of a phase against a like compound that the library lacks.

        Few phases of few elements were chosen for the sample. Many were not, and the fewer
        `lines` one of those shows, the more easily something unlisted gives the same. A
        `family` of listed compounds that fit as well has unlisted members too.
        """
        few_lines = min(10 / max(lines, 1), 1)
        unchosen = T.unchosen * min(len(self.indices) / 200, 1) * few_lines**2
        # More elements give more compounds, and a larger library lacks fewer. Among few elements,
        # only a simple structure has another way to be made.
        by_elements = T.relatives * self._breadth**2 * min(50 / len(self.indices), 1) ** 0.5
        by_elements *= few_lines if self._breadth <= 1 else 1
        lacking = max(by_elements, unchosen, T.unlisted * family)
        relatives = lacking * self._typical_weight
        return float(np.log(self._weights[index] / relatives))

    @cached_property
    def _by_formula(self) -> dict[str, list[int]]:
        groups, formulas = defaultdict(list), self.library.formulas
        for index in self.indices.tolist():
            groups[formulas[index]].append(index)
        return groups

    @cached_property
    def _filed_weights(self) -> np.ndarray:
        """How likely each phase is in any sample, by how it came into the library."""
        library = self.library
        measured, computed = library.entries.T
        weights = T.mineral_weight * np.minimum(measured + computed / 4, 30).clip(1) ** 0.7
        weights[library.computed] *= T.computed_weight
        weights[library.pressure > _SQUEEZED] *= T.out_of_place_weight
        return np.where(library.common, 1.0, weights)

    @cached_property
    def _weights(self) -> np.ndarray:
        library, weights = self.library, self._filed_weights * self._in_place
        # Of a compound's many computed forms, few were ever made.
        for forms in self._by_formula.values():
            if len(forms) > 1 and (computed := [i for i in forms if library.computed[i]]):
                weights[computed] /= np.sqrt(len(computed))
        return weights

    @cached_property
    def _in_place(self) -> np.ndarray:
        """What multiplies each phase's odds for the elements that the sample does not list."""
        factors = np.ones(len(self.library))
        if self.elements:
            for unlisted in EVERYWHERE - self.elements:
                # Oxygen often goes without saying.
                factors[self._holding(unlisted)] *= (
                    0.5 if unlisted == "O" else T.out_of_place_weight
                )
            factors[self._unweathered(self.elements)] *= T.out_of_place_weight
        return factors

    def _unweathered(self, elements: frozenset[str]) -> np.ndarray:
        """Which phases need H, C or N beyond some elements, and are not made by air or water.

        Those make hydrates and carbonates, but no hydride or carbide.
        """
        return self._holding(*EVERYWHERE - elements - {"O"}) & ~self._holding("O")

    @cached_property
    def salts(self) -> np.ndarray:
        """Whether each phase is weakly bound, and so expands much in heat."""
        oxyanions = self._holding("C", "N", "S") & self._holding("O")
        return oxyanions | self._holding("H", "F", "Cl", "Br", "I")

    def _holding(self, *elements: str) -> np.ndarray:
        """Whether each phase holds any of the elements."""
        mask = np.array(element_mask(elements), np.uint64)
        return (self._elements[:, 0] & mask[0] | self._elements[:, 1] & mask[1]) > 0

    @cached_property
    def _breadth(self) -> float:
        """How many elements the sample may hold, over eight."""
        held = np.bitwise_count(np.bitwise_or.reduce(self._elements)).sum()
        return (len(self.elements) or int(held)) / 8

    @cached_property
    def _typical_weight(self) -> float:
        return float(np.median(self._filed_weights[self.indices]))
