"""The files behind an array in Tiled, back to the documents that referred to them."""

import itertools
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...analysis import InputError
from ..files import FrameFile
from ._archive import Document

_HDF5 = "application/x-hdf5"
_TIFFS = "multipart/related;type=image/tiff"
_MIMETYPES = {"AD_TIFF": _TIFFS, "AD_HDF5": _HDF5, "AD_HDF5_SINGLE": _HDF5}
_NUMBERED = re.compile(r"(.*?)(\d+)(\.\w+)")
_OPHYD_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}_-?\d+\.\w+$")


@dataclass(frozen=True)
class EventFiles:
    """Where one event's data lies."""

    spec: str
    path: Path
    """An HDF5 file, or the folder of a series of files."""
    parameters: Document
    frames: int
    """How many an event has."""
    index: int
    """Of the event, within that file or series."""


def is_remote(array: Any) -> bool:
    """Whether to fetch the data through Tiled, because only the server can read it."""
    source = array.data_sources()[0]
    if not source.assets or array.structure_family != "array":
        return False
    if source.mimetype not in (_HDF5, _TIFFS) or not source.assets[0].data_uri.startswith("file:"):
        return True
    if _paths(source)[0].parent.is_dir():
        return False
    # If neither can, the profile's data roots may still know where the files have gone.
    probe = array.context.http_client.get(array.item["links"]["full"], params={"slice": "0"})
    return probe.is_success


def stack_of(array: Any) -> tuple[Path, str] | None:
    """The file and the dataset, if all the array's rows are in one."""
    source = array.data_sources()[0]
    if source.mimetype != _HDF5 or len(source.assets) != 1 or _is_series(array, _paths(source)):
        return None
    return _paths(source)[0], source.parameters["dataset"]


def files_by_take(array: Any, takes: Sequence[int]) -> dict[int, EventFiles]:
    """The files of each take, given those of which the stream's table has rows."""
    source = array.data_sources()[0]
    paths = _paths(source)
    if not paths:
        return {}
    if array.structure_family != "array":
        # TiledWriter drops an Eiger's seq_id and a Pilatus's first number, so these must fail.
        spec = f"{array.metadata.get('spec', source.mimetype)}, once in Tiled,"
        return {take: EventFiles(spec, paths[0], {}, 1, take) for take in takes}
    if not _is_series(array, paths):
        return dict(enumerate(_in_stacks(array, paths, source.parameters["dataset"], takes)))
    frames = max(1, len(paths) // array.shape[0])
    spec = "AD_TIFF" if source.mimetype == _TIFFS else "AD_HDF5_SINGLE"
    listed = list(_in_series(paths, spec, frames))[::frames]
    if len(listed) == len(takes):
        return dict(zip(takes, listed, strict=True))
    # Some events or datums were lost, or have yet to be written. The files' numbers tell which.
    steps = (max(after.index - before.index, 1) for before, after in itertools.pairwise(listed))
    return dict(zip(itertools.accumulate(steps, initial=0), listed, strict=True))


def _is_series(array: Any, paths: list[Path]) -> bool:
    """Whether each frame has its own file. The spec is recorded only when the run ends."""
    if array.data_sources()[0].mimetype == _TIFFS:
        return True
    if spec := array.metadata.get("spec"):
        return spec == "AD_HDF5_SINGLE"
    return _with_slash(paths[0]) != paths[0]


def _in_series(paths: list[Path], spec: str, frames: int) -> Iterator[EventFiles]:
    """Undo TiledWriter's two slips: it drops a slash, and numbers a second series from below 0."""
    shift = 0
    previous = folder = None
    for at, path in enumerate(paths):
        below_zero = re.fullmatch(r"(.*)(-\d+)(\.\w+)", path.name)
        if below_zero and at and int(below_zero[2]) == -at:
            shift = at
        elif not (previous and path.name.startswith(previous)):
            shift = 0
        match = (shift and below_zero) or _NUMBERED.fullmatch(path.name)
        stem, digits, suffix = match.groups() if match else (path.stem, "0", path.suffix)
        number = int(digits) + shift
        if stem != previous or folder is None:
            folder = _with_slash(path.with_name(f"{stem}{number:0{len(digits)}d}{suffix}")).parent
        previous = stem
        template = f"%s%s%{len(digits)}.{len(digits)}d{suffix}"
        filename = stem if folder == path.parent else stem.removeprefix(folder.name)
        parameters = {"template": template, "filename": filename}
        yield EventFiles(spec, folder, parameters, frames, number // frames)


def _with_slash(path: Path) -> Path:
    """ophyd names a folder without its last slash, so Tiled has /a/b/name.tiff as /a/bname.tiff."""
    if path.exists():
        return path
    cuts = [path.parent / path.name[:at] / path.name[at:] for at in range(1, len(path.name))]
    if found := next(filter(Path.is_file, cuts), None):
        return found
    ours = _OPHYD_NAME.search(path.name)  # The files may be mounted elsewhere here.
    return cuts[ours.start() - 1] if ours and ours.start() else path


def _in_stacks(
    array: Any, paths: list[Path], dataset: str, takes: Sequence[int]
) -> Iterator[EventFiles]:
    frames = array.metadata.get("frame_per_point") or (array.shape[1] if array.ndim >= 4 else 1)
    rows = array.shape[0]
    if rows >= len(takes) > 0:  # A file also holds the frames of events that were lost.
        rows = max(rows, takes[-1] + 1)
    for number, path in enumerate(paths):
        left = len(paths) - number
        held = rows if left == 1 else _events_in(path, dataset, frames) or rows // left
        rows -= held
        for index in range(held):
            yield EventFiles("AD_HDF5", path, {"dataset": dataset}, frames, index)


def _paths(source: Any) -> list[Path]:
    from tiled.utils import path_from_uri

    assets = sorted(source.assets, key=lambda asset: asset.num or 0)
    return [path_from_uri(asset.data_uri) for asset in assets]


def _events_in(path: Path, dataset: str, frames: int) -> int | None:
    """Tiled does not record where one file's events end and the next one's begin."""
    try:
        with closing(FrameFile(path, rows_of=dataset)) as file:
            return len(file) // frames
    except InputError, OSError:
        return None


def asset_documents(
    place: EventFiles, key: str, descriptor: Document, seq_num: int, sent: set[str]
) -> list[tuple[str, Document]]:
    """The datum for one event, after its resource unless that is in `sent`, which is added to."""
    name = f"{descriptor['run_start']} {descriptor['name']} {key} {place.path} {place.parameters}"
    uid = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
    ending = "/" if "template" in place.parameters else ""
    resource: Document = {"uid": uid, "run_start": descriptor["run_start"]}
    if descriptor["data_keys"][key]["external"].startswith("STREAM"):
        names = "stream_resource", "stream_datum"
        resource |= {
            "data_key": key,
            "mimetype": _MIMETYPES.get(place.spec, place.spec),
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
            "spec": place.spec,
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
