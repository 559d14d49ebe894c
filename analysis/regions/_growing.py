"""A map that grows by one measurement at a time, and knows where to look next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from .._errors import InputError
from ._field import SHORTLIST, Field
from ._likeness import Likeness
from ._merging import Neighbourhood
from ._phase_map import PhaseMap, lasting_numbers
from ._settings import MapSettings
from ._spread import Points

MAX_MEASURED = 3000
LESSONS = (1, 2, 4, 6, 9, 13, 18, 25, 40, 60, 90, 140, 220)
"""The numbers of patterns at which widths and windows are learnt anew. In between, a
measurement adds one row to the matrix."""


@dataclass(frozen=True)
class Choice:
    """A point worth measuring, and why."""

    point: int
    reason: str
    gain: float = float("nan")
    """The doubt that it should remove, as a share of the spread's points."""


class GrowingMap:
    """The map of all the points, from the patterns of some."""

    def __init__(self, points: Points, settings: MapSettings = MapSettings()) -> None:  # noqa: B008
        self.settings = settings
        self.measured: list[int] = []
        """In the order taken."""
        self.numbering = np.full(len(points), -1)
        """The regions whose numbers the next map keeps."""
        self._space = points.coordinates()
        self._q = np.empty(0)
        self._patterns: list[np.ndarray] = []
        self._lesson = 0
        self._features = self._matrix = np.empty((0, 0), np.float32)
        self._memberships = np.empty((0, 1))
        self._map: PhaseMap | None = PhaseMap(self.numbering, np.zeros(len(points)), {})
        self._field: Field | None = None

    def add(self, point: int, q: np.ndarray, intensity: np.ndarray) -> None:
        """Take a point's pattern, in place of any earlier one. The first sets the grid."""
        if np.isfinite(intensity[q > 0]).sum() < 8:
            raise InputError(f"the pattern of point {point} has under 8 readings in the range")
        if not self.measured:
            self._q = q
        elif not np.array_equal(q, self._q):
            intensity = np.interp(self._q, q, intensity, left=np.nan, right=np.nan)
        if point in self.measured:
            self._patterns[self.measured.index(point)] = intensity
            self._lesson = 0
        elif len(self.measured) >= MAX_MEASURED:
            raise InputError(f"a growing map takes {MAX_MEASURED:,} points; map the run afterwards")
        else:
            self.measured.append(point)
            self._patterns.append(np.asarray(intensity, np.float32))
        self._map = self._field = None

    def compare(self) -> None:
        """Bring the matrix up to date with the patterns added, which a map would otherwise do."""
        if not self.measured:
            return
        lesson = max(size for size in LESSONS if size <= len(self.measured))
        if lesson != self._lesson:
            space = self._space[self.measured[:lesson]]
            self._likeness = Likeness(
                self._q, np.array(self._patterns[:lesson]), space, self.settings
            )
            self._features = self._likeness.features(np.array(self._patterns))
            self._matrix = self._likeness.matrix(self._features, None)
            self._lesson = lesson
        elif (known := len(self._features)) < len(self._patterns):
            new = self._likeness.features(np.array(self._patterns[known:]))
            self._features = np.vstack([self._features, new])
            rows = self._likeness.matrix(new, self._features)
            self._matrix = np.block([[self._matrix, rows[:, :known].T], [rows]])

    def pattern(self, point: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the Q and the intensity of a measured point."""
        return self._q, self._patterns[self.measured.index(point)]

    def current(self) -> PhaseMap:
        """Return the map so far."""
        if self._map is None:
            self._map = self._redraw()
        return self._map

    def choose(
        self,
        open_points: np.ndarray,
        cost: np.ndarray,
        promised: Sequence[int],
        rng: np.random.Generator,
    ) -> Choice:
        """Pick the open point with the most gain for its `cost`, given those already `promised`."""
        regions = self.current().regions
        if not self.measured and not promised:
            return Choice(int(rng.choice(open_points)), "first point, chosen at random")
        field = self._extend() if self._field is None else self._field
        field = field.expecting(promised)
        if len(open_points) > SHORTLIST:
            promise = (field.promise() / cost)[open_points]
            best = np.argsort(-promise, kind="stable")[: SHORTLIST // 2]
            some = rng.choice(len(open_points), SHORTLIST // 2, replace=False)
            open_points = open_points[np.union1d(best, some)]
        gains = field.gains(open_points)
        best = int(np.argmax(gains / cost[open_points]))
        point = int(open_points[best])
        chances = field.probabilities[point]
        if field.surveying:
            reason = "survey of the spread"
        elif chances.max() > 0.85:
            reason = f"unexplored part of region {regions[point]}"
        else:
            first, second = self._numbers[np.argsort(-chances)[:2]]
            reason = f"border of regions {first} and {second}"
        return Choice(point, reason, float(gains[best]))

    def _extend(self) -> Field:
        return Field(self._space, np.array(self.measured, int), self._memberships)

    def _redraw(self) -> PhaseMap:
        self.compare()
        measured = np.array(self.measured)
        # Borders are measured most. Weighing points by their area keeps them from becoming regions.
        nearest = KDTree(self._space[measured]).query(self._space)[1]
        areas = np.bincount(nearest, minlength=len(measured)).clip(1)
        groups = Neighbourhood(self._matrix, self._space[measured], areas, self._likeness.gradual)
        labels = groups.group(self.settings.regions, self._likeness.drifting)
        self._memberships = groups.memberships(labels)
        self._field = self._extend()
        everywhere = self._field.probabilities.argmax(axis=1)
        everywhere[measured] = labels
        self._numbers = lasting_numbers(everywhere, self.numbering)
        self.numbering = self._numbers[everywhere]
        typical = zip(
            self._numbers.tolist(), measured[groups.medoids(labels)].tolist(), strict=True
        )
        return PhaseMap(
            self.numbering,
            self._field.confidence(everywhere),
            dict(sorted(typical)),
            self._likeness.measure,
            self._likeness.window if self._likeness.measure == "nc-dtw" else None,
        )
