from types import SimpleNamespace

import numpy as np
import pytest
import torch
from phasewatch.analysis.phases import Proposer, load_library
from phasewatch.analysis.phases.network import _proposer
from phasewatch.analysis.phases.network._evidence import evidence
from phasewatch.analysis.phases.network._sticks import look_ups
from phasewatch.training.phases import learnt_phases, simulate_mixtures, train_proposer
from phasewatch.training.phases.proposer._contrast import _draw, scores_of

LEARNT, HELD_OUT = np.arange(0, 50, 2), np.arange(1, 50, 2)


@pytest.fixture(scope="module")
def library():
    return load_library("common-powders")


@pytest.fixture(scope="module")
def samples(library):
    structures = [library.classes[index][0] for index in HELD_OUT]
    return simulate_mixtures(structures, library.computed[HELD_OUT], 64, 1)


def test_numpy_gives_the_scores_that_torch_was_trained_to(library, samples):
    sticks, computed = library.sticks, np.arange(len(library)) % 2 == 0
    proposer = Proposer(sticks.q, sticks.area, computed)
    found = [proposer.scores(curve, np.arange(len(library))) for curve in samples.curves[:8]]
    weights = {name: torch.tensor(array) for name, array in _proposer._shipped().items()}
    table, offsets = evidence(weights, torch.tensor(samples.curves[:8]), torch)
    lines = (*look_ups(sticks.q, sticks.area), computed)
    expected = scores_of(table, offsets, lines, np.tile(np.arange(len(library)), (8, 1)))
    np.testing.assert_allclose(found, expected, atol=0.05)


def test_the_drawn_slopes_stand_for_all_on_average():
    slopes = torch.tensor([[0.5, -1.0, 0.1, 0.0, 0.4]]).repeat(2000, 1)
    drawn, kept = _draw(slopes, slopes < 0, torch.Generator().manual_seed(0))
    mean = torch.zeros_like(slopes).scatter_add(1, drawn, kept).mean(dim=0)
    np.testing.assert_allclose(mean, slopes[0], atol=0.01)


def test_no_form_of_a_measured_compound_is_learnt():
    formulas = [f"C{n}O" for n in range(300)] * 2
    library = SimpleNamespace(formulas=formulas, computed=np.arange(600) >= 100)
    first, second = np.split(learnt_phases(library), 2)
    assert 40 < len(first) < 100
    assert first.min() >= 100
    np.testing.assert_array_equal(first + 300, second)


def test_what_is_learnt_holds_for_other_structures(library, samples):
    weights = train_proposer(library, LEARNT, 256, 40)
    proposer = Proposer(library.sticks.q, library.sticks.area, library.computed, weights)
    hits = [
        proposer.scores(curve, HELD_OUT).argmax() in phases
        for curve, phases in zip(samples.curves, samples.phases, strict=True)
    ]
    assert np.mean(hits) > 0.6  # chance is 0.1
