"""Whether the data call for one more cluster, and whether the catalogue explains them at all.

Gains and misfits are shares of the signal's weighted power; costs are -2 log(posterior).
"""

from collections.abc import Sequence

import numpy as np

from .._data import PDF
from ..traces import order_length
from ._fit import U
from ._mixtures import without_each
from ._residual import Residual, container_share
from ._search import ClusterFit, Search
from ._spectrum import SpectrumGrid

# Of cost. The best of the catalogue gains about 15 from noise alone.
_WORTH_A_SEARCH, _TO_STAY, _TO_JOIN = 8.0, 14.0, 22.0
# A measured single cluster leaves room for a false second one, with up to a fifth of the signal.
_LEAST_SHARE, _LARGE_SHARE = 0.04, 0.21
_LEAST_GAIN, _LARGE_GAIN = 0.003, 0.02
_MOST_MISFIT = 0.07
_MEASURED_FLAW = 0.02  # two measured Keggin solutions leave 0.006 and 0.014
_WHOLLY = 15.0
_EXACT = 0.004  # of artefacts
_MOST_STRETCH = 22.0  # one true cluster in two hundred goes beyond it
_KINSHIP = 0.03  # what the nearest relative of a missing cluster leaves
_USUAL_BENDING = 10.0  # nineteen true clusters in twenty stay within it
_MOSTLY = 0.4
_SHELL = 6.0  # Å by which order may go beyond a particle
_MOST_CORE_MISFIT = 0.035
_HELD = 2.0  # of the stretch, for clusters that the last frame named
_CRYSTALLINE = "the order goes beyond any cluster on offer, so the sample is crystalline"
_UNEXPLAINED = "no cluster on offer explains it"
# Rw without noise. The more clusters, the more easily they mimic something else.
_GOOD_RW, _MOST_RW = 0.25, {1: 0.5, 2: 0.38, 3: 0.28}


def promises_more(search: Search, residual: Residual) -> bool:
    """Whether a search for one more cluster is worth its time."""
    fit = residual.fit
    if residual.misfit < max(_least_gain(residual), 0.35 * residual.noise):
        return False
    if residual.left > (0.8 if len(fit.ids) == 1 else 0.3):
        return False  # the members of a true mixture of three explain more
    if residual.misfit > max(0.008, residual.noise):
        return True
    best = search.partners([fit.start], 1, fit.parameters[0, U])
    needed = fit.square * np.exp(-_WORTH_A_SEARCH / search.spectrum.points)
    return bool(best) and best[0][0] < needed


def is_solvated(solvated: Search, dry: Residual, singles: Sequence[ClusterFit], was: bool) -> bool:
    """Whether a shell of solvent shows. Left out of the fit, it favours fragments over whole cages.

    Allowing for it blinds the fit to some of the signal, so that is done only on evidence.
    """
    single = min(solvated.fit([fit.start for fit in singles[:6]]), key=lambda fit: fit.square)
    square = single.square
    if len(dry.fit.ids) > 1:
        alone = Residual(solvated, single)
        flaw = _flaw_of(dry, alone)
        if flaw and alone.left - dry.left < flaw:
            return True
        if len(dry.fit.ids) > 2:
            square = min(fit.square for fit in solvated.fit(without_each(dry.fit)))
        # The solvent may do the work of the last cluster, most likely if that is a small one.
        lead = -2 if was else 0 if dry.least_share < _LARGE_SHARE else 1
        if square < dry.fit.square * (1 - lead * _TO_STAY / dry.spectrum.points):
            return True
        square = solvated.fit([dry.fit.start])[0].square
    share = 1 - square / dry.fit.square
    cost = share * dry.spectrum.points - len(dry.spectrum.band.solvation)
    if was:
        return cost > 0
    return cost > _TO_STAY and share * dry.left > 2 * _LEAST_GAIN


def may_be_solvated(dry: Residual) -> bool:
    """Whether the question is worth asking."""
    flawed = max(_LEAST_GAIN, 0.2 * dry.noise) < dry.misfit < 0.5
    return flawed or len(dry.fit.ids) > 1


def is_bent(residual: Residual, slack: float = 1.0) -> bool:
    """Whether the clusters fit only as relatives of the true ones would."""
    return residual.stretch > slack * _MOST_STRETCH


def is_improved(larger: ClusterFit, smaller: ClusterFit) -> bool:
    """Whether one more cluster gains more than noise could give it."""
    return larger.cost < smaller.cost - _TO_JOIN


