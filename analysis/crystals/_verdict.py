"""Whether the data show a crystal. Powers are of weighted curves, with the noise taken out."""

import numpy as np

from ..clusters import metals_among
from ._fit import CrystalFit
from ._model import INVERSE_SIZE, SCALE, curve_and_slopes

LEAST_SIZE = 10.0
"""Å. Order that ends sooner is a cluster's, and fits many lattices alike."""
LEAST_SIGNIFICANCE = 60.0
"""A crystal's power over the noise of one point. The best of a library gets 20 from noise alone."""

_LEAST_METAL_SIZE = 14.0  # Å: a twinned particle passes for a smaller fcc one
_MOST_MISFIT = 0.2  # of the signal's power, so an Rw of about 0.45
_MOST_MISFIT_FOR_SHARES = 0.05
# Å, where the order that proves a lattice begins. Glass and clusters reach further than the first.
_ORDER = 8.0
_ORDER_BESIDE_UNKNOWN = 10.0
_MOST_DISORDER = 0.35  # the misfit there, over the crystal's own power
_WIDE = 25.0  # Å
_PLAIN = 4.0
_NEIGHBOURS = 5.0  # Å
_HALO = 3.3  # Å⁻¹
_FINE_SIGNIFICANCE = 12.0
_TO_STAY = 0.15


def is_explained(fit: CrystalFit) -> bool:
    """Whether the fit leaves little but noise."""
    return _leaves_less(fit, _MOST_MISFIT)


def holds_all_metal(fit: CrystalFit) -> bool:
    """Whether shares can be given. Clusters are faint beside crystals, and hide in a fair fit."""
    return _leaves_less(fit, _MOST_MISFIT_FOR_SHARES)


def _leaves_less(fit: CrystalFit, share: float) -> bool:
    power = float(fit.window.y @ fit.window.y)
    return fit.misfit - _chance(fit.noise, fit.window.points) < share * (power - fit.noise)


def doubt(fit: CrystalFit) -> str:
    """Why not all of this fit's crystals can be named, or nothing if they can."""
    window = fit.window
    begin = _ORDER if is_explained(fit) else _ORDER_BESIDE_UNKNOWN
    left = window.filtered(fit.residual)
    for crystal, curve in zip(fit.crystals, window.filtered(fit.curves), strict=True):
        inverse_size = crystal.p[INVERSE_SIZE]
        symbols = crystal.lattice.symbols
        least = _LEAST_METAL_SIZE if metals_among(symbols) == set(symbols) else LEAST_SIZE
        if inverse_size * least > 1:
            return f"its order would end within {least:g} Å"
        reason = _doubt_of_order(fit, left + curve, curve, begin, inverse_size)
        if reason and inverse_size * _WIDE > 1:
            # Needles and plates keep their order further than the sphere that fits them best.
            p = crystal.p.copy()
            p[INVERSE_SIZE] = 1 / _WIDE
            wide = curve_and_slopes(crystal.lattice, p, window.r, window.q_range[1])[SCALE]
            reason = _doubt_of_order(fit, left + curve, window.filtered(wide), begin, 1 / _WIDE)
        if reason:
            return reason
    return "" if all(_is_sharp(fit, curve) for curve in fit.curves) else "it may be the solvent"


def _is_sharp(fit: CrystalFit, curve: np.ndarray) -> bool:
    """Whether the data hold a crystal's finer waves too. A liquid's halo can pass for its first."""
    window = fit.window
    beyond = window.r > _NEIGHBOURS
    shape, left = window.weigh(np.array([curve, fit.residual]) * beyond)[:, window.q > _HALO]
    power = float(shape @ shape)
    is_strong = power > _FINE_SIGNIFICANCE * fit.noise / window.points
    return is_strong and left @ shape > -power / 2


def _doubt_of_order(
    fit: CrystalFit, data: np.ndarray, shape: np.ndarray, begin: float, inverse_size: float
) -> str:
    """Whether the data have a crystal's shape, at any scale, from `begin` Å to its size."""
    window = fit.window
    ordered = (window.r > begin) & (window.r * inverse_size < 1)
    # Where a crystal's whole curve is plain and leaves only noise, less of its order will do.
    whole = float(shape @ data) ** 2 / float(shape @ shape + 1e-300)
    is_plain = whole > _PLAIN * _least_gain(fit)
    data = data[ordered]
    shape = shape[ordered]
    power = max(data @ shape, 0) ** 2 / (shape @ shape + 1e-300)
    if power <= LEAST_SIGNIFICANCE / (_PLAIN if is_plain else 1) * fit.noise / window.points:
        return "it is too weak to be sure of"
    noise = fit.noise * ordered.mean()
    misfit = data @ data - power - noise - _chance(noise, window.points * ordered.mean())
    return f"it fits badly beyond {begin:g} Å" if misfit > _MOST_DISORDER * power else ""


def is_needed(fit: CrystalFit, n: int, *, held: bool) -> bool:
    """Whether one of the other curves shows. Less is asked if the last frame `held` it."""
    place = len(fit.normal) - len(fit.amounts) + n
    gain = fit.amounts[n] ** 2 / fit.covariance[place, place] * fit.square / fit.facts
    return fit.amounts[n] > 0 and gain > _least_gain(fit) * (_TO_STAY if held else 1)


def is_called_for(larger: CrystalFit, smaller: CrystalFit) -> bool:
    """Whether one more part gains more than noise, or the flaws of the others, could give it."""
    return smaller.square - larger.square > _least_gain(larger)


def _least_gain(fit: CrystalFit) -> float:
    chance = LEAST_SIGNIFICANCE * fit.noise / fit.window.points
    return max(chance, fit.misfit - _chance(fit.noise, fit.window.points))


def _chance(noise: float, points: float) -> float:
    """By how much the power of noise may exceed its estimate: about two standard deviations."""
    return 4 * noise / np.sqrt(points + 1)
