"""Each measure against an independent implementation."""

import itertools

import numpy as np
import pytest
from dtaidistance import dtw
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError, dissimilarity_matrix
from scipy import stats
from sklearn.metrics import pairwise_distances

X = np.linspace(40, 46, 31)
ROWS = np.random.default_rng(0).gamma(1.0, 50.0, (5, len(X))).round()
MEASURES = ["l1", "l2", "cosine", "pearson", "spearman", "jensen-shannon", "emd", "dtw", "nc-dtw"]


def textbook_dtw(s, t, reach):
    cost = np.full((len(s) + 1, len(t) + 1), np.inf)
    cost[0, 0] = 0
    for i, j in itertools.product(range(len(s)), range(len(t))):
        if abs(i - j) <= reach:
            cost[i + 1, j + 1] = (s[i] - t[j]) ** 2 + min(
                cost[i, j], cost[i, j + 1], cost[i + 1, j]
            )
    return np.sqrt(cost[-1, -1])


def divergence(s, t):
    mean = (s / s.sum() + t / t.sum()) / 2
    return (stats.entropy(s, mean) + stats.entropy(t, mean)) / 2


REFERENCES = {
    "l1": lambda s, t: np.abs(s - t).sum(),
    "l2": lambda s, t: np.sqrt(((s - t) ** 2).sum()),
    "cosine": lambda s, t: pairwise_distances([s], [t], metric="cosine").item(),
    "pearson": lambda s, t: 1 - stats.pearsonr(s, t).statistic,
    "spearman": lambda s, t: 1 - stats.spearmanr(s, t).statistic,
    "jensen-shannon": divergence,
    "emd": lambda s, t: stats.wasserstein_distance(X, X, s, t),
    "dtw": lambda s, t: textbook_dtw(s, t, len(X)),
    "nc-dtw": lambda s, t: textbook_dtw(s / s.max(), t / t.max(), 3),
}


def peaks(x, centres, fwhm):
    return np.exp2(-4 * ((x - np.reshape(centres, (-1, 1))) / fwhm) ** 2)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_measure_matches_its_reference(measure):
    window = 0.6 if measure == "nc-dtw" else None
    expected = [[REFERENCES[measure](s, t) for t in ROWS] for s in ROWS]
    found = dissimilarity_matrix(ROWS, measure, x=X, window=window)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-9)


def test_warping_matches_dtaidistance_across_blocks_and_threads():
    rows = np.random.default_rng(1).random((130, 260))
    expected = dtw.distance_matrix_fast(rows / rows.max(axis=1)[:, None], window=21, parallel=False)
    np.testing.assert_allclose(dissimilarity_matrix(rows, "nc-dtw", window=20), expected, atol=1e-4)


@given(st.integers(1, 70), st.integers(2, 12), st.integers(0, 14), st.integers(0, 99))
def test_warping_is_right_for_any_size_and_window(count, length, reach, seed):
    rows = np.random.default_rng(seed).random((count, length))
    rows /= rows.max(axis=1, keepdims=True)
    matrix = dissimilarity_matrix(rows, "nc-dtw", window=reach)
    assert matrix[-1, 0] == pytest.approx(textbook_dtw(rows[-1], rows[0], reach), abs=1e-5)
    assert np.array_equal(matrix, matrix.T)


@pytest.mark.parametrize("measure", MEASURES)
def test_empty_patterns_are_like_each_other_and_gaps_are_bridged(measure):
    rows = np.vstack([np.zeros((2, len(X))), ROWS[:2]])
    rows[3, 10] = np.nan
    matrix = dissimilarity_matrix(rows, measure, x=X)
    assert np.isfinite(matrix).all()
    assert matrix[0, 1] == pytest.approx(0, abs=1e-12)
    assert matrix[0, 2] > 0


def test_an_uneven_descending_axis_gives_what_an_even_one_does():
    even, uneven = np.linspace(2, 4, 800), np.geomspace(4, 2, 800)
    a, b = (
        dissimilarity_matrix(peaks(x, [2.5, 2.6, 3.5], 0.1), "nc-dtw", x=x, window=0.05)
        for x in (even, uneven)
    )
    np.testing.assert_allclose(a, b, rtol=0.02)


def test_the_estimated_window_forgives_strain_at_high_q_but_not_another_phase():
    q, strains = np.linspace(1, 8, 1400), np.linspace(0, 0.02, 20)
    rows = [
        peaks(q, np.array(lines) * (1 + strain), 0.04).sum(axis=0)
        for lines in ([1.5, 3.0, 7.0], [1.58, 4.0, 7.0])
        for strain in strains
    ]
    matrix = dissimilarity_matrix(rows, "nc-dtw", x=q)
    assert matrix[0, 10] < 0.2 * matrix[0, 20]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"measure": "jsd"}, "jensen-shannon"),
        ({"measure": "cosine", "window": 1}, "nc-dtw alone"),
        ({"measure": "nc-dtw", "window": -1}, "zero or more"),
        ({"x": X[1:]}, "one for each column"),
    ],
)
def test_bad_arguments_are_explained(arguments, says):
    with pytest.raises(InputError, match=says):
        dissimilarity_matrix(ROWS, **arguments)
