"""From resource and datum documents to the places on disk that they name."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..analysis import InputError

MOST_FRAMES_AN_EVENT = 1_000_000
_Doc = Mapping[str, Any]


class Place(NamedTuple):
    """One frame or reading, under the path that the documents give."""

    path: str
    dataset: str | None = None
    number: int = 0


def datum_places(resource: _Doc, datum: _Doc) -> list[Place]:
    """The frames of one of ophyd's datums."""
    spec, options = resource["spec"], {**resource["resource_kwargs"], **datum["datum_kwargs"]}
    path = "/".join(filter(None, [resource.get("root", "").rstrip("/"), resource["resource_path"]]))
    if resource.get("root") == "/" and not path.startswith("/"):
        path = f"/{path}"
    if resource.get("path_semantics") == "windows":
        path = path.replace("\\", "/")
    if spec == "IMAGE_FILE":
        return [Place(path, None, options.get("index", 0))]
    if spec == "NPY_SEQ":
        return [Place(f"{path}_{options['index']}.npy")]
    numbers = _numbers(options.get("point_number", 0), options.get("frame_per_point") or 1)
    if spec.startswith("AD_HDF5"):
        return [Place(path, options.get("dataset", "/entry/data/data"), n) for n in numbers]
    if spec in ("AD_TIFF", "AD_CBF"):
        return [Place(_numbered(path, options, number)) for number in numbers]
    raise InputError(
        f"resources of spec {spec} cannot be read; have the detector write TIFF or HDF5"
    )


def stream_places(resource: _Doc, index: int, per_event: int) -> list[Place]:
    """The frames of a stream resource's event. Its indices count events, not frames."""
    # Not urlsplit: ophyd-async leaves "#" and "?" in a path as they are.
    options, address = (
        resource["parameters"],
        re.fullmatch(r"(?:file://[^/]*)?(/.*)", resource["uri"]),
    )
    if not address:
        raise InputError(f"{resource['uri']} is not a file; have the detector write to a disk")
    path = unquote(address[1])
    numbers = _numbers(
        index, options.get("multiplier") or options.get("frame_per_point") or per_event
    )
    if "hdf5" in resource["mimetype"]:
        return [Place(path, options.get("dataset") or options["path"], n) for n in numbers]
    if "template" in options:
        return [Place(_numbered(path, options, number)) for number in numbers]
    raise InputError(f"{resource['mimetype']} cannot be read; have the detector write TIFF or HDF5")


def _numbers(point: int, each: int) -> range:
    if not 1 <= each <= MOST_FRAMES_AN_EVENT or point < 0:
        raise InputError(f"an event may hold 1 to {MOST_FRAMES_AN_EVENT:,} frames, not {each}")
    return range(point * each, (point + 1) * each)


def _numbered(folder: str, options: _Doc, number: int) -> str:
    """Fill in a file name's template, in printf's style or Python's. Nothing else is evaluated."""
    template = options.get("template", "%s%s_%6.6d.tiff")
    name = re.sub(
        r"%0?(\d?\d?)(?:\.(\d\d?))?d|\{(?::0?(\d?\d?)d)?\}",
        lambda found: str(number).zfill(int(found[2] or found[1] or found[3] or 0)),
        template,
    )
    name = re.sub(r"^(%s/?|\{:s\})+", lambda _: options.get("filename", ""), name)
    return f"{folder.rstrip('/')}/{name}"
