"""From a large library to the proposer's weights."""

from collections.abc import Iterable

import numpy as np

from ....analysis.phases import Library
from ....analysis.phases.network._sticks import look_ups
from ._contrast import contrast, first_weights
from ._samples import simulate_mixtures


def learnt_phases(library: Library) -> np.ndarray:
    """The places of those to train on. Measured structures, and most others, are held out."""
    return np.flatnonzero(library.computed & (np.arange(len(library)) % 8 == 0))


def train_proposer(
    library: Library, phases: np.ndarray, mixtures: int, shares: Iterable[float]
) -> dict[str, np.ndarray]:
    """Weights for `Proposer`, learnt from so many mixtures of some of a library's phases.

    `phases` are their places in it. There is one step of 16 mixtures for each of `shares`, which
    rise from 0 to 1. Half of the cells are given the errors of computed ones, whatever they are,
    so that any library teaches both kinds.
    """
    computed = np.arange(len(phases)) % 2 == 1
    samples = simulate_mixtures([library.classes[i][0] for i in phases], computed, mixtures, 0)
    lines = (*look_ups(library.sticks.q[phases], library.sticks.area[phases]), computed)
    weights = first_weights()
    contrast(weights, samples, lines, shares)
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}
