"""What a spread is made of, point by point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

UNKNOWN = "unknown phase"
_ARRAYS = ("fractions", "sigma", "strain", "cells", "unexplained", "imbalance")


@dataclass(frozen=True, eq=False)
class Amounts:
    """The phases of a library, or components learnt from the patterns, at each point."""

    names: tuple[str, ...]
    formulas: tuple[str, ...]
    """Empty for a component, and for an "unknown phase like X", which fits too poorly to be X."""
    fractions: np.ndarray
    """Points × phases. Each row adds up to 1, or to 0 without peaks; NaN without a pattern.

    A phase's is by weight, among those identified. A component's is by its tallest peak.
    """
    sigma: np.ndarray
    """The standard uncertainty of each fraction, of which texture is the most in a film."""
    strain: np.ndarray
    """The mean relative expansion of each cell over its average; NaN where the phase is absent."""
    cells: np.ndarray
    """Points × phases × 6: a, b, c in Å and α, β, γ in degrees; NaN if absent or not known."""
    unexplained: np.ndarray
    """The share of each pattern's squared peaks, beyond the noise, that the fit leaves."""
    imbalance: np.ndarray
    """The share of each point's atoms that its phases do not account for; NaN if not known."""
    alternatives: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By name, the other phases that would fit nearly as well."""
    substrate: tuple[str, ...] = ()
    """What was fitted under the film, and is not counted."""

    def take(self, rows: np.ndarray) -> Amounts:
        """Return the amounts of some of the points."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def placed(self, rows: np.ndarray, count: int) -> Amounts:
        """Return these as some `rows` of `count` points, of which the others are NaN."""
        arrays = {}
        for name in _ARRAYS:
            arrays[name] = np.full((count, *getattr(self, name).shape[1:]), np.nan)
            arrays[name][rows] = getattr(self, name)
        return replace(self, **arrays)

    @staticmethod
    def join(parts: Sequence[Amounts]) -> Amounts:
        """Return the points of several, which have the same phases, one after another."""
        joined = {name: np.concatenate([getattr(a, name) for a in parts]) for name in _ARRAYS}
        return replace(parts[0], **joined)

    def tidied(self) -> Amounts:
        """Put the most abundant phase first, drop those found nowhere, and centre the strains."""
        totals = self.fractions.sum(axis=0)
        order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        if not any(self.formulas):  # Components are known by their numbers.
            order = np.sort(order)
        arrays = {name: getattr(self, name)[:, order] for name in _ARRAYS[:4]}
        arrays["strain"] -= np.nansum(shares(arrays["fractions"].T).T * arrays["strain"], axis=0)
        names, formulas = (tuple(each[k] for k in order) for each in (self.names, self.formulas))
        return replace(self, names=names, formulas=formulas, **arrays)


def shares(amounts: np.ndarray) -> np.ndarray:
    """Scale the last axis to add up to 1, unless it is all zero."""
    return amounts / np.maximum(amounts.sum(axis=-1, keepdims=True), 1e-300)
