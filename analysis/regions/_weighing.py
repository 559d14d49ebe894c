"""The amounts at the points of a growing map."""

from typing import TYPE_CHECKING

import numpy as np

from ._likeness import PatternLikeness
from ._settings import MapSettings
from ._spread import Points
from .amounts._components import ShiftingComponents, explains
from .amounts._result import Amounts

if TYPE_CHECKING:
    from .amounts._phases import LibraryPhases


class Weighing:
    """Seeks phases or components when a map learns anew, and in between only weighs them."""

    def __init__(self, points: Points, settings: MapSettings) -> None:
        self._space, self._most = points.coordinates(), points.most_phases
        self._chemistry = None
        if settings.model is not None:
            from .amounts._phases import Chemistry

            self._chemistry = Chemistry(points, settings)
        self._phases: LibraryPhases | None = None
        self._components: ShiftingComponents | None = None
        self._amounts: Amounts | None = None

    def learn(
        self,
        likeness: PatternLikeness,
        patterns: np.ndarray,
        points: np.ndarray,
        wavelength: float | None,
    ) -> None:
        """Start again from the patterns of some points."""
        self._components = None
        if self._chemistry:
            self._phases = self._chemistry.finder(
                likeness.peaks, wavelength, self._space, self._most
            )
            self._amounts = self._phases.learn(patterns, points)
        elif likeness.mixing:
            components = ShiftingComponents(
                likeness.peaks, patterns, self._space[points], self._most
            )
            if explains(components(patterns, self._space[points])):
                self._components = components

    def amounts(self, patterns: list[np.ndarray], points: np.ndarray) -> Amounts | None:
        """Return those of all the points measured, if fields of them are to be the regions."""
        if self._components:
            return self._components(np.array(patterns), self._space[points])
        if self._phases and self._amounts and (known := len(self._amounts.fractions)) < len(points):
            new = self._phases.weigh(np.array(patterns[known:]), points[known:], neighbourly=False)
            self._amounts = Amounts.join([self._amounts, new])
        return self._amounts
