"""What is expected of one pattern: from the library, the temperature, the user and the series."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model._catalogue import Entry, Phase
from ..model._fit import Fit
from . import _cells
from ._cells import Heat
from ._offer import PhaseOffer
from ._ranges import CellLimits

_NO_COMPONENT = np.zeros(10)


@dataclass(frozen=True, eq=False)
class Expectation:
    """Priors of presence and of cell, for one pattern."""

    offer: PhaseOffer
    temperature: float | None
    """K."""
    reflection: bool
    kept: Collection[int] = ()
    """The library indices of the phases that the user says are present."""
    limits: Mapping[int, CellLimits] = field(default_factory=dict)
    """The user's ranges for cells, by library index."""
    seen: Mapping[Phase, np.ndarray] = field(default_factory=dict)
    """The strain that each phase had when the series was last firm about it."""
    followed: Collection[Phase] = ()
    """Those of them that were named in the last frame, which this one continues."""
    named: Mapping[Phase, np.ndarray] = field(default_factory=dict)
    """All that were named in that frame, with their parameters."""
    _log_priors: dict[frozenset[str], np.ndarray] = field(default_factory=dict, init=False)

    @property
    def heat(self) -> Heat:
        kelvin = None if self.temperature is None else round(self.temperature / 10) * 10.0
        return Heat.of(kelvin, self.reflection)

    def log_priors(self, others: Sequence[Entry]) -> np.ndarray:
        """The log odds of each of the library's phases, beside some that are present."""
        beside = frozenset[str]() if self.offer.elements else _elements(others)
        if beside not in self._log_priors:
            priors = self.offer.log_priors(self.temperature, beside)
            priors = priors.copy() if self.seen else priors
            # A compound that was seen may turn into its polymorph.
            for forms in map(self.offer.polymorphs, {phase.number for phase in self.seen}):
                priors[forms] += max(np.log(T.polymorph_weight) - priors[forms].max(), 0)
            self._log_priors[beside] = priors
        return self._log_priors[beside]

    def log_prior(self, phase: Phase, others: Sequence[Entry], *, remember: bool = True) -> float:
        """The same for one phase. With `remember`, its own past in the series counts."""
        prior = np.log(T.twin_weight) if phase.twin else self.log_priors(others)[phase.number]
        if remember and phase in self.seen:
            if phase in self.followed:
                return T.persistence
            prior = max(prior, np.log(T.twin_weight))
        return float(prior + T.hysteresis * (phase in self.named))

    def library_cells(self, indices: np.ndarray) -> np.ndarray:
        """The priors of the strain of many phases' first variants, from the library alone."""
        library = self.offer.library
        filed = _cells.Filed(
            computed=library.computed[indices],
            kelvin=library.temperature[indices],
            salt=self.offer.salts[indices],
            softness=library.softness[indices],
            soft=library.soft[indices].astype(float),
        )
        return _cells.filed_cells(filed, self.heat)

    def cells(self, entry: Entry, fit: Fit, *, remember: bool = True) -> np.ndarray:
        """The prior of one phase's strain, shape (7, 10), beside the other phases of a fit."""
        phase = entry.phase
        if phase.number in self.limits:
            stated = self.limits[phase.number].component(entry.peaks.structure)
            return np.array([stated, *[_NO_COMPONENT] * 6])
        step, leap, centre = 0.0, 0.0, np.zeros(6)
        if remember and phase in self.seen:
            step, leap = (0.7, 0.2) if phase in self.followed else (0.3, 0.1)
            centre = self.seen[phase]
        elif phase.twin:
            for other, theta in zip(fit.entries, fit.thetas, strict=True):
                if other.phase == phase._replace(twin=False):
                    leap, centre = 0.8, other.strain(theta)
        near = [_cells.component(_cells.STEP, step, centre)]
        near.append(_cells.component(_cells.LEAP, leap, centre))
        cells = np.concatenate([_filed(entry, self.offer.salts[phase.number], self.heat), near])
        cells[:5, _cells.WEIGHT] *= 1 - step - leap
        return cells

    def allows(self, entry: Entry, theta: np.ndarray) -> bool:
        """Whether a refined cell is within the user's range, if there is one."""
        limits = self.limits.get(entry.phase.number)
        return limits is None or limits.hold(entry.peaks.cell(theta))

    def by_elements(self, entries: Sequence[Entry]) -> float:
        """Log odds for a set of phases: it should hold the elements that the sample is said to."""
        return T.per_element * len(_elements(entries) & self.offer.elements)


def _elements(entries: Sequence[Entry]) -> frozenset[str]:
    return frozenset[str]().union(*(entry.elements for entry in entries))


@lru_cache(512)
def _filed(entry: Entry, salt: bool, heat: Heat) -> np.ndarray:
    structure = entry.peaks.structure
    row = (structure.computed, structure.temperature, salt, structure.softness, entry.soft)
    return _cells.filed_cells(_cells.Filed(*(np.array([value]) for value in row)), heat)[0]
