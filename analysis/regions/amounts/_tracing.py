"""Where each phase ends, between the points that were measured."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr

LENGTH = 1.2
"""Of the Matérn 3/2 kernel, in the spread's root-mean-square radius."""
NUGGET = 1e-4
FAR_AWAY = -0.3
"""What a phase's amount tends to, far from where it was seen."""
MOST_POINTS = 500


def field_odds(
    space: np.ndarray, measured: np.ndarray, fractions: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return points × regions: the log odds of each having just the phases of each region.

    By the lever rule an amount runs straight to zero at a border. So it is continued below zero,
    by a Gaussian process that knows of an absent phase only that its amount is not positive.
    """
    members = np.eye(labels.max() + 1)[labels]
    has = members.T @ (fractions > 0) / members.sum(axis=0)[:, None]
    measured, fractions = (a[-MOST_POINTS:] for a in (measured, fractions))
    r = cdist(space, space[measured]) * np.sqrt(3) / LENGTH
    cross = (1 + r) * np.exp(-r)
    own = cross[measured] + NUGGET * np.eye(len(measured))
    variance = 1 - (cross * cho_solve(cho_factor(own), cross.T).T).sum(axis=1)
    deviation = 0.3 * np.sqrt(variance.clip(0)) + 0.005
    scores = np.column_stack([_signed(cross, own, each) / deviation for each in fractions.T])
    return log_ndtr(scores.clip(-4, 4)) @ has.T + log_ndtr(-scores.clip(-4, 4)) @ (1 - has).T


def _signed(cross: np.ndarray, own: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    present = amounts > 0
    if not present.any():
        return np.full(len(cross), FAR_AWAY)
    target, held = np.where(present, amounts, -0.01) - FAR_AWAY, np.ones(len(amounts), bool)
    weights = np.zeros(len(amounts))
    for _ in range(8):
        weights[:] = 0
        weights[held] = np.linalg.solve(own[np.ix_(held, held)], target[held])
        # An absent point is held at zero only while the curve would otherwise pass above it.
        after = present | np.where(held, weights < 0, own @ weights > target)
        if np.array_equal(after, held):
            break
        held = after
    return FAR_AWAY + cross @ weights
