"""Frame files to pattern files."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..analysis import (
    AnalysisSettings,
    InputError,
    OnProgress,
    Result,
    blaming,
    default_threads,
    ignore_progress,
    map_on_threads,
    with_frame,
)
from ..analysis.reduction import IntegrationSettings, Integrator, Reduced
from ..storage.files import (
    PATTERN_SUFFIXES,
    FrameFile,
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
    reduce = _Reducer(partial(Integrator, poni, settings=settings, **images))
    with ThreadPoolExecutor(default_threads()) as pool:
        for outcome in map_on_threads(reduce, _frames(files), pool=pool):
            if isinstance(outcome, Exception):
                yield outcome
                continue
            item, reduced = outcome
            progress("Integrating", item.number, len(files))
            try:
                result = analyse(item.file, with_frame(Result(frame=item.place), reduced))
            except InputError as error:
                yield error
                continue
            assert result.pattern
            path = names.take(item.file, item.place if item.in_stack else None)
            write_pattern(path, result.pattern, unit)
            yield Integrated(item.file, item.place, path, result.status)


class _Frame(NamedTuple):
    file: Path
    number: int
    """Of its file."""
    place: int
    in_stack: bool
    fetched: Callable[[], np.ndarray]
    """Decompresses the image, on any thread."""


def _frames(files: Sequence[Path]) -> Iterator[_Frame | Exception]:
    for number, path in enumerate(files):
        try:
            with closing(FrameFile(path)) as file:
                for place in range(len(file)):
                    yield _Frame(path, number, place, len(file) > 1, file.fetch(place))
        except FILE_FAULTS as error:
            yield error


class _Reducer:
    """Integrates frames, a thread to each. The first that suits the calibration sets the shape."""

    def __init__(self, make: Callable[[tuple[int, ...]], Integrator]) -> None:
        self._make = make
        self._integrator: Integrator | None = None
        self._lock = threading.Lock()

    def __call__(self, item: _Frame | Exception) -> tuple[_Frame, Reduced] | Exception:
        if isinstance(item, Exception):
            return item
        try:
            image = item.fetched()
            with blaming(item.file):
                with self._lock:
                    self._integrator = self._integrator or self._make(image.shape)
                return item, self._integrator.reduce(image, threads=1)
        except InputError as error:
            return error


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
