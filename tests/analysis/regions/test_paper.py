import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis.regions import (
    embed,
    f_measure,
    fowlkes_mallows,
    group_patterns,
    instability,
)
from scipy.spatial.distance import cdist
from sklearn.metrics import fowlkes_mallows_score

TRUTH = np.repeat([0, 1, 2], 15)
PLACES = np.array([[0, 0], [10, 0], [5, 8.66]])[TRUTH] + np.random.default_rng(0).normal(
    size=(45, 2)
)
MATRIX = cdist(PLACES, PLACES)


@pytest.mark.parametrize(
    "linkage", ["ward", "average", "centroid", "complete", "mcquitty", "median", "k-medoids"]
)
def test_every_linkage_finds_three_groups_and_gives_as_many_as_asked(linkage):
    assert fowlkes_mallows(TRUTH, group_patterns(MATRIX, 3, linkage)) == 1
    assert [group_patterns(MATRIX, k, linkage).max() + 1 for k in range(1, 11)] == [*range(1, 11)]


def test_the_true_number_of_groups_is_the_most_stable():
    unstable = instability(MATRIX, range(2, 7))
    assert min(unstable, key=unstable.get) == 3


def test_scaling_recovers_distances_in_a_plane():
    places = embed(MATRIX)
    np.testing.assert_allclose(cdist(places, places), MATRIX, atol=1e-4)


def test_f_measure_matches_regions_one_to_one():
    assert f_measure(TRUTH, 5 - TRUTH) == pytest.approx(1)
    # One true region is found whole. Of the other two, which are merged, only one can count.
    assert f_measure(TRUTH, TRUTH > 0) == pytest.approx((1 + 2 / 3) / 3)


@given(st.lists(st.tuples(st.integers(-1, 4), st.integers(0, 6)), min_size=1, max_size=40))
def test_fowlkes_mallows_matches_scikit_learn(pairs):
    a, b = np.array(pairs).T
    assert fowlkes_mallows(a, b) == pytest.approx(fowlkes_mallows_score(a, b))
