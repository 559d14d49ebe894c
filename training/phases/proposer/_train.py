"""From a large library to the proposer's weights."""

import zlib

import numpy as np

from ....analysis.phases import Library
from ....analysis.phases.network._sticks import look_ups
from ._contrast import contrast, first_weights
from ._samples import simulate_mixtures

_ONE_IN = 3  # formulae is learnt


def learnt_phases(library: Library) -> np.ndarray:
    """The places of the phases to train on: those of a third of the formulae never measured.

    The formula decides, so that all forms of a compound are learnt or all are held out.
    """
    measured = {library.formulas[index] for index in np.flatnonzero(~library.computed)}
    return np.flatnonzero(
        [f not in measured and zlib.crc32(f.encode()) % _ONE_IN == 0 for f in library.formulas]
    )


def train_proposer(
    library: Library, phases: np.ndarray, mixtures: int, steps: int
) -> dict[str, np.ndarray]:
    """Weights for `Proposer`, learnt from simulated mixtures of some of a library's phases.

    Half of the cells are given the errors of computed ones, whatever they are, so that any
    library teaches both kinds.

    Parameters
    ----------
    phases
        Their places in the library.
    mixtures
        How many to simulate.
    steps
        Each learns from eight of the mixtures.
    """
    computed = np.arange(len(phases)) % 2 == 1
    samples = simulate_mixtures([library.classes[i][0] for i in phases], computed, mixtures, 0)
    lines = (*look_ups(library.sticks.q[phases], library.sticks.area[phases]), computed)
    weights = first_weights()
    contrast(weights, samples, lines, steps)
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}
