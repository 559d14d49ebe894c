"""The files behind an array in Tiled, back to the documents that referred to them."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._archive import Document

_HDF5 = "application/x-hdf5"
_TIFFS = "multipart/related;type=image/tiff"
_NUMBERED = re.compile(r"(.*?)(\d+)(\.\w+)")


@dataclass(frozen=True)
class Place:
    """Where one event's data lies."""

    mimetype: str
    path: Path
    """An HDF5 file, or the folder of a series of TIFF files."""
    parameters: Document
    frames: int
    """How many an event has."""
    index: int
    """Of the event, within that file or series."""


def is_remote(array: Any) -> bool:
    """Whether to fetch the data through Tiled, because only the server can read it."""
    source = array.data_sources()[0]
    if not source.assets:
        return False
    if source.mimetype not in (_HDF5, _TIFFS) or not source.assets[0].data_uri.startswith("file:"):
        return True
    if _paths(source)[0].parent.is_dir():
        return False
    # If neither can, the profile's data roots may still know where the files have gone.
    probe = array.context.http_client.get(array.item["links"]["full"], params={"slice": "0"})
    return probe.is_success


def file_places(array: Any) -> Iterator[Place]:
    """The place of each of the array's rows."""
    source = array.data_sources()[0]
    paths, rows = _paths(source), array.shape[0]
    if source.mimetype == _TIFFS:
        frames = max(1, len(paths) // rows)
        for path in paths[::frames]:
            match = _NUMBERED.fullmatch(path.name)
            stem, digits, suffix = match.groups() if match else (path.stem, "0", path.suffix)
            template = f"%s%s%{len(digits)}.{len(digits)}d{suffix}"
            parameters = {"template": template, "filename": stem}
            yield Place(_TIFFS, path.parent, parameters, frames, int(digits) // frames)
        return
    frames = array.metadata.get("frame_per_point") or (array.shape[1] if array.ndim == 4 else 1)
    dataset = source.parameters["dataset"]
    for number, path in enumerate(paths):
        left = len(paths) - number
        held = rows if left == 1 else _events_in(path, dataset, frames) or rows // left
        rows -= held
        for index in range(held):
            yield Place(_HDF5, path, {"dataset": dataset}, frames, index)


def _paths(source: Any) -> list[Path]:
    from tiled.utils import path_from_uri

    assets = sorted(source.assets, key=lambda asset: asset.num or 0)
    return [path_from_uri(asset.data_uri) for asset in assets]


def _events_in(path: Path, dataset: str, frames: int) -> int | None:
    """Tiled does not record where one file's events end and the next one's begin."""
    import h5py

    try:
        with h5py.File(path, "r", swmr=True) as file:
            return len(file[dataset]) // frames  # pyright: ignore[reportArgumentType]
    except (OSError, KeyError):
        return None


def asset_documents(
    place: Place, key: str, descriptor: Document, seq_num: int, sent: set[str]
) -> list[tuple[str, Document]]:
    """The datum for one event, after its resource unless that is in `sent`, which is added to."""
    name = f"{descriptor['run_start']} {descriptor['name']} {key} {place.path} {place.parameters}"
    uid = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
    ending = "/" if place.mimetype == _TIFFS else ""
    resource: Document = {"uid": uid, "run_start": descriptor["run_start"]}
    if descriptor["data_keys"][key]["external"].startswith("STREAM"):
        names = "stream_resource", "stream_datum"
        resource |= {
            "data_key": key,
            "mimetype": place.mimetype,
            "uri": f"file://localhost{place.path}{ending}",
            "parameters": place.parameters,
        }
        datum = {
            "uid": f"{uid}/{place.index}",
            "stream_resource": uid,
            "descriptor": descriptor["uid"],
            "indices": {"start": place.index, "stop": place.index + 1},
            "seq_nums": {"start": seq_num, "stop": seq_num + 1},
        }
    else:
        names = "resource", "datum"
        resource |= {
            "spec": "AD_TIFF" if place.mimetype == _TIFFS else "AD_HDF5",
            "root": place.path.anchor,
            "resource_path": str(place.path.relative_to(place.path.anchor)) + ending,
            "resource_kwargs": {**place.parameters, "frame_per_point": place.frames},
        }
        datum = {
            "datum_id": f"{uid}/{place.index}",
            "resource": uid,
            "datum_kwargs": {"point_number": place.index},
        }
    documents: list[tuple[str, Document]] = list(zip(names, (resource, datum), strict=True))
    if uid in sent:
        return documents[1:]
    sent.add(uid)
    return documents
