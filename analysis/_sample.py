"""What is known of the sample, and the average of a run that may serve as its background."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from . import reduction
from ._data import Pattern
from ._result import Result

_MOST_TEMPERATURES = 64
_LEAST_RAMP = 5.0  # Degrees. A smaller spread is the controller's drift, not a series.


@dataclass(frozen=True)
class Sample:
    """What is known of the sample in the beam."""

    composition: Mapping[str, float] | None = None
    background: reduction.Background | None = None
    per_monitor: bool = False
    """Whether the background is for a monitor of 1, and so must be scaled to each frame's."""
    lacks: str = ""
    """Why G(r) would be wrong, such as a composition that cannot be read."""
    missing_background: str = ""
    """Why a background that the run names cannot be subtracted."""

    @classmethod
    def measured(
        cls,
        composition: Mapping[str, float] | None,
        name: object,
        note: Mapping[str, Any] | None,
        scaled_by: str,
    ) -> Self:
        """A sample whose background is an earlier run.

        Parameters
        ----------
        name
            The sample name of that run.
        note
            What `BackgroundAverage.note` made of it, or None if there is no such run.
        scaled_by
            What this run's monitor is: "monitor", "exposure" or nothing.
        """
        if note is None:
            cause = f"the background {name!r} has not been measured; measure it first"
            return cls(composition, missing_background=cause)
        if note["scaled_by"] != scaled_by:
            cause = f"the background {name!r} was read without the same monitor; measure it again"
            return cls(composition, missing_background=cause)
        patterns = [Pattern(note["q"], *curve) for curve in note["curves"]]
        background = reduction.Background(patterns, note["temperatures"])
        return cls(composition, background, per_monitor=True)


class BackgroundAverage:
    """Sums a run's patterns by temperature, since any run may turn out to be a background."""

    def __init__(self) -> None:
        self._q = np.empty(0)
        self._width = 1.0
        self._sums: dict[int, np.ndarray] = {}
        """Intensity, variance, monitor and monitor × temperature, by interval of temperature."""

    def add(self, result: Result) -> None:
        """Take a frame, before any background has been subtracted from it."""
        pattern = result.pattern
        if result.status != "ok" or pattern is None:
            return
        if pattern.q is not self._q and not np.array_equal(pattern.q, self._q):
            self._q = pattern.q
            self._sums = {}
        weight = result.monitor or 1.0
        temperature = result.temperature or 0.0
        sums = self._sums.setdefault(int(temperature // self._width), np.zeros((4, self._q.size)))
        known = np.isfinite(pattern.intensity)
        sums[0] += np.where(known, pattern.intensity, 0)
        sums[1] += 0 if pattern.sigma is None else np.where(known, pattern.sigma**2, 0)
        sums[2] += known * weight
        sums[3] += known * (weight * temperature)
        while len(self._sums) > _MOST_TEMPERATURES:
            self._widen()

    def note(self, uid: str, scaled_by: str) -> dict[str, Any] | None:
        """The patterns for a monitor of 1, as the journal keeps them. None if there were none."""
        intervals = [sums for sums in self._sums.values() if sums[2].any()]
        if not intervals:
            return None
        temperatures = [float(sums[3].sum() / sums[2].sum()) for sums in intervals]
        if np.ptp(temperatures) < _LEAST_RAMP:
            intervals = [np.sum(intervals, axis=0)]
            temperatures = None
        curves = [
            np.array([intensity, np.sqrt(variance)]) / np.where(monitor, monitor, np.nan)
            for intensity, variance, monitor, _ in intervals
        ]
        about = {"uid": uid, "scaled_by": scaled_by, "temperatures": temperatures}
        return about | {"q": self._q, "curves": np.array(curves, np.float32)}

    def _widen(self) -> None:
        finer = self._sums
        self._width *= 2
        self._sums = {}
        for interval, sums in finer.items():
            self._sums[interval // 2] = self._sums.get(interval // 2, 0) + sums
