"""Conditions for `hold_until`. Each says in `finding` what it made of the last result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..analysis import InputError, Pattern, Result

_PEAK_WIDTH = 0.4  # Å⁻¹; what is wider is a halo
_MOST_HALO = 0.25  # of the area under the first frame's peaks


class _Part(NamedTuple):
    name: str
    formula: str
    share: float | None
    mass: float | None
    """In the beam, on an arbitrary scale. None for a cluster."""

    def among(self, names: Sequence[str]) -> bool:
        return any(n in (self.name, self.formula) or self.name.startswith(f"{n}_") for n in names)


def _parts(result: Result) -> list[_Part]:
    if result.phases is None and result.clusters is None:
        raise InputError("nothing is being identified; give the profile [phases] or [clusters]")
    phases = result.phases.phases if result.phases else ()
    clusters = result.clusters.mixture if result.clusters else ()
    return [_Part(p.name, p.formula, p.weight_fraction, p.scale) for p in phases] + [
        _Part(c.name, c.formula, c.metal_share, None) for c in clusters
    ]


def _check_share(name: str, share: float) -> None:
    if not 0 <= share <= 1:
        raise InputError(f"{name} is {share}; give a fraction from 0 to 1, not a percentage")


def _listed(parts: Sequence[_Part]) -> str:
    return " + ".join(part.formula for part in parts) or "nothing known"


@dataclass
class Appears:
    """A phase or cluster, by name or formula, makes up at least a share of the sample."""

    name: str
    at_least: float = 0.02
    finding: str = field(default="", init=False, repr=False)

    def __post_init__(self) -> None:
        _check_share("at_least", self.at_least)

    def __call__(self, result: Result) -> bool:
        parts = _parts(result)
        shares = [1.0 if p.share is None else p.share for p in parts if p.among([self.name])]
        met = bool(shares) and sum(shares) >= self.at_least
        self.finding = f"{self.name} has appeared" if met else f"the beam holds {_listed(parts)}"
        return met


@dataclass
class ReactionComplete:
    """The reactants, seen in an earlier frame, have turned into the products and nothing else.

    Names are those of phases or clusters, or their formulas. What else the first frame holds,
    such as a standard, may stay but not grow.
    """

    reactants: str | Sequence[str]
    products: str | Sequence[str]
    left: float = 0.01
    """The share of the sample that reactants, or new phases other than products, may still be."""
    least_yield: float = 0.5
    """The mass of the products gained over that of the reactants lost. Less means melting."""
    finding: str = field(default="", init=False, repr=False)
    _first: Result | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.reactants, self.products = (
            [names] if isinstance(names, str) else list(names)
            for names in (self.reactants, self.products)
        )
        if not self.reactants or not self.products:
            raise InputError("a reaction needs its reactants and its products; name both")
        _check_share("left", self.left)

    def __call__(self, result: Result) -> bool:
        if self._first is None and any(part.among(self.reactants) for part in _parts(result)):
            self._first = result
        doubt = self._doubt(result)
        self.finding = doubt or "the reaction is complete"
        return not doubt

    def _doubt(self, result: Result) -> str:
        now = _parts(result)
        if self._first is None:
            return f"no reactant has been seen; the beam holds {_listed(now)}"
        first = _parts(self._first)
        crystalline = any(part.mass is not None for part in first if part.among(self.reactants))
        if crystalline and (result.phases is None or result.phases.unknown_phase):
            return "an unknown phase is present"
        if not crystalline and (result.clusters is None or result.clusters.unknown_cluster):
            return "an unknown cluster is present"
        if self._share(remaining := [p for p in now if p.among(self.reactants)]) > self.left:
            return f"{_listed(remaining)} is left"
        if missing := [name for name in self.products if not any(p.among([name]) for p in now)]:
            return f"{' + '.join(missing)} has not formed"
        named, before = [*self.reactants, *self.products], {part.name: part for part in first}
        others = [p for p in now if not p.among(named) and self._is_new(p, before.get(p.name))]
        if self._share(others) > self.left:
            return f"{_listed(others)} has formed, which is not a product"
        if not crystalline:
            return ""
        lost = _mass(first, self.reactants) - _mass(now, self.reactants)
        gained = _mass(now, self.products) - _mass(first, self.products)
        if gained < self.least_yield * lost:
            return "too little product has formed for the reactant lost, as in melting"
        assert self._first.pattern and result.pattern
        if _halo(self._first.pattern, result.pattern) > _MOST_HALO:
            return "a halo has grown, as in melting"
        return ""

    def _is_new(self, part: _Part, before: _Part | None) -> bool:
        """An intermediate that had begun to form by the first frame is no bystander."""
        if before is None:
            return True
        if part.mass and before.mass:
            return part.mass > 1.5 * before.mass
        return self._share([part]) > 1.5 * self._share([before])

    def _share(self, parts: Sequence[_Part]) -> float:
        return sum(1.0 if part.share is None else part.share for part in parts)


def _mass(parts: Sequence[_Part], names: Sequence[str]) -> float:
    return sum(part.mass or 0.0 for part in parts if part.among(names))


def _halo(first: Pattern, now: Pattern) -> float:
    """The diffuse scattering gained since the first pattern, over the area under its peaks."""
    from scipy.ndimage import grey_opening, uniform_filter1d

    q = np.linspace(first.q[0], min(first.q[-1], 6.0), 1000)
    width = round(_PEAK_WIDTH / (q[1] - q[0])) + 1
    curves = []
    for pattern in (first, now):
        known = np.isfinite(pattern.intensity)
        curves.append(uniform_filter1d(np.interp(q, pattern.q[known], pattern.intensity[known]), 5))
    before, after = (grey_opening(curve, size=width) for curve in curves)
    peaks, lit = (curves[0] - before).sum(), before > 0.1 * np.median(curves[0])
    # The flux is read where the floor has risen least. A subtracted background leaves no floor.
    floored = lit.any() and "background" not in first.corrections and before.sum() > 0.2 * peaks
    flux = (
        np.quantile(after[lit] / before[lit], 0.2) if floored else curves[1].sum() / curves[0].sum()
    )
    return float(np.maximum(after - flux * before, 0).sum() / (flux * peaks))
