"""Loose frames, patterns or G(r), as the documents of one run."""

import itertools
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from event_model import ComposeRunBundle, compose_run

from ...analysis import PDF, InputError, Pattern
from .._schema import data_key
from ..files import (
    count_frames,
    is_dark,
    named_temperatures,
    read_pattern,
    read_pdf,
    scans_of_kind,
)
from ._archive import ArchivedRun, Document, Documents
from ._curves import curve_metadata, curve_readings

_IMAGE = {"source": "file", "dtype": "array", "shape": [0, 0], "external": "FILESTORE:"}

Item = tuple[Path, Document]
"""A file, and the scalars to read beside it."""


def run_of_files(
    files: Sequence[Path], unit: str | None, wavelength: str | float | None
) -> ArchivedRun:
    """One run of the commonest kind of data among `files`, in their natural order."""
    kind, paths = _choose([file.absolute() for file in files])
    darks = [path for path in paths if kind == "frames" and is_dark(path)]
    if len(darks) == len(paths):
        darks = []
    lights = [path for path in paths if not (darks and is_dark(path))]
    heat = named_temperatures(lights)
    items: list[Item] = [(path, {"file": path.name}) for path in lights]
    for (_, readings), temperature in zip(items, heat[0] if heat else (), strict=False):
        readings["temperature"] = temperature
    keys = {key: data_key(key, value) for key, value in items[0][1].items()}
    if heat:
        keys["temperature"]["units"] = heat[1]

    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime) for path in paths]
    uid = str(uuid.uuid5(uuid.NAMESPACE_URL, repr((stamps, unit, wavelength))))
    name = paths[0].stem if len(paths) == 1 else paths[0].resolve().parent.name
    metadata: Document = {"sample_name": name, "plan_name": "files", "num_points": len(lights)}
    if kind == "frames":
        beside = sorted(paths[0].parent.iterdir())
        metadata["poni_files"] = [str(file) for file in beside if file.suffix.lower() == ".poni"]
        body = partial(_frames, items, keys, paths, darks)
    else:
        read = (
            read_pdf if kind == "G(r)" else partial(read_pattern, unit=unit, wavelength=wavelength)
        )
        example = _first_readable(lights, read)
        metadata |= _how_measured(example)
        body = partial(_curves, items, keys, read, example)

    def compose() -> ComposeRunBundle:
        return compose_run(uid=uid, time=lights[0].stat().st_mtime, metadata=metadata)

    def documents() -> Documents:
        run = compose()
        yield "start", dict(run.start_doc)
        yield from body(run)
        yield "stop", dict(run.compose_stop())

    return ArchivedRun(dict(compose().start_doc), documents)


def _choose(files: Sequence[Path]) -> tuple[str, list[Path]]:
    """The commonest kind of data, and its files."""
    kinds = {k: scans_of_kind(k, files) for k in ("frames", "patterns", "G(r)", "tables")}
    kind = max(kinds, key=lambda kind: len(kinds[kind]))
    if not kinds[kind]:
        raise InputError(
            f"{files[0].parent} holds no frames, patterns, G(r) or Bluesky documents; "
            "name the folder that the data files are directly in"
        )
    return kind, kinds[kind]


def _first_readable(paths: list[Path], read: Callable[[Path], Any]) -> Pattern | PDF:
    errors = []
    for path in paths:
        try:
            return read(path)
        except (InputError, OSError) as error:
            errors.append(error)
    raise errors[0]


def _how_measured(curve: Pattern | PDF) -> Document:
    """What a run's curves have in common. The wavelength goes with each."""
    return {key: about | {"wavelength": None} for key, about in curve_metadata(curve).items()}


def _times(items: list[Item]) -> Iterator[float]:
    """When each file was written, but never earlier than the one before."""
    return itertools.accumulate((path.stat().st_mtime for path, _ in items), max)


def _event(stream: Any, data: Document, time: float) -> tuple[str, Document]:
    stamps = dict.fromkeys(data, time)
    return "event", stream.compose_event(data=data, timestamps=stamps, time=time, validate=False)


def _curves(
    items: list[Item], keys: Document, read: Callable[[Path], Any], example: Any, run: Any
) -> Documents:
    optional = ("qmin", "qmax") if isinstance(example, PDF) else ("wavelength",)
    good: Document = {f"xrd_{key}": np.nan for key in optional} | curve_readings(example, "xrd")
    good["xrd_error"] = ""
    described = {key: data_key(key, value) for key, value in good.items()}
    heated = "temperature" not in keys and getattr(example, "temperature", None)
    if heated:  # by the files' headers
        good["temperature"] = np.nan
        described["temperature"] = data_key("temperature", np.nan)
        described["temperature"]["units"] = "K"
    stream = run.compose_descriptor(name="primary", data_keys=keys | described)
    yield "descriptor", stream.descriptor_doc
    for (path, readings), time in zip(items, _times(items), strict=True):
        try:
            if _how_measured(curve := read(path)) != _how_measured(example):
                raise InputError(
                    f"{path} was measured in another way than the first file; replay it apart"
                )
            data = curve_readings(curve, "xrd") | {"xrd_error": ""}
            data["temperature"] = (heated and curve.temperature) or np.nan
        except (InputError, OSError) as error:
            data = {"xrd_error": str(error)}
        size = len(data.get("xrd_q", data.get("xrd_r", ())))
        for key, value in good.items():  # Every event must have the same keys.
            blank = np.full(size or np.size(value), np.nan) if np.ndim(value) else np.nan
            readings = readings | {key: data.get(key, blank)}
        yield _event(stream, readings, time)


def _frames(
    items: list[Item], keys: Document, order: list[Path], darks: list[Path], run: Any
) -> Documents:
    """The frames are left in their files, so one that cannot be read fails alone."""
    primary = run.compose_descriptor(name="primary", data_keys=keys | {"det_image": _IMAGE})
    yield "descriptor", primary.descriptor_doc
    dark = run.compose_descriptor(name="dark", data_keys={"det_image": _IMAGE})
    if darks:
        yield "descriptor", dark.descriptor_doc
    # A frame takes the last dark before it or, failing that, the first after it.
    waiting = darks[:1]
    following = iter(order)
    unlit = set(darks)
    for (path, readings), time in zip(items, _times(items), strict=True):
        waiting += filter(unlit.__contains__, itertools.takewhile(path.__ne__, following))
        if waiting:
            yield from _image_events(run, dark, waiting[-1], {}, time)
            waiting = []
        yield from _image_events(run, primary, path, readings, time)


def _image_events(run: Any, stream: Any, path: Path, readings: Document, time: float) -> Documents:
    try:
        count = count_frames(path)
    except InputError, OSError:
        count = 1  # Reading it will fail again, and the frame's row will say why.
    resource = run.compose_resource(
        spec="IMAGE_FILE",
        root=path.anchor,
        resource_path=str(path.relative_to(path.anchor)),
        resource_kwargs={},
        validate=False,
    )
    yield "resource", resource.resource_doc
    for index in range(count):
        datum = resource.compose_datum({"index": index}, validate=False)
        yield "datum", datum
        yield _event(stream, readings | {"det_image": datum["datum_id"]}, time)
