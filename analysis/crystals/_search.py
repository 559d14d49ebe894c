"""Screen a library's crystals, and fit what looks promising over ever more of G(r)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ._fit import Crystal, CrystalFit, refine
from ._screen import Screen
from ._settings import CrystalSettings
from ._verdict import doubt, is_called_for
from ._window import Window

_SHORTLIST = 10
_LEAST_SCORE = 0.45  # of the best screened gain, to be on the shortlist
# How far each stage reaches in Å, its rounds, and how much more than the best a fit may leave.
# A cell that is 2% off is half a wave out at 30 Å, but can be brought in from 14 Å.
_STAGES = ((14.0, 5, 1.8), (28.0, 4, 1.4))
_TIED = 8.0  # of cost
_UNDECIDED = 0.5  # of the best misfit
_FAVOUR = 8.0  # of cost, for a crystal of the last frame
_WORTH_ANOTHER = 0.02  # of the signal's power, as misfit


@dataclass(frozen=True, eq=False)
class Found:
    """The best fit, and for each of its crystals the others that fit as well in its place."""

    fit: CrystalFit
    ties: tuple[tuple[Crystal, ...], ...]
    runners_up: tuple[CrystalFit, ...] = ()


def search(
    screen: Screen,
    window: Window,
    others: np.ndarray,
    settings: CrystalSettings,
    favoured: Sequence[Crystal] = (),
) -> Found | None:
    """The fewest crystals that fit beside these other curves; None if nothing correlates."""
    found = None
    frontier = refine(window, (), others, None, 1)
    ties: tuple[tuple[Crystal, ...], ...] = ()
    while len(frontier.crystals) < settings.max_crystals:
        fits = _with_one_more(screen, frontier, others, settings.qdamp, favoured)
        if not fits:
            break
        # A library's atoms are not exactly the sample's, so a third of the misfit decides nothing.
        limit = fits[0].cost(fits[0].facts) + _TIED
        near = fits[0].square + _UNDECIDED * fits[0].misfit
        tied = [fit for fit in fits if fit.cost(fits[0].facts) < limit or fit.square < near]
        best = min(tied, key=lambda fit: len(fit.crystals[-1].strain))  # the highest symmetry
        rest = [fit for fit in fits if fit is not best]
        if found and (doubt(best) or not is_called_for(best, frontier)):
            break
        ties = (*ties, tuple(fit.crystals[-1] for fit in tied if fit is not best))
        found = Found(best, ties, () if found else tuple(rest))
        frontier = best
        if best.misfit < max(_WORTH_ANOTHER * (window.y @ window.y), 0.3 * best.noise):
            break
    return found


def _with_one_more(
    screen: Screen,
    fit: CrystalFit,
    others: np.ndarray,
    qdamp: float | None,
    favoured: Sequence[Crystal],
) -> list[CrystalFit]:
    """This fit with each of the shortlisted crystals added, best first."""
    window = fit.window
    gains, trials = screen(window, fit.residual)
    held = {crystal.lattice.structure.name for crystal in fit.crystals}
    old = {c.lattice.structure.name: c for c in favoured if c.lattice.structure.name not in held}
    order = [n for n in np.argsort(-gains).tolist() if screen.structures[n].name not in held]
    starts = [
        screen.start(n, int(trials[n]), window)
        for n in order[:_SHORTLIST]
        if gains[n] > _LEAST_SCORE * gains[order[0]] and screen.structures[n].name not in old
    ]
    # The crystals that are there already keep their shape until the last stage.
    fixed = np.vstack([fit.curves, others])
    for rmax, rounds, most in _STAGES:
        part = window.up_to(rmax)
        fits = [refine(part, [crystal], fixed, qdamp, rounds) for crystal in starts]
        least = min((each.square for each in fits), default=0)
        starts = [each.crystals[0] for each in fits if each.square <= most * least]
    fits = [refine(window, [*fit.crystals, new], others, qdamp) for new in [*old.values(), *starts]]
    if not fits:
        return []
    facts = min(fits, key=lambda each: each.square).facts

    def cost(each: CrystalFit) -> float:
        return each.cost(facts) - _FAVOUR * (each.crystals[-1].lattice.structure.name in old)

    return sorted(fits, key=cost)
