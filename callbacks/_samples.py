"""Each run's composition and background. Nothing is carried over from the run before."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from ..analysis import InputError, Pattern, Result, Sample, reduction
from ..profiles import Profile
from ..storage import files
from ._cache import stamp
from ._metadata import look_up

_MOST_STEPS = 64
_LEAST_RAMP = 5.0  # Degrees. A smaller spread is the controller's drift, not a series.


def background_key(start: Mapping[str, Any], profile: Profile, name: Any, detector: str) -> str:
    return f"{look_up(start, profile.metadata.beamtime)} {name} {detector}"


def sample_stamp(profile: Profile) -> Hashable:
    """A key that changes when the profile's background files do."""
    return tuple(map(stamp, profile.sample.background))


def find_sample(
    start: Mapping[str, Any],
    profile: Profile,
    first: Result,
    scaled_by: str,
    recall: Callable[[Any], Any],
) -> tuple[Sample, dict[str, Any]]:
    """The run's sample, and a record of where it came from."""
    own, names = profile.sample, profile.metadata
    composition, lacks = None, ""
    if given := look_up(start, names.composition) or own.composition:
        try:
            composition = reduction.parse_composition(given)
        except InputError as error:
            lacks = str(error)
    record: dict[str, Any] = {"composition": composition, "background": None}
    sample = Sample(composition, lacks=lacks)
    name = look_up(start, names.background)
    if first.pattern is None:
        return sample, record
    if name is not None and name != look_up(start, names.sample_name):
        if (note := recall(name)) is None:
            lacks = f"the background {name!r} has not been measured; measure it first"
        elif note["scaled_by"] != scaled_by:
            lacks = f"the background {name!r} was read without the same monitor; measure it again"
        else:
            patterns = [Pattern(note["q"], *curve) for curve in note["curves"]]
            background = reduction.Background(patterns, note["temperatures"])
            sample = Sample(composition, background, per_monitor=True, lacks=lacks)
            return sample, record | {"background": f"run {note['uid']}"}
        return dataclasses.replace(sample, lacks=lacks), record
    if own.background:
        wavelength = first.pattern.wavelength if own.unit == "2th_deg" else None
        patterns = [files.read_pattern(path, own.unit, wavelength) for path in own.background]
        background = reduction.Background(patterns, own.background_temperatures or None)
        record["background"] = str(sample_stamp(profile))
        return dataclasses.replace(sample, background=background), record
    return sample, record


class BackgroundRecorder:
    """Sums a run's patterns by temperature, since any run may turn out to be a background."""

    def __init__(self) -> None:
        self._q = np.empty(0)
        self._step = 1.0
        self._sums: dict[int, np.ndarray] = {}
        """Intensity, variance, monitor and monitor × temperature, by step of temperature."""

    def add(self, result: Result) -> None:
        pattern = result.pattern
        if result.status != "ok" or pattern is None:
            return
        if pattern.q is not self._q and not np.array_equal(pattern.q, self._q):
            self._q, self._sums = pattern.q, {}
        weight, temperature = result.monitor or 1.0, result.temperature or 0.0
        sums = self._sums.setdefault(int(temperature // self._step), np.zeros((4, self._q.size)))
        known = np.isfinite(pattern.intensity)
        sums[0] += np.where(known, pattern.intensity, 0)
        sums[1] += 0 if pattern.sigma is None else np.where(known, pattern.sigma**2, 0)
        sums[2] += known * weight
        sums[3] += known * (weight * temperature)
        while len(self._sums) > _MOST_STEPS:
            self._step, finer, self._sums = 2 * self._step, self._sums, {}
            for step, sums in finer.items():
                self._sums[step // 2] = self._sums.get(step // 2, 0) + sums

    def note(self, uid: str, scaled_by: str) -> dict[str, Any] | None:
        """The patterns for a monitor of 1."""
        steps = [sums for sums in self._sums.values() if sums[2].any()]
        if not steps:
            return None
        temperatures = [float(sums[3].sum() / sums[2].sum()) for sums in steps]
        if np.ptp(temperatures) < _LEAST_RAMP:
            steps, temperatures = [np.sum(steps, axis=0)], None
        curves = [np.array([s[0], np.sqrt(s[1])]) / np.where(s[2], s[2], np.nan) for s in steps]
        about = {"uid": uid, "scaled_by": scaled_by, "temperatures": temperatures}
        return about | {"q": self._q, "curves": np.array(curves, np.float32)}
