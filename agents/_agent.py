"""The agent that maps a spread."""

import math
import uuid
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..analysis import InputError
from ..analysis.regions import AgentSettings, Choice, GrowingMap, PhaseMap, Points
from ._quality import Quality
from ._seeking import Seeker

ID = "_id"
Limits = tuple[float, float] | None


class SpreadAgent:
    """Chooses the points that should improve the map, or a property, the most.

    It is a bluesky-adaptive `Optimizer`.

    A suggestion is `{"_id": point, x_motor: x, y_motor: y}`. An outcome has `q` (Å⁻¹),
    `intensity`, and the `_id` or else the motors' positions. It may have a `wavelength` (Å),
    `phases` (text), and the property that the settings maximise or minimise, under its name.
    """

    def __init__(
        self,
        points: Points,
        settings: AgentSettings = AgentSettings(),  # noqa: B008
        motors: tuple[str, str] = ("x", "y"),
    ) -> None:
        if points.xy is None:
            raise InputError("the agent needs each point's place on the stage; give x and y")
        self.points, self.settings, self.motors = points, settings, motors
        self.campaign = str(uuid.uuid4())
        """Ties together the runs that one map is made of."""
        self.choices: dict[int, Choice] = {}
        """Why each point was suggested."""
        self.failures: dict[int, str] = {}
        """Why a point was skipped."""
        self.growing = GrowingMap(points, settings)
        self._xy = points.xy
        self._open = np.ones(len(points), bool)
        self._reachable = self._open.copy()
        self._promised: list[int] = []
        self._forced: list[int] = []
        self._phases: dict[int, str] = {}
        self._quality = Quality()
        self._seeker = Seeker(self.growing, 1 if settings.maximise else -1, points)

    @property
    def values(self) -> dict[int, float]:
        """The property that is sought, at each point where it was measured."""
        return self._seeker.values

    def limit(self, x: Limits, y: Limits) -> None:
        """Keep within the stage's limits. None, or equal ends as in EPICS, is no limit."""
        self._reachable[:] = True
        for positions, ends in zip(self._xy.T, (x, y), strict=True):
            if ends and ends[0] < ends[1]:
                self._reachable &= (positions >= ends[0]) & (positions <= ends[1])
        if not self._reachable.any():
            raise InputError("no point lies within the stage's limits; check the points' x and y")

    def force(self, *points: int) -> None:
        """Measure these points next, whether or not they have been measured."""
        self._forced += [self._within_reach(self._point({ID: point})) for point in points]

    def suggest(self, num_points: int | None = None) -> list[dict[str, Any]]:
        """Return the next points, in a short order of travel. Fewer come when few are left."""
        batch: list[int] = []
        while len(batch) < (num_points or 1) and (choice := self._choose()):
            batch.append(self._promise(choice))
        if self.settings.travel and len(batch) > 1:
            route = [*self.growing.measured[-1:], *self._promised[: -len(batch)]][-1:] or batch[:1]
            while batch:
                route.append(min(batch, key=lambda p: math.dist(self._xy[p], self._xy[route[-1]])))
                batch.remove(route[-1])
            batch = route[1:]
        return [self._suggestion(point) for point in batch]

    def register_suggestions(self, suggestions: Sequence[Mapping]) -> list[dict[str, Any]]:
        """Take points that the user chose by position, and give each its `_id`."""
        points = [self._within_reach(self._point({**each, ID: None})) for each in suggestions]
        return [self._suggestion(self._promise(Choice(p, "chosen by the user"))) for p in points]

    def ingest(self, points: Sequence[Mapping]) -> None:
        """Take measurements, whether or not they were suggested."""
        low, high = self.settings.q_range or (0, np.inf)
        for outcome in points:
            point = self._point(outcome)
            q, intensity = (np.asarray(outcome[key], float) for key in ("q", "intensity"))
            used = (q >= low) & (q <= high)
            self.growing.wavelength = outcome.get("wavelength") or self.growing.wavelength
            self.growing.add(point, q[used], intensity[used])
            self._phases[point] = str(outcome.get("phases", ""))
            if self.settings.goal:
                self._seeker.tell(point, outcome.get(self.settings.goal, np.nan))
            self.failures.pop(point, None)
            self._close(point)
        self.growing.compare()

    def register_failures(self, suggestions: Sequence[Mapping]) -> None:
        """Skip points that could not be measured. Each may have a `reason`."""
        for suggestion in suggestions:
            self._close(point := self._point(suggestion))
            self.failures[point] = str(suggestion.get("reason", "failed"))

    def withdraw(self) -> None:
        """Forget the suggestions that were never measured, so that they can come again."""
        for point in self._promised:
            self._open[point] = point not in self.growing.measured
        self._promised.clear()

    def phase_map(self) -> PhaseMap:
        """Return the map so far."""
        self._quality.note(self.growing)
        return self.growing.current()

    def quality(self) -> float:
        """Estimate the map's Fowlkes–Mallows score against the map of all the points."""
        self.phase_map()
        return self._quality.estimate

    def names(self) -> dict[int, str]:
        """Return each region's phases, or else those identified in its typical pattern."""
        now = self.phase_map()
        typical = {
            region: self._phases[at] for region, at in now.typical.items() if self._phases[at]
        }
        return dict(now.names) or typical

    def best_point(self) -> int | None:
        """Return the measured point with the best value of the property, if there is one."""
        return self._seeker.best

    def should_stop(self) -> tuple[bool, str | None]:
        """Say whether the map is good, the best point found or no point left, and which."""
        if self._forced:
            return False, None
        candidates = np.flatnonzero(self._open & self._reachable)
        if not self._promised and not len(candidates):
            return True, "no point is left"
        self.phase_map()
        if self.settings.goal:
            reason = self._seeker.finished(candidates)
        else:
            reason = self._quality.finished()
        return reason is not None, reason

    def get_best_points(self) -> list[tuple[Any, Mapping, Mapping]]:
        """Return the point with the best property, or else each region's most typical one."""
        now, best = self.phase_map(), self.best_point()
        return [
            (
                point,
                dict(zip(self.motors, self.position(point), strict=True)),
                {"region": int(now.regions[point]), "confidence": float(now.confidence[point])}
                | ({} if best is None else {self.settings.goal: self.values[best]}),
            )
            for point in (now.typical.values() if best is None else [best])
        ]

    def position(self, point: int) -> list[float]:
        """Return a point's x and y on the stage."""
        return self._xy[point].tolist()

    def point_at(self, x: float, y: float) -> int | None:
        """Return the point at a stage position, or None if the position lies between points."""
        if not np.isfinite([x, y]).all():
            return None
        distance, point = self._tree.query([x, y])
        spacing = np.asarray(self._tree.query(self._xy[point], 2)[0])[1]
        return int(point) if distance <= 0.4 * spacing else None

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._xy)

    def _choose(self) -> Choice | None:
        while self._forced:
            point = self._forced.pop(0)
            if self._reachable[point] and point not in self._promised:
                return Choice(point, "chosen by the user")
        candidates = np.flatnonzero(self._open & self._reachable)
        if not len(candidates):
            return None
        time, route = np.ones(len(self._xy)), self.growing.measured + self._promised
        if self.settings.travel and route:
            time += np.hypot(*(self._xy - self._xy[route[-1]]).T) / self.settings.travel
        rng = np.random.default_rng([self.settings.seed, len(route)])
        if self.settings.goal and self._seeker.ready:
            return self._seeker.choose(candidates, time, self._promised)
        return self.growing.choose(candidates, time, self._promised, rng)

    def _promise(self, choice: Choice) -> int:
        self.choices[choice.point] = choice
        self._open[choice.point] = False
        self._promised.append(choice.point)
        return choice.point

    def _close(self, point: int) -> None:
        self._open[point] = False
        self._promised = [other for other in self._promised if other != point]

    def _suggestion(self, point: int) -> dict[str, Any]:
        return {ID: point, **dict(zip(self.motors, self.position(point), strict=True))}

    def _within_reach(self, point: int) -> int:
        if not self._reachable[point]:
            raise InputError(f"point {point} is beyond the stage's limits; choose another")
        return point

    def _point(self, record: Mapping) -> int:
        point = record.get(ID)
        if point is None or point == "baseline":  # bluesky-adaptive's name for a first reading
            x, y = (record.get(motor, np.nan) for motor in self.motors)
            if (point := self.point_at(x, y)) is None:
                raise InputError(f"no point lies at {' and '.join(self.motors)} = {x}, {y}")
        if not isinstance(point, int | np.integer) or not 0 <= point < len(self._xy):
            raise InputError(f"{point!r} is no point; they run from 0 to {len(self._xy) - 1}")
        return int(point)
