"""From a large library to the proposer's weights."""

from concurrent.futures import Executor

import numpy as np
import torch

from ....analysis.phases import Library, torch_device
from ....analysis.phases.network._sticks import look_ups
from ._contrast import contrast, first_weights
from ._samples import simulate_mixtures


def train_proposer(
    library: Library,
    phases: np.ndarray,
    pool: Executor,
    *,
    mixtures: int = 1_000_000,
    steps: int = 20_000,
    batch: int = 128,
    device: str = "cpu",
) -> dict[str, np.ndarray]:
    """Weights for `Proposer`, learnt from mixtures of some of a library's phases.

    `phases` are their places in it, and `pool` simulates the mixtures. Half of the cells are
    given the errors of computed ones, whatever they are, so that any library teaches both kinds.
    """
    where = torch_device(device)
    computed = np.arange(len(phases)) % 2 == 1
    samples = simulate_mixtures(
        [library.classes[i][0] for i in phases], computed, mixtures, 0, pool
    )
    sticks = (np.asarray(a[phases], np.float32) for a in (library.sticks.q, library.sticks.area))
    rows, shares, kinds = (torch.tensor(a, device=where) for a in (*look_ups(*sticks), computed))
    weights = {name: tensor.to(where) for name, tensor in first_weights().items()}
    contrast(weights, samples, (rows.long(), shares, kinds), np.arange(steps) / steps, batch=batch)
    return {name: tensor.detach().cpu().numpy() for name, tensor in weights.items()}
