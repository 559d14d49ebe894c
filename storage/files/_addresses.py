"""From resource and datum documents to the frames on disk that they name."""

import contextlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...analysis import InputError
from ._frames import count_frames

MOST_FRAMES_AN_EVENT = 1_000_000
_DATASET = "/entry/data/data"
_EIGER_SPECS = ("AD_EIGER", "AD_EIGER2", "AD_EIGER_SLICE")
_WINDOWS = re.compile(r"[A-Za-z]:([/\\]|$)|[/\\]{2}[^/\\]")
_Document = Mapping[str, Any]


class FrameAddress(NamedTuple):
    """One frame or reading, under the path that the documents give."""

    path: str
    dataset: str | None = None
    """In an HDF5 file. Without one, the file's frames are found as for the commands."""
    number: int = 0

    @property
    def grows(self) -> bool:
        """Whether its file is a stack, which may stay unreadable until the detector closes it."""
        return self.dataset is not None or self.path.endswith("_master.h5")


def datum_frames(
    resource: _Document,
    datum: _Document,
    per_event: int = 1,
    locate: Callable[[str], Path] = Path,
) -> list[FrameAddress]:
    """Return the frames of one of ophyd's datums, as area-detector-handlers would read them.

    Parameters
    ----------
    resource, datum
        The documents.
    per_event
        How many frames the descriptor declares. Only an Eiger's documents do not say.
    locate
        Gives a named file's path here, so that an Eiger's frames can be counted in it.
    """
    spec = resource["spec"]
    options = {**resource["resource_kwargs"], **datum["datum_kwargs"]}
    path = _resource_path(resource)
    if spec == "IMAGE_FILE":
        return [FrameAddress(path, None, options.get("index", 0))]
    if spec == "NPY_SEQ":
        return [FrameAddress(f"{path}_{options['index']}.npy")]
    if spec in _EIGER_SPECS:
        return _eiger_frames(path, options, per_event, locate)
    point = options.get("point_number", 0)
    numbers = _numbers(point, options.get("frame_per_point") or 1)
    if spec in ("AD_TIFF", "AD_HDF5_SINGLE", "AD_CBF"):
        first = options.get("initial_number", 1) if spec == "AD_CBF" else 0
        return [FrameAddress(_numbered(path, options, first + number)) for number in numbers]
    if spec == "AD_SPE":
        return [FrameAddress(_numbered(path, options, point), None, n) for n in range(len(numbers))]
    if spec == "TPX_HDF5":
        return [FrameAddress(path, "/entry/instrument/detector/data", n) for n in numbers]
    if spec.startswith("AD_HDF5") and not spec.endswith("_TS"):
        return [FrameAddress(path, options.get("dataset", _DATASET), n) for n in numbers]
    raise InputError(
        f"resources of spec {spec} cannot be read; have the detector write TIFF or HDF5"
    )


def stream_frames(resource: _Document, index: int, per_event: int) -> list[FrameAddress]:
    """Return the frames of a stream resource's event. Its indices count events, not frames."""
    options = resource["parameters"]
    # Not urlsplit: ophyd-async leaves "#" and "?" in a path as they are.
    address = re.fullmatch(r"(?:file://[^/]*)?(/.*)", resource["uri"])
    if not address:
        raise InputError(f"{resource['uri']} is not a file; have the detector write to a disk")
    path = re.sub(r"^/(?=[A-Za-z]:/)", "", unquote(address[1]))  # a Windows drive
    each = options.get("multiplier") or options.get("frame_per_point") or per_event
    numbers = _numbers(index, each)
    if "template" in options:
        return [FrameAddress(_numbered(path, options, number)) for number in numbers]
    if "hdf5" in resource["mimetype"]:
        return [FrameAddress(path, options.get("dataset") or options["path"], n) for n in numbers]
    raise InputError(f"{resource['mimetype']} cannot be read; have the detector write TIFF or HDF5")


def mapped_path(named: str, paths: Mapping[str, Path]) -> Path:
    """Return where a document's path is here, given where its folders are mounted.

    A Windows folder matches in any case, and with either slash.
    """
    for there in sorted(paths, key=len, reverse=True):
        kind = PureWindowsPath if _WINDOWS.match(there) or "\\" in there else PurePosixPath
        folder = kind(f"{there}/")  # a bare G: would mean that drive's current folder
        if kind(named).is_relative_to(folder):
            return paths[there].joinpath(*kind(named).relative_to(folder).parts)
    return Path(named)


def _resource_path(resource: _Document) -> str:
    root = resource.get("root") or ""
    rest = resource["resource_path"]
    if resource.get("path_semantics") == "windows" or _WINDOWS.match(root or rest):
        root = root.replace("\\", "/")
        rest = rest.replace("\\", "/")
    if not root or (root == "/" and _WINDOWS.match(rest)):  # ophyd on Linux needs a root of /
        return rest
    return f"{root.rstrip('/')}/{rest.lstrip('/')}"


def _eiger_frames(
    prefix: str, options: _Document, declared: int, locate: Callable[[str], Path]
) -> list[FrameAddress]:
    """Each trigger makes a master file, and a datum is all of its frames or one."""
    master = f"{prefix}_{int(options['seq_id'])}_master.h5"
    if options.get("frame_num") is not None:
        return [FrameAddress(master, None, int(options["frame_num"]))]
    count = declared
    with contextlib.suppress(InputError, OSError):  # not there yet
        count = count_frames(locate(master))
    return [FrameAddress(master, None, number) for number in _numbers(0, count)]


def _numbers(point: int, each: int) -> range:
    if not 1 <= each <= MOST_FRAMES_AN_EVENT or point < 0:
        raise InputError(f"an event may hold 1 to {MOST_FRAMES_AN_EVENT:,} frames, not {each}")
    return range(point * each, (point + 1) * each)


def _numbered(folder: str, options: _Document, number: int) -> str:
    """Fill in a file name's template, in printf's style or Python's. Nothing else is evaluated."""
    template = options.get("template", "%s%s_%6.6d.tiff")
    name = re.sub(
        r"%0?(\d?\d?)(?:\.(\d\d?))?d|\{(?::0?(\d?\d?)d)?\}",
        lambda found: str(number).zfill(int(found[2] or found[1] or found[3] or 0)),
        template,
    )
    name = re.sub(r"^(%s/?|\{:s\})+", lambda _: options.get("filename", ""), name)
    return f"{folder.rstrip('/')}/{name}"
