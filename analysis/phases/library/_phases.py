"""A library's phases: those of an index, and those held as structures."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, overload

import numpy as np

from ..crystal._formula import parse_formula
from ..crystal._structure import Structure
from ._index import COLUMNS, Index, element_mask
from ._sticks import soft_dyad, sticks_of

Variants = tuple[Structure, ...]


def _volatile(variants: Variants) -> bool:
    from ..crystal._bonds import is_volatile

    return is_volatile(variants[0])


def _entries(variants: Variants) -> tuple[int, int]:
    computed = sum(variant.computed for variant in variants)
    return len(variants) - computed, computed


def _elements(variants: Variants) -> tuple[int, int]:
    return element_mask(parse_formula(variants[0].formula) or variants[0].elements.tolist())


_FROM_STRUCTURES: dict[str, Callable[[Variants], Any]] = {
    "computed": lambda variants: all(variant.computed for variant in variants),
    "temperature": lambda variants: variants[0].temperature,
    "pressure": lambda variants: variants[0].pressure,
    "entries": _entries,
    "common": lambda variants: True,
    "volatile": _volatile,
    "softness": lambda variants: variants[0].softness,
    "elements": _elements,
    "soft": lambda variants: soft_dyad(variants[0]),
    "q": lambda variants: sticks_of(variants[0]).q,
    "area": lambda variants: sticks_of(variants[0]).area,
    "dyads": lambda variants: sticks_of(variants[0]).dyads,
}


class Phases(Sequence[Variants]):
    """Each phase's variants. `held` come in place of the index's, or follow them."""

    def __init__(self, stored: Index | None, held: Mapping[int, Variants]) -> None:
        self.stored, self.held = stored, held
        self._indexed = stored.size if stored else 0
        self._size = max(self._indexed, max(held, default=-1) + 1)
        # The fit's caches know a structure by its identity, so a phase must not be decoded anew.
        self._decoded = lru_cache(8192)(stored.variants) if stored else None

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, index: int) -> Variants: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Variants, ...]: ...
    def __getitem__(self, index: int | slice) -> Variants | tuple[Variants, ...]:
        if isinstance(index, slice):
            return tuple(self[phase] for phase in range(self._size)[index])
        phase = range(self._size)[index]
        if phase in self.held or self._decoded is None:
            return self.held[phase]
        return self._decoded(phase)

    def column(self, name: str) -> np.ndarray:
        """One of `COLUMNS`, for every phase."""
        if self.stored and not self.held:
            return self.stored.arrays[name]
        dtype, shape = COLUMNS[name]
        values = np.zeros((self._size, *shape), dtype)
        for phase, variants in self.held.items():
            values[phase] = _FROM_STRUCTURES[name](variants)
        if self.stored and name == "common":
            values[: self._indexed] |= self.stored.arrays[name]
        elif self.stored and name == "computed":
            unchanged = np.setdiff1d(np.arange(self._indexed), list(self.held))
            values[unchanged] = self.stored.arrays[name][unchanged]
        elif self.stored:
            values[: self._indexed] = self.stored.arrays[name]
        return values

    def words(self, name: str) -> list[str]:
        """Every phase's `name`, `formula` or `mineral`."""
        stored = getattr(self.stored, name + "s") if self.stored else []
        added = range(self._indexed, self._size)
        return stored + [getattr(self.held[phase][0], name) for phase in added]
