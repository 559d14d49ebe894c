"""Grouping as Iwasaki et al. do it: from the dissimilarity matrix alone."""

from collections.abc import Iterable
from typing import get_args

import numpy as np
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from .._errors import InputError
from ._phase_map import overlaps
from ._settings import Linkage


def group_patterns(matrix: np.ndarray, regions: int, linkage: Linkage = "average") -> np.ndarray:
    """Return each pattern's region, from 0, by hierarchical clustering or k-medoids."""
    return _groupings(matrix, [regions], linkage)[0]


def instability(
    matrix: np.ndarray,
    counts: Iterable[int] = range(2, 11),
    linkage: Linkage = "average",
    repeats: int = 20,
    seed: int = 0,
) -> dict[int, float]:
    """For each number of regions, the share of pairs on which two bootstrap maps disagree.

    This is the method of Fang and Wang (2012). A pattern left out of a sample joins the region
    that it is, on average, most like. The number with the least instability is the one to take.
    """
    rng, size, counts = np.random.default_rng(seed), len(matrix), list(counts)

    def resampled() -> list[np.ndarray]:
        sample = rng.integers(size, size=size)
        to_sample = matrix[:, sample]
        maps = []
        for labels in _groupings(to_sample[sample], counts, linkage):
            members = np.eye(labels.max() + 1)[labels]
            everywhere = (to_sample @ (members / members.sum(axis=0))).argmin(axis=1)
            everywhere[sample] = labels
            maps.append(everywhere)
        return maps

    disputed = np.zeros(len(counts))
    for _ in range(repeats):
        for index, pair in enumerate(zip(resampled(), resampled(), strict=True)):
            both, first, second = _pairs_together(*pair)
            disputed[index] += (first + second - 2 * both) / size**2 / repeats
    return dict(zip(counts, disputed.tolist(), strict=True))


def embed(matrix: np.ndarray, dimensions: int = 2) -> np.ndarray:
    """Place the patterns so that their distances best match the matrix: metric MDS."""
    from sklearn.manifold import smacof

    centring = np.eye(len(matrix)) - 1 / len(matrix)
    values, vectors = np.linalg.eigh(-centring @ matrix**2 @ centring / 2)
    # Classical scaling is a start that makes the result repeatable.
    start = (vectors * np.sqrt(values.clip(0)))[:, : -dimensions - 1 : -1]
    return np.asarray(smacof(matrix, n_components=dimensions, init=start, n_init=1)[0])


def f_measure(truth: np.ndarray, regions: np.ndarray) -> float:
    """Return the multi-class F-measure: the best one-to-one match, weighted by true size."""
    shared = _shared(truth, regions)
    sizes = shared.sum(axis=1, keepdims=True)
    score = 2 * shared / (sizes + shared.sum(axis=0)) * sizes / len(truth)
    return float(score[linear_sum_assignment(score, maximize=True)].sum())


def fowlkes_mallows(truth: np.ndarray, regions: np.ndarray) -> float:
    """Return the geometric mean of precision and recall, over pairs of points."""
    both, first, second = _pairs_together(truth, regions)
    return both / np.sqrt(first * second).item() if both else 0.0


def _shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return overlaps(np.unique(a, return_inverse=True)[1], np.unique(b, return_inverse=True)[1])


def _pairs_together(a: np.ndarray, b: np.ndarray) -> list[float]:
    """Count the ordered pairs that share a region in both maps, in the first, and in the second."""
    shared = _shared(a, b).astype(float)
    return [float((n**2).sum()) - len(a) for n in (shared, shared.sum(axis=1), shared.sum(axis=0))]


def _groupings(matrix: np.ndarray, counts: list[int], linkage: Linkage) -> list[np.ndarray]:
    if linkage not in get_args(Linkage):
        raise InputError(f"{linkage!r} is no linkage; choose from {', '.join(get_args(Linkage))}")
    if not 1 <= min(counts) <= max(counts) <= len(matrix):
        raise InputError(f"{len(matrix)} patterns can make from 1 to {len(matrix)} regions")
    if len(matrix) == 1:
        return [np.zeros(1, int) for _ in counts]
    if linkage == "k-medoids":
        from kmedoids import fasterpam

        found = [fasterpam(matrix, k, init="build", n_cpu=1).labels for k in counts]
    else:
        method = "weighted" if linkage == "mcquitty" else linkage
        tree = hierarchy.linkage(squareform(matrix, checks=False), method)
        # Centroid and median trees can invert, so they are cut by order of merging, not by height.
        tree[:, 2] = np.arange(len(tree))
        found = [hierarchy.fcluster(tree, k, "maxclust") for k in counts]
    return [np.unique(np.asarray(labels), return_inverse=True)[1] for labels in found]
