"""How far a phase's cell may be from its file's: a mixture of Gaussians over strain.

A component is a row of ten numbers: its weight, a mean strain tensor, and the spreads of even
expansion, of distortion, and of strain along the structure's softest direction. Tensors are six
numbers, xx, yy, zz, √2 yz, √2 xz and √2 xy.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WEIGHT, MEAN, EVEN, UNEVEN, SOFT = 0, slice(1, 7), 7, 8, 9
IDENTITY = np.array([1.0, 1, 1, 0, 0, 0])
ROOM = 295.0  # K


class Cause(NamedTuple):
    """One reason for a cell to differ, as strains."""

    mean: float
    even: float
    uneven: float


# Calibration, and the cell's own uncertainty.
_AS_FILED = Cause(0, 0.0012, 0.0006)
# For each kelvin: oxides and most metals; then salts, soft metals and layers.
_STIFF, _LOOSE = Cause(1.0e-5, 0.45e-5, 0.25e-5), Cause(3.2e-5, 1.4e-5, 1.0e-5)
# Natural substitution, vacancies and doping; then a whole solid solution or a charged electrode.
_DOPED, _FAR = Cause(0, 0.005, 0.003), Cause(0, 0.025, 0.012)
# Density functional cells are mostly too large, and most of all across layers. These are the
# central spreads of 294 compounds that both the Materials Project and the AMCSD hold.
_COMPUTED, _ACROSS_LAYERS = Cause(-0.007, 0.011, 0.007), Cause(-0.03, 0.05, 0)
# From one frame to the next; then after a leap, or from one cell of a structure to its second.
STEP, LEAP = Cause(0, 0.002, 0.001), Cause(0, 0.012, 0.006)
# Of other compounds with the same structure: close ones, and any.
_RELATIVES = Cause(0, 0.03, 0.008), Cause(0, 0.06, 0.025)
# A prior's five components: as filed, heated if stiff, heated if loose, doped, and far.
_CAUSES = np.array([_AS_FILED, _AS_FILED, _AS_FILED, _DOPED, _FAR])
_RATES = np.array([_STIFF, _STIFF, _LOOSE, _STIFF, _STIFF])
_SHARES = np.array([0.8, 0.17, 0.03])  # as filed or heated, doped, far
_STIFF_SHARE = 0.8  # of what is not a salt, and the loose share of what is
_FAR_COMPUTED = 0.2  # the share of computed cells that are far off


class Heat(NamedTuple):
    """What is known of the sample's temperature."""

    kelvin: float
    sigma: float
    chance: float
    """That the sample is there, and not as its structure was measured."""

    @classmethod
    def of(cls, temperature: float | None, reflection: bool) -> Heat:
        """Without a temperature, a capillary is as often hot as not, and a flat plate seldom."""
        if temperature is not None:
            return cls(temperature, 20.0, 0.9)
        return cls(750.0, 400.0, 0.05 if reflection else 0.5)


def component(cause: Cause, weight: float, strain: np.ndarray) -> np.ndarray:
    """One component about a strain tensor."""
    return np.array([weight, *strain, cause.even, cause.uneven, 0.0])


class Filed(NamedTuple):
    """What bears on the cells of some structures. Each array has a row for each."""

    computed: np.ndarray
    kelvin: np.ndarray
    """At which it was measured, NaN if unknown."""
    salt: np.ndarray
    softness: np.ndarray
    """From 0 for a rigid framework to 1 for loose layers."""
    soft: np.ndarray
    """The dyad of its softest direction."""


