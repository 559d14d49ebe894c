from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

KEGGIN, PARA = "icsd_281447_0_1.0rscale", "icsd_110087_0_1.0rscale"
LINDQVIST = "icsd_187250_1_1.1rscale"


def stages(results):
    return [
        set(names) for names, _ in groupby(frozenset(c.name for c in r.mixture) for r in results)
    ]


@pytest.fixture(scope="module")
def reaction(simulate):
    progress = np.linspace(-0.4, 1.4, 120).clip(0, 1)
    return progress, [simulate({KEGGIN: 1 - x, PARA: x}, 0.15, n) for n, x in enumerate(progress)]


def test_a_reaction_passes_through_one_steady_mixture(finder, reaction):
    progress, pdfs = reaction
    results = finder.series(["W", "O"])(pdfs)
    assert stages(results) == [{KEGGIN}, {KEGGIN, PARA}, {PARA}]
    found = np.array([sum(c.signal_share for c in r.mixture if c.name == PARA) for r in results])
    assert np.abs(found - progress).mean() < 0.03
    assert np.abs(found - progress)[progress > 0.3].max() < 0.1


def test_batching_changes_nothing(finder, reaction):
    pdfs, series = reaction[1][30:70], finder.series()
    singly = [result for pdf in pdfs for result in series([pdf])]
    assert [r.mixture for r in singly] == [r.mixture for r in finder.series()(pdfs)]


def test_sudden_changes_show_in_the_very_frame(finder, simulate):
    truths = [{PARA: 1}, {LINDQVIST: 1}, {}, {PARA: 0.5, LINDQVIST: 0.5}, {PARA: 1}]
    frames = [truth for truth in truths for _ in range(20)]
    results = finder.series()([simulate(truth, 0.1, n) for n, truth in enumerate(frames)])
    assert [{c.name for c in r.mixture} for r in results] == [set(truth) for truth in frames]


def test_a_cluster_is_named_as_soon_as_it_replaces_something_unknown(finder, simulate):
    def crystal(seed):
        pdf = simulate({}, 0.05, seed)
        return replace(pdf, g=pdf.g + sum(np.sin(q * pdf.r) for q in (3.1, 3.6, 5.0, 5.9)) / 60)

    results = finder.series()([*map(crystal, range(20)), simulate({PARA: 1}, 0.1)])
    assert [result.unknown_cluster for result in results] == [True] * 20 + [False]
