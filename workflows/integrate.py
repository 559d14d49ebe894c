"""Frame files to pattern files."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..analysis import (
    AnalysisSettings,
    InputError,
    OnProgress,
    Result,
    blaming,
    ignore_progress,
    with_frame,
)
from ..analysis.reduction import IntegrationSettings, Integrator
from ..storage.files import (
    PATTERN_SUFFIXES,
    iter_frames,
    read_dark,
    read_frame,
    read_mask,
    write_pattern,
)
from ._each_file import FILE_FAULTS, FileAnalysis


@dataclass(frozen=True)
class Integrated:
    """One pattern that was written."""

    file: Path
    frame: int
    """Its place in the file, from 0."""
    output: Path
    status: str
    """As in `Result`: ok, saturated or no beam."""


def integrate_files(
    files: Sequence[Path],
    poni: Path,
    output: Path,
    settings: IntegrationSettings,
    *,
    dark: Path | None = None,
    mask: Path | None = None,
    flat: Path | None = None,
    unit: str | None = None,
    suffix: str = ".xye",
    progress: OnProgress = ignore_progress,
) -> Iterator[Integrated | Exception]:
    """Write a pattern for each frame, and yield it, or the error of a file that cannot be used.

    `output` is a folder or a file's name, to which each frame's is added if there are several.
    """
    poni.stat()  # a missing calibration is one error, not one a frame
    images: dict[str, Any] = {
        "dark": None if dark is None else read_dark(dark),
        "mask": None if mask is None else read_mask(mask),
        "flat": None if flat is None else read_frame(flat),
    }
    names = _Names(output, suffix, several=len(files) > 1)
    analyse = FileAnalysis(AnalysisSettings(integration=settings), series=True)
    integrate: Integrator | None = None
    for item in _one_ahead(_frames(files)):
        if isinstance(item, Exception):
            yield item
            continue
        file = files[item.number]
        progress("Integrating", item.number, len(files))
        try:
            with blaming(file):
                shape = item.image.shape
                integrate = integrate or Integrator(poni, shape, settings=settings, **images)
                reduced = integrate.reduce(item.image)
            result = analyse(file, with_frame(Result(frame=item.place), reduced))
        except InputError as error:
            yield error
            continue
        assert result.pattern
        path = names.take(file, item.place if item.in_stack else None)
        write_pattern(path, result.pattern, unit)
        yield Integrated(file, item.place, path, result.status)


class _Frame(NamedTuple):
    number: int
    """Of its file."""
    place: int
    in_stack: bool
    image: np.ndarray


def _frames(files: Sequence[Path]) -> Iterator[_Frame | Exception]:
    for number, file in enumerate(files):
        try:
            images = iter_frames(file)
            first = list(itertools.islice(images, 2))
            for place, image in enumerate(itertools.chain(first, images)):
                yield _Frame(number, place, len(first) > 1, image)
        except FILE_FAULTS as error:
            yield error


def _one_ahead(items: Iterator[_Frame | Exception]) -> Iterator[_Frame | Exception]:
    """Read and decompress the next frame while this one is integrated."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


class _Names:
    """Output paths, each used once."""

    def __init__(self, output: Path, suffix: str, several: bool) -> None:
        named = output.suffix.lower() in PATTERN_SUFFIXES and not output.is_dir()
        if not named and output.suffix.lower() in (".dat", ".txt", ".csv", ".gr", ".tif", ".tiff"):
            raise InputError(f"cannot write {output}; name a folder, or a .xye, .qye or .chi file")
        self._folder = output.parent if named else output
        self._prefix = output.stem if named else ""
        self._suffix = output.suffix if named else suffix
        self._by_source = several or not named
        self._taken: set[str] = set()

    def take(self, source: Path, index: int | None) -> Path:
        stem = Path(str(source).partition("::")[0]).stem if self._by_source else ""
        parts = self._prefix, stem, "" if index is None else f"{index:04d}"
        name = base = "_".join(filter(None, parts))
        repeats = itertools.count(2)
        while name.casefold() in self._taken:  # the same name in two folders
            name = f"{base}-{next(repeats)}"
        self._taken.add(name.casefold())
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder / (name + self._suffix)
