"""The phase map of a spread that is measured throughout."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from .._errors import InputError
from .._progress import OnProgress, ignore_progress
from ._grids import farthest_first, fill_gaps
from ._likeness import PatternLikeness
from ._measures import dissimilarity_matrix, estimate_window
from ._merging import Neighbourhood
from ._paper import group_patterns, instability
from ._phase_map import Numbering, PhaseMap
from ._settings import Linkage, MapSettings
from ._spread import Spread
from .amounts._components import ShiftingComponents, explains
from .amounts._fields import Fields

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
    """Find what each point is made of, and group the points into regions.

    With a `model` in the settings the amounts are of its phases, and the regions are phase fields.
    Without one they are of components, and the regions are groups of like patterns, or the
    components' fields where those mix gradually.

    With a `linkage`, do as Iwasaki et al. instead: group the patterns as they are, without the
    compositions, and choose the number of regions by bootstrap instability.
    """
    usable = np.isfinite(spread.intensity[:, spread.x > 0]).sum(axis=1) >= 8
    if usable.sum() < (settings.regions or 1):
        raise InputError(
            f"{usable.sum()} points with a pattern cannot make {settings.regions or 1} regions"
        )
    if linkage and settings.model:
        raise InputError("a linkage groups the raw patterns and uses no model; leave one out")
    measured, space = np.flatnonzero(usable), spread.points.coordinates()
    part = spread if usable.all() else spread.take(measured)
    if linkage is None:
        found = _smooth_map(part, space[measured], settings, progress)
    else:
        found = _plain_map(part, space[measured], settings, linkage)
    # A point without a pattern takes its nearest neighbour's region, with no confidence.
    source = np.asarray(KDTree(space[measured]).query(space)[1])
    source[measured] = np.arange(len(measured))
    numbers = Numbering().numbers(found.regions).tolist()
    widths = None if found.widths is None else np.where(usable, found.widths[source], np.nan)
    return replace(
        found,
        regions=np.array(numbers)[found.regions[source]],
        confidence=found.confidence[source] * usable,
        typical=dict(sorted((numbers[k], int(measured[i])) for k, i in found.typical.items())),
        names=dict(sorted((numbers[k], name) for k, name in found.names.items())),
        amounts=found.amounts and found.amounts.placed(measured, len(space)),
        widths=widths,
    )


def _smooth_map(
    spread: Spread, space: np.ndarray, settings: MapSettings, progress: OnProgress
) -> PhaseMap:
    progress("Mapping", 0, 3)
    axis, slope = spread.shift_axis()
    chemistry = None
    if settings.model is not None:
        from .amounts._phases import Chemistry

        axis, slope = spread.q, float(np.ptp(spread.q) / np.ptp(spread.x))
        chemistry = Chemistry(spread.points, settings)
    if settings.window is not None:
        settings = settings.model_copy(update={"window": settings.window * slope})
    likeness = PatternLikeness(axis, spread.intensity, space, settings)
    features = likeness.features(spread.intensity)
    progress("Mapping", 1, 3)
    marks = farthest_first(space, LANDMARKS)
    matrix = likeness.matrix(features[marks], None)
    progress("Mapping", 2, 3)
    groups = Neighbourhood(matrix, space[marks])
    labels = groups.group(settings.regions, likeness.drifting)
    leader = _leaders(features, space, marks)
    progress("Mapping", 3, 3)

    most = spread.points.most_phases
    if chemistry:
        finder = chemistry.finder(likeness.peaks, spread.wavelength, space, most)
        amounts = finder.learn(spread.intensity, np.arange(len(space)), progress)
    else:
        amounts = ShiftingComponents(likeness.peaks, spread.intensity, space, most)(
            spread.intensity, space
        )
    widths, places = likeness.peaks.widths(spread.intensity)
    found = PhaseMap(
        regions=labels[leader],
        confidence=groups.confidence(labels)[leader],
        typical=dict(enumerate(marks[groups.medoids(labels)].tolist())),
        measure=likeness.measure,
        window=likeness.window / slope if likeness.measure == "nc-dtw" else None,
        amounts=amounts.tidied(),
        widths=widths * np.interp(places, axis, np.gradient(spread.x, axis)),
    )
    if chemistry or (likeness.mixing and explains(amounts)):
        fields = Fields(amounts, space, found.regions, settings.regions)
        return replace(
            found,
            regions=fields.labels,
            confidence=fields.confidence(),
            typical=dict(enumerate(fields.typical().tolist())),
            names=dict(enumerate(fields.names())),
        )
    return found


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
