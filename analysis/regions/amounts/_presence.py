"""Which phases each point has: few enough for the phase rule, and much as its neighbours."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from ._result import shares

SHORTLIST = 7
EVIDENCE = 20.0
"""A phase that stands alone must take a twentieth off the squared residual."""
LEAST_RESIDUAL = 2e-4
"""Of a pattern's squared peaks. No model of peak shapes is better."""
COMPANY = 2.0
"""What it costs to differ from all the neighbours in one phase, where a phase costs 1."""


def neighbours_of(space: np.ndarray, count: int = 6) -> np.ndarray:
    """Return points × `count`: each point's nearest others. A lone point is its own."""
    if len(space) < 2:
        return np.zeros((len(space), 1), int)
    return np.asarray(KDTree(space).query(space, min(count + 1, len(space)))[1])[:, 1:]


def choose_phases(
    curves: np.ndarray,
    patterns: np.ndarray,
    counted: np.ndarray,
    most: int,
    *,
    trace: float,
    neighbours: np.ndarray | None = None,
    penalty: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit every small set of phases to each pattern, and keep the best.

    Parameters
    ----------
    curves
        Points × phases × samples: each phase as it would look at each point.
    patterns
        Points × samples, weighted as the curves are and of a length up to 1.
    counted
        Which phases are the film's. The others, a substrate's, are fitted at every point.
    most
        How many of the film's phases may coexist.
    trace
        A smaller share of the amounts counts as absent.
    neighbours
        As from `neighbours_of`, to have neighbours agree where the patterns leave it open.
    penalty
        The further cost of amounts of shape points × sets × phases.

    Returns
    -------
    The amounts, points × phases, and each point's cost.
    """
    gram = (curves @ curves.transpose(0, 2, 1)).astype(float)
    overlap = (curves @ patterns[:, :, None])[:, :, 0].astype(float)
    total = (patterns.astype(float) ** 2).sum(axis=1)
    amounts = _fit_sets(gram, overlap, counted, most)
    residual = total[:, None] - (amounts @ overlap[:, :, None])[:, :, 0]
    present = (amounts > 0) & counted
    cost = EVIDENCE * np.log(residual.clip(0) + LEAST_RESIDUAL) + present.sum(axis=2)
    faint = present & (shares(amounts * present) < trace)
    cost[((amounts < 0) & counted | faint).any(axis=2)] = np.inf
    amounts = amounts.clip(0)
    if penalty:
        cost += penalty(amounts)
    best = cost.argmin(axis=1)
    points = np.arange(len(best))
    if neighbours is not None:
        belief = present[points, best].astype(float)
        for _ in range(8):
            pull = COMPANY * (1 - 2 * belief[neighbours].mean(axis=1))
            best = (cost + (present @ pull[:, :, None])[:, :, 0]).argmin(axis=1)
            belief = (belief + present[points, best]) / 2
    return amounts[points, best], cost[points, best]


def refit(curves: np.ndarray, patterns: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return the amounts of the phases `present`, by plain least squares."""
    gram = (curves @ curves.transpose(0, 2, 1)).astype(float)
    gram = gram * present[:, None] * present[:, :, None] + 1e-9 * np.eye(present.shape[1])
    overlap = curves @ patterns[:, :, None] * present[:, :, None]
    return np.linalg.solve(gram, overlap)[:, :, 0]


def _fit_sets(gram: np.ndarray, overlap: np.ndarray, counted: np.ndarray, most: int) -> np.ndarray:
    """Least squares for every subset of each point's likeliest phases: points × sets × phases."""
    count, phases = overlap.shape
    sizes = np.sqrt(np.einsum("pkk->pk", gram)) + 1e-30
    gram = gram / sizes[:, :, None] / sizes[:, None] + 1e-9 * np.eye(phases)
    overlap = overlap / sizes
    always = np.flatnonzero(~counted)
    film = np.flatnonzero(counted)
    listed = np.tile(film, (count, 1))
    if len(film) > SHORTLIST:
        likely = _nonnegative(gram, overlap) + 1e-6 * overlap
        listed = film[np.argsort(-likely[:, film], axis=1)[:, :SHORTLIST]]
    sets = np.array(list(product([False, True], repeat=listed.shape[1])), bool)
    sets = sets[sets.sum(axis=1) <= most]
    amounts = np.zeros((count, len(sets), phases))
    points = np.arange(count)[:, None, None]
    for size in range(min(most, listed.shape[1]) + 1):
        which = np.flatnonzero(sets.sum(axis=1) == size)
        members = listed[:, np.nonzero(sets[which])[1].reshape(len(which), size)]
        under = np.broadcast_to(always, (count, len(which), len(always)))
        members = np.concatenate([members, under], axis=2)
        systems = gram[points[..., None], members[..., None], members[:, :, None]]
        solved = np.linalg.solve(systems, overlap[points, members][..., None])[..., 0]
        amounts[points, which[:, None], members] = solved
    return amounts / sizes[:, None]


def _nonnegative(gram: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Roughly, by coordinate descent on curves of unit length."""
    amounts = np.zeros_like(overlap)
    for _, k in product(range(8), range(overlap.shape[1])):
        step = overlap[:, k] - (gram[:, k] * amounts).sum(axis=1)
        amounts[:, k] = np.maximum(amounts[:, k] + step, 0)
    return amounts
