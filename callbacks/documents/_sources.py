"""What a descriptor's data keys hold: frames, patterns, G(r) or plain readings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

_LEAST_SIDE = 5  # Below this the last axis is a camera's colours.
_COLOUR_MODES = ("RGB1", "RGB2", "RGB3", 2, 3, 4)  # areaDetector's, by name or number


@dataclass(frozen=True)
class DetectorKeys:
    """One detector's data in a stream."""

    kind: Literal["frame", "pattern", "pdf"]
    name: str
    """A frame's data key, or what a curve's keys begin with."""
    device: str
    keys: Mapping[str, str]
    """The data key of each part: "frame", or "q", "intensity" and so on."""


def matching(keys: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The keys that match, in the order of the patterns, whatever their case."""
    keys = list(keys)
    found = (k for p in patterns for k in keys if fnmatchcase(k.lower(), p.lower()))
    return list(dict.fromkeys(found))


def declared_shape(data_key: Mapping[str, Any]) -> list[int]:
    """A data key's shape, without the trailing 0 that ophyd's area detectors declare."""
    shape = [size or 0 for size in data_key.get("shape") or ()]
    return shape[:2] if len(shape) == 3 and not shape[2] else shape


def find_sources(descriptor: Mapping[str, Any], patterns: Sequence[str]) -> list[DetectorKeys]:
    """The sources that the profile's `keys` select."""
    return [
        source
        for source in _sources(descriptor["data_keys"])
        if matching([source.name, source.device, *source.keys.values()], patterns)
        and not (source.kind == "frame" and _in_colour(source, descriptor))
    ]


def _in_colour(source: DetectorKeys, descriptor: Mapping[str, Any]) -> bool:
    """Whether a camera's colours come before its rows, where they look like three frames."""
    shape = declared_shape(descriptor["data_keys"][source.name])
    if 3 not in shape[:-2]:
        return False
    settings = descriptor.get("configuration", {}).get(source.device, {}).get("data", {})
    modes = [value for key, value in settings.items() if key.endswith("color_mode")]
    if modes:
        return modes[0] in _COLOUR_MODES
    return len(shape) > 3 and shape[-3] == 3  # ophyd-async always counts its frames first.


def _sources(keys: Mapping[str, Any]) -> Iterator[DetectorKeys]:
    for key, about in keys.items():
        device = about.get("object_name") or key
        shape = declared_shape(about)
        if len(shape) >= 2 and all(size <= 0 or size >= _LEAST_SIDE for size in shape[-2:]):
            yield DetectorKeys("frame", key, device, {"frame": key})
        elif key.endswith(("_intensity", "-intensity")) or key == "intensity":
            parts = _parts(keys, key[:-9], ("q", "intensity", "sigma", "wavelength", "error"))
            if "q" in parts and about.get("dtype") == "array":
                yield DetectorKeys("pattern", key[:-10] or key, device, parts)
        elif key.endswith(("_g", "-g")) or key == "g":
            parts = _parts(keys, key[:-1], ("r", "g", "qmin", "qmax", "error"))
            if "r" in parts and about.get("dtype") == "array":
                yield DetectorKeys("pdf", key[:-2] or key, device, parts)


def _parts(keys: Mapping[str, Any], prefix: str, names: Sequence[str]) -> dict[str, str]:
    return {name: prefix + name for name in names if prefix + name in keys}
