"""What a start document and an exposure's readings say, under the names that the profile gives."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...analysis import InputError
from ...profiles import DetectorSettings, Profile
from ...storage import plain_text
from ._exposure import DROPPED, Exposure
from ._sources import matching

_NOT_A_READBACK = re.compile(r"setp|set_p|target|ramp|[_-]rate|[_-]sp$", re.IGNORECASE)


def look_up(start: Mapping[str, Any], names: Sequence[str]) -> Any:
    """The value of the first of these keys that the document has, or None."""
    for name in names:
        value: Any = start.get(name)
        if value is None and "." in name:
            value = start
            for part in name.split("."):
                value = value.get(part) if isinstance(value, Mapping) else None
        if value is not None and not (isinstance(value, str | dict) and not value):
            return value
    return None


def scalars(data: Mapping[str, Any]) -> dict[str, float | str]:
    """The numbers and short texts among an event's values."""
    found: dict[str, float | str] = {}
    for key, value in data.items():
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if isinstance(value, int | float | np.integer | np.floating | np.bool_) or value is None:
            found[key] = math.nan if value is None else float(value)
        elif isinstance(value, str) and value != DROPPED:
            found[key] = value[:1000]
    return found


def sample_name(start: Mapping[str, Any], profile: Profile) -> str:
    """Empty if the run has none."""
    name = look_up(start, profile.metadata.sample_name)
    return "" if name is None or isinstance(name, Mapping) else plain_text(name)


def units(exposure: Exposure, keys: Iterable[str]) -> dict[str, str]:
    """Those that the descriptor gives for these keys."""
    described = exposure.descriptor["data_keys"]
    return {key: str(unit) for key in keys if (unit := described.get(key, {}).get("units"))}


def thermometer(readings: Mapping[str, float | str], settings: DetectorSettings) -> str | None:
    """The key of the reading that is the temperature."""
    for key in _matching(tuple(readings), settings.temperature):
        value = readings[key]
        readback = key in settings.temperature or not _NOT_A_READBACK.search(key)
        if readback and isinstance(value, float) and math.isfinite(value):
            return key
    return None


def monitor(readings: Mapping[str, float | str], settings: DetectorSettings) -> float | None:
    """The reading that the profile names as the incident flux."""
    values = (readings[key] for key in _matching(tuple(readings), settings.monitor))
    return next((value for value in values if isinstance(value, float)), None)


def exposure_time(exposure: Exposure, settings: DetectorSettings) -> float | None:
    """Seconds, from the detector's readings or else its configuration."""
    device = exposure.source.device
    descriptor = exposure.descriptor
    own = descriptor.get("object_keys", {}).get(device, ())
    known = descriptor.get("configuration", {}).get(device, {}).get("data", {})
    known = known | {k: v for k, v in exposure.data.items() if k in own or k in settings.exposure}
    factors = []
    for pattern in settings.exposure:
        values = (known[key] for key in _matching(tuple(known), (pattern,)))
        factors += [v for v in values if isinstance(v, int | float) and v > 0][:1]
    return float(math.prod(factors)) if factors else None


def calibration(
    exposure: Exposure, start: Mapping[str, Any], names: Sequence[str]
) -> Mapping | None:
    """The geometry that the run carries for this exposure's detector, in a stream or its start."""
    source = exposure.source
    streamed = exposure.side.get("calibration", {})
    for prefix in (f"{name}{joint}" for name in (source.name, source.device) for joint in "_-"):
        if f"{prefix}poni1" in streamed:
            return {k.removeprefix(prefix): v for k, v in streamed.items() if k.startswith(prefix)}
    found = look_up(start, names)
    if found is not None and not isinstance(found, Mapping):
        raise InputError(f"the run's {names[0]} must be a dictionary of pyFAI's geometry")
    for name in (source.name, source.device):
        if found and isinstance(found.get(name), Mapping):
            return found[name]
    # One geometry cannot be right for two detectors, and nothing says whose it is.
    return (streamed if "poni1" in streamed else found) if exposure.alone else None


@lru_cache(256)
def _matching(keys: tuple[str, ...], patterns: tuple[str, ...]) -> list[str]:
    return matching(keys, patterns)
