import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from phasewatch.analysis.phases import Proposer, load_library, simulate_pattern
from phasewatch.analysis.phases.network._proposer import chances

from tests.analysis.phases.cifs import write_oxides

Q = np.linspace(0.7, 6, 3000)


@pytest.fixture(scope="module")
def library():
    return load_library("common-powders")


def proposer_of(library):
    return Proposer(library.sticks.q, library.sticks.area, library.computed)


def best(library, q, y, count):
    scores = proposer_of(library)(q, y, np.arange(len(library)))
    return {library.formulas[index] for index in np.argsort(-scores)[:count]}


def noisy(weights):
    y = simulate_pattern(Q, weights, model="common-powders")
    return np.random.default_rng(0).poisson(1e4 * y / y.max() + 300 / Q).astype(float)


@pytest.mark.parametrize("strain", [0, 0.015])
def test_the_phases_of_a_mixture_come_first(library, strain):
    y = noisy({"ZnO": 0.3, "Al2O3": 0.4, "CaCO3": 0.3})
    assert best(library, Q / (1 + strain), y, 4) >= {"ZnO", "Al2O3", "CaCO3"}


def test_a_trace_comes_first_in_what_a_fit_leaves(library):
    known, trace = (simulate_pattern(Q, {n: 1}, model="common-powders") for n in ("ZnO", "Al2O3"))
    misfit = known - np.interp(Q, 1.0001 * Q, known)
    assert best(library, Q, misfit / known.max() + 0.03 * trace / trace.max(), 1) == {"Al2O3"}


def test_a_folder_of_cifs_needs_no_training(tmp_path):
    cifs = write_oxides(tmp_path, Mg=4.211, Ca=4.81, Ba=5.523)
    y = simulate_pattern(Q, {"BaO": 1}, model=str(cifs))
    assert best(load_library(cifs), Q, y, 1) == {"BaO"}


def test_a_score_depends_on_neither_scale_nor_offer_nor_thread(library):
    y, everything = noisy({"ZnO": 1}), np.arange(len(library))
    expected = proposer_of(library)(Q, y, everything)
    proposer, offers = proposer_of(library), [everything[start::3] for start in range(9)]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda offered: proposer(Q, 1e-6 * y + 1, offered), offers))
    for offered, scores in zip(offers, found, strict=True):
        np.testing.assert_allclose(scores, expected[offered], atol=0.01)
    assert proposer(Q, y, everything[:0]).shape == (0,)


def test_gaps_do_not_hide_a_phase(library):
    y = noisy({"ZnO": 1})
    y[:20] = y[900:930] = np.nan
    assert best(library, Q, y, 1) == {"ZnO"}


@pytest.mark.parametrize(
    ("q", "y"),
    [
        (Q, np.zeros(len(Q))),
        (Q, np.full(len(Q), 7.0)),
        (Q, np.full(len(Q), np.nan)),
        (Q, np.random.default_rng(0).normal(100, 3, len(Q))),
        (Q + 20, np.sin(30 * Q)),
        (Q[:1], Q[:1]),
    ],
)
def test_a_curve_without_peaks_in_range_makes_no_phase_likely(library, q, y):
    assert chances(proposer_of(library)(q, y, np.arange(len(library)))).max() < 0.5


def test_torch_is_not_imported():
    program = (
        "import sys, numpy as np; from phasewatch.analysis.phases import Proposer;"
        "q = np.linspace(1, 5, 24); Proposer(q[None], q[None], [False])(q, q, [0]);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