def filed_cells(structures: Filed, heat: Heat) -> np.ndarray:
    """The priors of structures, shape (n, 5, 10). The last component is the far one."""
    computed, kelvin, salt, softness, soft = structures
    filed = np.nan_to_num(kelvin, nan=ROOM)
    # Expansion dies away in the cold. A structure measured hot shrinks in a sample that is not.
    rise = np.hypot(heat.kelvin, 150) - np.hypot(filed, 150)
    back = np.hypot(ROOM, 150) - np.hypot(filed, 150)
    warm = heat.chance * _SHARES[0]
    cells = np.zeros((len(computed), 5, 10))
    cells[..., WEIGHT] = _SHARES[0] - warm, warm, warm, *_SHARES[1:]
    stiff = np.where(salt, 1 - _STIFF_SHARE, _STIFF_SHARE)
    cells[:, 1, WEIGHT] *= stiff
    cells[:, 2, WEIGHT] *= 1 - stiff
    cells[computed, :, WEIGHT] *= np.array([*[1 - _FAR_COMPUTED] * 4, _FAR_COMPUTED / _SHARES[2]])
    likely = heat.chance * rise + (1 - heat.chance) * back
    changes = np.column_stack([back, rise, rise, likely, likely])
    doubts = np.array([0, heat.sigma, heat.sigma, 0, 0])
    cause, rate = Cause(*_CAUSES.T), Cause(*_RATES.T)
    computed, softness = computed[:, None], softness[:, None]
    means = rate.mean * changes + computed * _COMPUTED.mean
    across = computed * softness * _ACROSS_LAYERS.mean * soft
    cells[..., MEAN] = means[..., None] * IDENTITY + across[:, None]
    even = cause.even**2 + (rate.even * changes) ** 2 + (rate.mean * doubts) ** 2
    uneven = cause.uneven**2 + rate.uneven**2 * (changes**2 + doubts**2)
    cells[..., EVEN] = np.sqrt(even + computed * _COMPUTED.even**2)
    cells[..., UNEVEN] = np.sqrt(uneven + computed * _COMPUTED.uneven**2)
    cells[..., SOFT] = softness * (computed * _ACROSS_LAYERS.even + cause.even)
    return cells


def relatives_of(cells: np.ndarray) -> np.ndarray:
    """The prior of the cell of any compound like the one whose prior is given."""
    relatives = np.array([component(cause, 0.5, np.zeros(6)) for cause in _RELATIVES])
    relatives[:, SOFT] = cells[:, SOFT].max()
    return relatives


def condensed(cells: np.ndarray) -> np.ndarray:
    """Priors with their first four components as one Gaussian, so that a scan has few to follow."""
    near = cells[:, :4]
    total = near[..., WEIGHT].sum(axis=1)
    share = near[..., WEIGHT, None] / (total[:, None, None] + 1e-30)
    merged = np.sum(share * near, axis=1)
    merged[:, EVEN:] = np.sum(share * near[..., EVEN:] ** 2, axis=1)
    apart = (near[..., MEAN] - merged[:, None, MEAN]) @ IDENTITY / 3
    merged[:, EVEN] += np.sum(share[..., 0] * apart**2, axis=1)
    merged[:, EVEN:] = np.sqrt(merged[:, EVEN:])
    merged[:, WEIGHT] = total
    return np.concatenate([merged[:, None], cells[:, 4:]], axis=1)


def cell_evidence(
    cases: Sequence[tuple[np.ndarray, np.ndarray]],
    soft: np.ndarray,
    basis: np.ndarray,
    terms: np.ndarray,
) -> list[float]:
    """The log of a prior's overlap with what the lines say, which is at most 0, for each case.

    A case is a prior, and the inverse covariance of the refined strains `terms`. `basis` turns a
    tensor into such terms. Each term that had to be tuned costs its Occam factor.
    """
    sizes = [len(prior) for prior, _ in cases]
    cells = np.concatenate([prior for prior, _ in cases])
    known = np.repeat([precision for _, precision in cases], sizes, axis=0)
    along, identity = basis @ soft, np.eye(len(terms))
    variances = cells[:, [EVEN] + [UNEVEN] * (len(terms) - 1), None] ** 2
    spreads = variances * identity + cells[:, SOFT, None, None] ** 2 * np.outer(along, along)
    widened = identity + spreads @ known
    offsets = (terms - cells[:, MEAN] @ basis.T)[..., None]
    distances = (offsets.mT @ known @ np.linalg.solve(widened, offsets)).ravel()
    overlaps = cells[:, WEIGHT] * np.exp(-0.5 * distances) / np.sqrt(np.linalg.det(widened))
    return np.log(np.add.reduceat(overlaps, np.cumsum([0, *sizes[:-1]])) + 1e-300).tolist()
