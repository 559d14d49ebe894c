"""The phase map of a spread that is measured throughout."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from .._errors import InputError
from .._progress import OnProgress, ignore_progress
from ._grids import fill_gaps
from ._likeness import Likeness
from ._measures import dissimilarity_matrix, estimate_window
from ._merging import Neighbourhood
from ._paper import group_patterns, instability
from ._phase_map import PhaseMap, lasting_numbers
from ._settings import Linkage, MapSettings
from ._spread import Spread

LANDMARKS = 1200
"""Past this many points the rest follow these, so that time grows only as the points do."""
MAX_PLAIN = 5000


def map_spread(
    spread: Spread,
    settings: MapSettings = MapSettings(),  # noqa: B008
    *,
    linkage: Linkage | None = None,
    progress: OnProgress = ignore_progress,
) -> PhaseMap:
    """Group a spread's points into regions, by their patterns and their compositions.

    With a `linkage`, do as Iwasaki et al. instead: group the patterns as they are, without the
    compositions, and choose the number of regions by bootstrap instability.
    """
    usable = np.isfinite(spread.intensity[:, spread.x > 0]).sum(axis=1) >= 8
    if usable.sum() < (settings.regions or 1):
        raise InputError(
            f"{usable.sum()} points with a pattern cannot make {settings.regions or 1} regions"
        )
    measured, space = np.flatnonzero(usable), spread.points.coordinates()
    part = spread if usable.all() else spread.take(measured)
    if linkage is None:
        found = _smooth_map(part, space[measured], settings, progress)
    else:
        found = _plain_map(part, space[measured], settings, linkage)
    # A point without a pattern takes its nearest neighbour's region, with no confidence.
    source = np.asarray(KDTree(space[measured]).query(space)[1])
    source[measured] = np.arange(len(measured))
    numbers = lasting_numbers(found.regions, np.array([-1]))
    return replace(
        found,
        regions=numbers[found.regions[source]],
        confidence=found.confidence[source] * usable,
        typical=dict(sorted((int(numbers[k]), int(measured[i])) for k, i in found.typical.items())),
    )


def _smooth_map(
    spread: Spread, space: np.ndarray, settings: MapSettings, progress: OnProgress
) -> PhaseMap:
    progress("Mapping", 0, 3)
    q, slope = spread.shift_axis()
    if settings.window is not None:
        settings = settings.model_copy(update={"window": settings.window * slope})
    likeness = Likeness(q, spread.intensity, space, settings)
    features = likeness.features(spread.intensity)
    progress("Mapping", 1, 3)
    marks = _landmarks(space)
    matrix = likeness.matrix(features[marks], None)
    progress("Mapping", 2, 3)
    groups = Neighbourhood(matrix, space[marks], gradual=likeness.gradual)
    labels = groups.group(settings.regions, likeness.drifting)
    confidence = groups.confidence(labels)
    leader = _leaders(features, space, marks)
    progress("Mapping", 3, 3)
    typical = dict(enumerate(marks[groups.medoids(labels)].tolist()))
    window = likeness.window / slope if likeness.measure == "nc-dtw" else None
    return PhaseMap(labels[leader], confidence[leader], typical, likeness.measure, window)


def _landmarks(space: np.ndarray) -> np.ndarray:
    """Choose points that cover the spread evenly, each the farthest from those before it."""
    if len(space) <= LANDMARKS:
        return np.arange(len(space))
    chosen, gaps = [0], np.full(len(space), np.inf)
    while len(chosen) < LANDMARKS:
        gaps = np.minimum(gaps, ((space - space[chosen[-1]]) ** 2).sum(axis=1))
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return np.sort(chosen)


def _leaders(features: np.ndarray, space: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """For each point, the landmark nearby whose pattern is most like its own."""
    leader = np.empty(len(space), int)
    leader[marks] = np.arange(len(marks))
    tree = KDTree(space[marks])
    for point in np.setdiff1d(np.arange(len(space)), marks):
        near = np.asarray(tree.query(space[point], 12)[1])
        leader[point] = near[np.argmax(features[marks[near]] @ features[point])]
    return leader


def _plain_map(
    spread: Spread, space: np.ndarray, settings: MapSettings, linkage: Linkage
) -> PhaseMap:
    if len(space) > MAX_PLAIN:
        raise InputError(f"a linkage takes at most {MAX_PLAIN:,} points; leave it out")
    window = settings.window
    measure = settings.measure or ("cosine" if window is None else "nc-dtw")
    if measure == "nc-dtw" and window is None:
        window = estimate_window(spread.x, fill_gaps(spread.x, spread.intensity), space)[0]
    matrix = dissimilarity_matrix(spread.intensity, measure, x=spread.x, window=window)
    regions = settings.regions or 1
    if settings.regions is None and len(matrix) > 3:
        unstable = instability(matrix, range(2, min(10, len(matrix) // 2) + 1), linkage)
        regions = min(unstable, key=unstable.__getitem__)
    labels = group_patterns(matrix, regions, linkage)
    groups = Neighbourhood(matrix, space)
    typical = dict(enumerate(groups.medoids(labels).tolist()))
    return PhaseMap(labels, groups.confidence(labels), typical, measure, window)
