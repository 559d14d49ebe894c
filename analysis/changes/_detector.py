"""Change detection on a stream of results."""

from collections import deque
from dataclasses import replace

import numpy as np

from .._result import Result
from ._change import Change
from ._grid import LEAST_POINTS, Curve, Grid
from ._presence import Presence, names_count
from ._settings import ChangeSettings
from ._tracker import Tracker


class ChangeDetector:
    """Call it once for each good result of a series, in order."""

    def __init__(self, settings: ChangeSettings | None = None) -> None:
        self._settings = settings or ChangeSettings()
        self._phases = Presence(self._settings.confirm)
        self._clusters = Presence(self._settings.confirm)
        self._crystals = Presence(self._settings.confirm)
        self._series: tuple[str, Grid, Tracker] | None = None
        self._recent: deque[Curve] = deque(maxlen=self._settings.confirm + 1)

    def __call__(self, result: Result) -> tuple[Change, ...]:
        """The changes that this result establishes."""
        here = Change(result.frame, "pattern", 0.0, "", result.temperature)
        change, named = self._curve_change(result, here), []
        if (phases := result.phases) is not None:
            names = {p.name: {other.name for other in p.alternatives} for p in phases.phases}
            near = {miss.name for miss in phases.near_misses}
            named += self._phases(here, names, near, explained=names_count(phases))
        if (clusters := result.clusters) is not None:
            formulas = {part.formula: set() for part in clusters.mixture}
            named += self._clusters(here, formulas, set(), explained=not clusters.unknown_cluster)
        if (crystals := result.crystals) is not None:
            names = {c.name: {other.name for other in c.alternatives} for c in crystals.crystals}
            near = {miss.name for miss in crystals.near_misses}
            # A crystal is proved by its own long-range order, whatever else is there.
            sure = not crystals.unknown_phase or bool(names)
            named += self._crystals(here, names, near, explained=sure)
        if named and self._series:
            size = min(self._series[1].blurred(self._recent[0], self._recent[-1]).size, 1.0)
            named = [replace(each, size=size) for each in named]
        return (change, *named) if change else tuple(named)

    def _curve_change(self, result: Result, here: Change) -> Change | None:
        if (curve := _curve_of(result)) is None:
            return None
        kind, x, y = curve
        # A new mask, background or calibration changes the curve but not the sample.
        key = kind + result.settings
        if self._series is None or self._series[0] != key:
            grid = Grid(x, y)
            self._recent.clear()
            self._recent.append(grid(x, y))
            self._series = (key, grid, Tracker(grid, self._recent[0], self._settings))
            return None
        _, grid, track = self._series
        self._recent.append(placed := grid(x, y))
        return track(placed, here, _relative_variance(result, placed.sharp))


def difference(first: Result, second: Result) -> float:
    """How far two results' curves differ beyond flux, background and heating, from 0 to 1.

    Noise is included. It is NaN unless both have a pattern, or both a G(r).
    """
    a, b = _curve_of(first), _curve_of(second)
    if a is None or b is None or a[0] != b[0]:
        return np.nan
    grid = Grid(*a[1:])
    return min(grid.blurred(grid(*a[1:]), grid(*b[1:])).size, 1.0)


def _curve_of(result: Result) -> tuple[str, np.ndarray, np.ndarray] | None:
    """The pattern, but G(r) for a solution, whose pattern is mostly solvent."""
    if result.pdf is not None and (result.pattern is None or result.clusters or result.crystals):
        curve = ("pdf", result.pdf.r, result.pdf.g)
    elif result.pattern is not None:
        curve = ("pattern", result.pattern.q, result.pattern.intensity)
    else:
        return None
    return curve if np.count_nonzero(np.isfinite(curve[2])) >= LEAST_POINTS else None


def _relative_variance(result: Result, curve: np.ndarray) -> float:
    """From the uncertainties if there are any, else from the curve's roughness."""
    if result.pattern is not None and result.pattern.sigma is not None:
        noise, curve = np.nansum(result.pattern.sigma), result.pattern.intensity
    else:
        roughness = np.sort(np.abs(np.diff(curve, 4)))
        noise = roughness[np.count_nonzero(np.isfinite(roughness)) // 2]
    return float(noise / (np.nansum(np.abs(curve)) + 1e-300)) ** 2
