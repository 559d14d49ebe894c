"""A map that grows by one measurement at a time, and knows where to look next."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from .._errors import InputError
from ._field import SHORTLIST, Field
from ._likeness import PatternLikeness
from ._merging import Neighbourhood
from ._phase_map import Numbering, PhaseMap
from ._settings import MapSettings
from ._spread import Points
from ._weighing import Weighing
from .amounts._fields import Fields
from .amounts._tracing import field_odds

if TYPE_CHECKING:
    from ._property import Forecast

MAX_MEASURED = 3000
LESSONS = (1, 2, 4, 6, 9, 13, 18, 25, 40, 50, 60, 75, 100, 140, 220)
"""The numbers of patterns at which widths and windows are learnt anew. In between, a
measurement adds one row to the matrix."""
REMEMBERED = 6
"""So many earlier maps have a say in the next."""
REMEMBERED_FROM = 25
"""With fewer points each may show a new region, which earlier maps must not outvote."""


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
        self.numbering = Numbering()
        self.stability = 0.0
        """How well the regions agree with those that other points might have given, from 0 to 1."""
        self.wavelength: float | None = None
        """Å. A library's phases need it to be drawn as a laboratory's tube shows them."""
        self._weighing = Weighing(points, settings)
        self._space = points.coordinates()
        self._q = np.empty(0)
        self._patterns: list[np.ndarray] = []
        self._lesson = 0
        self._features = self._matrix = np.empty((0, 0), np.float32)
        self._map: PhaseMap | None = PhaseMap(np.full(len(points), -1), np.zeros(len(points)), {})
        self._field = Field(self._space, np.empty(0, int), np.empty((0, 1)))
        self._labels = np.empty(0, int)
        self._recent: deque[np.ndarray] = deque(maxlen=REMEMBERED)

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
        self._map = None

    def compare(self) -> None:
        """Bring the matrix up to date with the patterns added, which a map would otherwise do."""
        if not self.measured:
            return
        lesson = max(size for size in LESSONS if size <= len(self.measured))
        if lesson != self._lesson:
            points, patterns = np.array(self.measured[:lesson]), np.array(self._patterns[:lesson])
            self._likeness = PatternLikeness(
                self._q, patterns, self._space[points], self.settings, self._areas(points)
            )
            self._weighing.learn(self._likeness, patterns, points, self.wavelength)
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
        field = self._field.expecting(promised)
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

    def forecast(self, values: Mapping[int, float], points: np.ndarray) -> Forecast:
        """Model a property from its `values` at measured points, and foresee it at `points`."""
        from ._property import PropertyModel

        self.current()
        known = list(values)
        model = PropertyModel(
            self._space[known], self._labels[known], np.array(list(values.values()))
        )
        field = self._field
        return model.forecast(
            self._space[points], field.probabilities[points], field.distance[points]
        )

    def _areas(self, points: np.ndarray) -> np.ndarray:
        """Borders are measured most. Weighing points by area keeps them from becoming regions."""
        nearest = KDTree(self._space[points]).query(self._space)[1]
        return np.bincount(nearest, minlength=len(points)).clip(1)

    def _redraw(self) -> PhaseMap:
        self.compare()
        measured, space = np.array(self.measured), self._space[self.measured]
        areas = self._areas(measured)
        groups = Neighbourhood(self._matrix, space, areas)
        earlier = [each[measured] for each in self._recent]
        labels, self.stability = groups.consensus(
            self.settings.regions, self._likeness.drifting, earlier
        )
        amounts = self._weighing.amounts(self._patterns, measured)
        if amounts and amounts.names:
            fields = Fields(amounts, space, labels, self.settings.regions)
            labels, typical, names = fields.labels, fields.typical(), fields.names()
            self.stability = 1.0
            odds = field_odds(self._space, measured, amounts.fractions, labels)
            self._field = Field(self._space, measured, np.eye(len(names))[labels], odds)
        else:
            typical, names = groups.medoids(labels), []
            self._field = Field(self._space, measured, groups.memberships(labels))
        self._labels = everywhere = self._field.probabilities.argmax(axis=1)
        everywhere[measured] = labels
        if len(measured) >= REMEMBERED_FROM:
            self._recent.append(everywhere)
        self._numbers = self.numbering.numbers(everywhere)
        numbers = self._numbers.tolist()
        return PhaseMap(
            regions=self._numbers[everywhere],
            confidence=self._field.confidence(everywhere),
            typical=dict(sorted(zip(numbers, measured[typical].tolist(), strict=True))),
            measure=self._likeness.measure,
            window=self._likeness.window if self._likeness.measure == "nc-dtw" else None,
            names=dict(sorted(zip(numbers, names, strict=False))),
            amounts=amounts and amounts.tidied().placed(measured, len(everywhere)),
        )