def is_called_for(larger: Residual, smaller: Residual) -> bool:
    """A better fit does not prove a mixture: one more cluster also patches the others' flaws."""
    share = larger.least_share
    if not larger.is_close or share < _LEAST_SHARE:
        return False
    if sum(member.is_particle for member in larger.members) > 1:
        return False  # particles of two sizes, or two metals, are only a more flexible one
    gain = smaller.left - larger.left
    if is_bent(larger) or gain < _flaw_of(larger, smaller):
        return False
    if gain < _KINSHIP and larger.bending.max() > _USUAL_BENDING:
        return False  # one missing relative explains as much, and with less bending
    if larger.stretch < _MOST_STRETCH / 2 and is_bent(smaller):
        return True
    if gain > 5 * larger.left + 2 * _LEAST_GAIN:
        return True
    flawless = larger.left < 2 * _LEAST_GAIN and larger.misfit < _LEAST_GAIN / 2
    if flawless and share > 0.12 and max(larger.left, _least_gain(larger)) < gain < _LARGE_GAIN / 2:
        return True  # less than a solvent's doing, in data that show none
    gain = smaller.left_by_surroundings - larger.left_by_surroundings
    if (
        gain < max(_least_gain(larger), larger.misfit / 2)
        or larger.left > smaller.left_by_surroundings
    ):
        return False
    return share > _LARGE_SHARE or gain > _LARGE_GAIN


def is_still_there(larger: Residual, smaller: Residual) -> bool:
    """The lesser proof that is asked of a mixture which the last frame showed."""
    share = larger.least_share
    if not larger.is_close or share < _LEAST_SHARE or larger.fit.cost > smaller.fit.cost - _TO_STAY:
        return False
    if smaller.left - larger.left > 2 * _LARGE_GAIN:
        return True
    gain = smaller.left_by_surroundings - larger.left_by_surroundings
    return gain > max(larger.misfit / 2, (_least_gain(larger) - _LEAST_GAIN) / 2)


def doubt(residual: Residual, grid: SpectrumGrid, rw: float, *, held: bool, whole: bool) -> str:
    """Why this fit does not explain the data, or nothing if it does.

    `held` if the last frame named these clusters, and `whole` if the models lack no atoms.
    """
    spectrum = residual.spectrum
    if residual.fit.square > (0.7 if spectrum.dry else 0.5) * spectrum.power or rw > 0.85:
        if spectrum.noise > _MOSTLY * spectrum.power and not spectrum.is_ordered:
            return "no cluster shows above the noise"
        return _CRYSTALLINE if spectrum.is_ordered else _UNEXPLAINED
    particle = next((each for each in residual.members if each.is_particle), None)
    if particle:
        order = order_length(PDF(grid.r, spectrum.g, qmax=spectrum.qmax))
        if order > particle.diameter + _SHELL:
            return _CRYSTALLINE
    rw = np.sqrt(max(rw**2 - spectrum.unweighted_noise, 0))
    # Silica is much like a dichromate or a divanadate, so those have to fit well.
    if rw > _GOOD_RW and container_share(spectrum.dry or spectrum) > 0.8:
        return "it looks like glass or solvent, not a cluster; subtract the background"
    poor = residual.misfit > _MOST_MISFIT
    poor = poor and residual.left_by_surroundings - residual.noise > _MOST_MISFIT
    if grid.ligated and not particle:
        # The ligands spoil Rw, so the sharp detail alone must carry the proof.
        return _UNEXPLAINED if residual.misfit > _MOST_CORE_MISFIT else ""
    if poor or rw > _MOST_RW[len(residual.fit.ids)]:
        return _CRYSTALLINE if spectrum.is_ordered else _UNEXPLAINED
    # A particle of a series is a motif and a size, and is not held to be exact.
    is_excused = bool(particle) or (not whole and residual.misfit < _MOST_CORE_MISFIT)
    # Nuclei that are too few to name add a little misfit, but do not bend the cluster.
    is_excused |= held and residual.misfit < _KINSHIP and residual.bending.max() < _MOST_STRETCH
    if not is_excused and is_bent(residual, _HELD if held else 1.0):
        return "the nearest cluster on offer only resembles it"
    return ""


def _flaw_of(larger: Residual, smaller: Residual) -> float:
    """What the flaws of true clusters' models leave in a measured solution, for false ones.

    One that brings another metal with it has more to prove.
    """
    if not larger.spectrum.dry and larger.spectrum.artefacts < _EXACT:
        return 0.0
    if smaller.left > _WHOLLY * larger.left:
        return 0.0  # a patch never takes away nearly all that was left
    fewer = smaller.members
    before, after = ({m for c in each for m in c.metals} for each in (fewer, larger.members))
    return _MEASURED_FLAW * (len(larger.members) - len(fewer) + bool(after - before))


def _least_gain(residual: Residual) -> float:
    """Data that show their solvent have other flaws too, for a false cluster to patch."""
    return 3 * _LEAST_GAIN if residual.spectrum.dry else _LEAST_GAIN
