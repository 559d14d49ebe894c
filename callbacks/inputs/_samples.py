"""Each run's composition and background. Nothing is carried over from the run before."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

from ...analysis import InputError, Result, Sample, reduction
from ...profiles import Profile
from ...storage import files
from ..documents.metadata import look_up
from ._cache import stamp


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
    find_background: Callable[[Any], Any],
) -> tuple[Sample, dict[str, Any]]:
    """The run's sample, and a record of where it came from."""
    own = profile.sample
    names = profile.metadata
    sample = Sample()
    if given := look_up(start, names.composition) or own.composition:
        try:
            sample = Sample(reduction.parse_composition(given))
        except InputError as error:
            sample = Sample(lacks=str(error))
    record: dict[str, Any] = {"composition": sample.composition, "background": None}
    name = look_up(start, names.background)
    if first.pattern is None:
        return sample, record
    if name is not None and name != look_up(start, names.sample_name):
        note = find_background(name)
        measured = Sample.measured(sample.composition, name, note, scaled_by)
        if measured.background:
            record["background"] = f"run {note['uid']}"
        return replace(measured, lacks=sample.lacks), record
    if own.background:
        wavelength = first.pattern.wavelength if own.unit == "2th_deg" else None
        patterns = [files.read_pattern(path, own.unit, wavelength) for path in own.background]
        background = reduction.Background(patterns, own.background_temperatures or None)
        record["background"] = str(sample_stamp(profile))
        return replace(sample, background=background), record
    return sample, record
