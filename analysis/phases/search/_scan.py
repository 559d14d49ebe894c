"""A quick search of the library for phases that match what a fit leaves over.

Each phase's strongest peaks are slid over a matched filter of the residual, under strains
drawn from its prior. That finds cells too far off for least squares to reach.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from ..model import _kernels as k
from ..model._catalogue import Entry
from ..model._fit import Fit

_DRAWS = np.random.default_rng(0).normal(size=(100, 6)).astype(np.float32)
_MAX_STRAIN = 0.04


@dataclass(frozen=True, eq=False)
class Match:
    """A phase worth fitting."""

    entry: Entry
    gain: float
    """A rough estimate of the fall in χ²."""
    theta: np.ndarray
    """Where to start."""


def scan(fit: Fit, entries: Sequence[Entry]) -> list[Match]:
    """The best match of each phase, best first."""
    if not entries:
        return []
    sticks = np.array([entry.sticks for entry in entries])
    priors = np.array([entry.lattice_priors[k.EXPANSION : k.TEXTURE] for entry in entries])
    narrow = max(1.3 * fit.data.width, 0.012)
    widths = np.array([narrow, 3 * narrow] if narrow < 0.04 else [narrow])
    q = fit.data.q - np.float32(fit.shared[k.DISPLACEMENT])
    # Nothing is refined yet, so one missing peak must not rule a phase out.
    slack = fit.data.per_peak * (0.003 * fit.residual.max()) ** 2
    weight = (1 / (1 / fit.weight + slack)).astype(np.float32)
    found = _scan(q, fit.residual, weight, widths, sticks, priors, _DRAWS)
    thetas = np.zeros((len(entries), k.PARAMETERS))
    thetas[:, k.AMOUNT] = np.maximum(found[:, 1], 1e-9)
    thetas[:, k.BROADENING] = np.log(found[:, 2]) - fit.shared[k.INSTRUMENT_WIDTH]
    thetas[:, k.FAULTS] = [entry.lattice_priors[k.FAULTS, 0] for entry in entries]
    thetas[:, k.EXPANSION : k.TEXTURE] = found[:, 3:]
    return [Match(entries[i], found[i, 0], thetas[i]) for i in np.argsort(-found[:, 0])]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _scan(
    q: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    widths: np.ndarray,
    sticks: np.ndarray,
    priors: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    """For each phase: gain, amount, width and six strains."""
    best = np.zeros((len(sticks), 9))
    best[:, 2] = widths[0]
    for width in widths:
        step = width / 5
        overlap, norm = _filter(q, residual, weight, width, step)
        for p in range(len(sticks)):
            count = np.count_nonzero(sticks[p, 1])
            own, prior = sticks[p, :, :count].copy(), priors[p]
            # Peaks that overlap add to one another's height.
            stacked = np.zeros(count, np.float32)
            for a in range(count):
                for b in range(count):
                    apart = (own[0, a] - own[0, b]) / width
                    if abs(apart) < 2.5:
                        stacked[a] += own[1, a] * own[1, b] * np.exp(-1.39 * apart**2)
            terms = np.count_nonzero(prior[:, 1])
            stride = width / 8
            along = int(_MAX_STRAIN / stride)
            sampled = 2 * along + 1 + len(draws) * min(terms - 1, 3)
            strain, chosen = np.zeros(6), np.zeros(6)
            top = amount = 0.0
            at = np.empty(count, np.float32)
            # Even expansion, then random strains, then each term in turn from the best so far.
            for trial in range(sampled + 18 * terms):
                for term in range(terms):
                    if trial <= 2 * along:
                        strain[term] = (trial - along) * stride if term == 0 else 0.0
                    elif trial < sampled:
                        draw = draws[(trial + term * (trial // len(draws))) % len(draws), term]
                        strain[term] = prior[term, 0] + draw * prior[term, 2]
                    else:
                        strain[term] = chosen[term]
                if trial >= sampled:
                    turn, offset = divmod(trial - sampled, 6)
                    size = (0.3, 0.8, 1.6)[offset // 2] * stride
                    strain[turn % terms] += size if offset % 2 else -size
                at[:] = 1
                unlikely = 0.0
                for term in range(terms):
                    away = strain[term] - prior[term, 0]
                    unlikely += (away / prior[term, 1 if away < 0 else 2]) ** 2
                    for h in range(count):
                        at[h] -= np.float32(strain[term]) * own[2 + term, h]
                above = below = 0.0
                for h in range(count):
                    i = min(max(int((at[h] * own[0, h] - q[0]) / step + 0.5), 0), len(norm) - 1)
                    above += own[1, h] * overlap[i]
                    below += stacked[h] * norm[i]
                if above > 0 and below > 0:
                    gain = above**2 / below / (1 + unlikely / 40) - unlikely
                    if gain > top:
                        top, amount = gain, above / below
                        chosen[:] = strain
            if top > best[p, 0]:
                best[p, 0], best[p, 1], best[p, 2] = top, amount, width
                best[p, 3:] = chosen
    return best


@njit(cache=True, nogil=True, fastmath=True)
def _filter(
    q: np.ndarray, residual: np.ndarray, weight: np.ndarray, width: float, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Σ w r p and Σ w p² for a peak p of unit area at each step along Q. Both end in zeros."""
    size = int((q[-1] - q[0]) / step) + 3
    overlap, norm = np.zeros(size, np.float32), np.zeros(size, np.float32)
    shape = np.exp(-2.77 * (np.arange(-8, 9) * step / width) ** 2) * 0.8 / width
    for i in range(len(q)):
        centre = int((q[i] - q[0]) / step + 0.5)
        for at in range(max(centre - 8, 1), min(centre + 9, size - 1)):
            height = shape[at - centre + 8]
            overlap[at] += weight[i] * residual[i] * height
            norm[at] += weight[i] * height**2
    return overlap, norm
