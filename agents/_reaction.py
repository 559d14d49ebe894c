"""The condition that a reaction is complete."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..analysis import InputError, Pattern, Result
from ._conditions import Checked, Setup, check_names, check_share, remains
from ._findings import Kind, Part, ambiguous, leftover, listed, parts_of, share_of, unknown

_PEAK_WIDTH = 0.4  # Å⁻¹; what is wider is a halo
_MOST_HALO = 0.25  # of the area under the first frame's peaks
_GROWTH = 1.5  # times its first amount, beyond which a phase is no bystander


@dataclass
class ReactionComplete(Checked):
    """The reactants, seen in an earlier frame, have turned into the products and nothing else.

    What else the first frame holds, such as a standard, may stay but not grow.

    Parameters
    ----------
    reactants, products
        One or several phases, crystals or clusters, each by name or formula.
    left
        The share of the sample that reactants, or new phases other than products, may still be.
    least_yield
        The mass of the products gained over that of the reactants lost. Less means melting.
    unexplained
        By how much the unexplained peaks' share of the pattern may have grown.
    """

    reactants: str | Sequence[str]
    products: str | Sequence[str]
    left: float = 0.01
    least_yield: float = 0.5
    unexplained: float = 0.03
    finding: str = field(default="", init=False, repr=False)
    _first: Result | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.reactants = _as_list(self.reactants)
        self.products = _as_list(self.products)
        if not self.reactants or not self.products:
            raise InputError("a reaction needs its reactants and its products; name both")
        check_share("left", self.left)
        check_share("unexplained", self.unexplained)

    def check(self, setup: Setup) -> None:
        """Raise InputError unless the analysis can name the reactants and the products."""
        check_names(setup.settings, [*self.reactants, *self.products])

    def __call__(self, result: Result) -> bool:
        if self._first is None and any(part.maybe(self.reactants) for part in parts_of(result)):
            self._first = result
        doubt = self._doubt(result)
        self.finding = doubt or "the reaction is complete"
        if share := leftover(result):
            self.finding += f" ({share:.0%} of the peaks are unexplained)"
        return not doubt

    def _doubt(self, result: Result) -> str:
        now = parts_of(result)
        if self._first is None:
            return f"no reactant has been seen; the beam holds {listed(now)}"
        first = parts_of(self._first)
        kinds: set[Kind] = {part.kind for part in first if part.maybe(self.reactants)}
        if doubt := unknown(result, kinds):
            return doubt
        if "phase" in kinds and leftover(result) > leftover(self._first) + self.unexplained:
            return "an unknown phase has formed"
        if doubt := remains(result, self.reactants, self.left):
            return doubt
        if missing := [name for name in self.products if not any(p.surely([name]) for p in now)]:
            if any(part.maybe(missing[:1]) for part in now):
                return ambiguous(missing[0])
            return f"{' + '.join(missing)} has not formed"
        named = [*self.reactants, *self.products]
        before = {(part.kind, part.called): part for part in first}
        others = [
            part
            for part in now
            if not part.called.among(named) and _is_new(part, before.get((part.kind, part.called)))
        ]
        if share_of(others) > self.left:
            return f"{listed(others)} has formed, which is not a product"
        if "phase" not in kinds:
            return ""
        lost = _mass(first, self.reactants) - _mass(now, self.reactants)
        gained = _mass(now, self.products) - _mass(first, self.products)
        if gained < self.least_yield * lost:
            return "too little product has formed for the reactant lost, as in melting"
        assert self._first.pattern and result.pattern
        if _halo(self._first.pattern, result.pattern) > _MOST_HALO:
            return "a halo has grown, as in melting"
        return ""


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _is_new(part: Part, before: Part | None) -> bool:
    """An intermediate that had begun to form by the first frame is no bystander."""
    if before is None:
        return True
    if part.mass and before.mass:
        return part.mass > _GROWTH * before.mass
    return part.share > _GROWTH * before.share


def _mass(parts: Sequence[Part], names: Sequence[str]) -> float:
    return sum(part.mass or 0.0 for part in parts if part.maybe(names))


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
    peaks = (curves[0] - before).sum()
    lit = before > 0.1 * np.median(curves[0])
    # The flux is read where the floor has risen least. A subtracted background leaves no floor.
    floored = lit.any() and "background" not in first.corrections and before.sum() > 0.2 * peaks
    flux = (
        np.quantile(after[lit] / before[lit], 0.2) if floored else curves[1].sum() / curves[0].sum()
    )
    return float(np.maximum(after - flux * before, 0).sum() / (flux * peaks))
