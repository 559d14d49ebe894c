from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from phasewatch.analysis.phases import Proposer, load_library
from phasewatch.analysis.phases.network import _proposer
from phasewatch.analysis.phases.network._sticks import look_ups
from phasewatch.training.phases import simulate_mixtures, train_proposer
from phasewatch.training.phases.proposer._contrast import scores_of

LEARNT, HELD_OUT = np.arange(0, 50, 2), np.arange(1, 50, 2)


@pytest.fixture(scope="module")
def library():
    return load_library("common-powders")


@pytest.fixture(scope="module")
def samples(library):
    structures = [library.classes[index][0] for index in HELD_OUT]
    with ThreadPoolExecutor(1) as pool:
        return simulate_mixtures(structures, library.computed[HELD_OUT], 64, 1, pool)


def test_numpy_gives_the_scores_that_torch_was_trained_to(library, samples):
    sticks, computed = library.sticks, np.arange(len(library)) % 2 == 0
    proposer = Proposer(sticks.q, sticks.area, computed)
    found = [proposer.scores(curve, np.arange(len(library))) for curve in samples.curves[:8]]
    weights = {name: torch.tensor(array) for name, array in _proposer._shipped().items()}
    rows, shares = map(torch.tensor, look_ups(sticks.q, sticks.area))
    lines = rows.long(), shares, torch.tensor(computed)
    expected = scores_of(weights, torch.tensor(samples.curves[:8]), lines).T
    np.testing.assert_allclose(found, expected, atol=0.05)


def test_what_is_learnt_holds_for_other_structures(library, samples):
    with ThreadPoolExecutor(1) as pool:
        weights = train_proposer(library, LEARNT, pool, mixtures=256, steps=60, batch=4)
    proposer = Proposer(library.sticks.q, library.sticks.area, library.computed, weights)
    hits = [
        proposer.scores(curve, HELD_OUT).argmax() in phases
        for curve, phases in zip(samples.curves, samples.phases, strict=True)
    ]
    assert np.mean(hits) > 0.6  # chance is 0.1
