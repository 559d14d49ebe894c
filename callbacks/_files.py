"""Reading the files that documents name: inside the data roots, and patiently."""

import threading
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from cachetools import LRUCache

from ..analysis import InputError, describe
from ..profiles import DetectorSettings
from ..storage import files
from ._places import Place

_OPEN_FILES = 8


class Interrupted(BaseException):
    """The analysis is closing; the frame stays in the journal for the next start."""


class Files:
    """Reads frames from any thread, keeping files of many frames open while they are in use."""

    def __init__(self, closing: threading.Event) -> None:
        self._closing = closing
        self._open = _OpenFiles(_OPEN_FILES)
        self._lock = threading.Lock()

    def read(
        self, place: Place, settings: DetectorSettings, since: Callable[[bool], float]
    ) -> np.ndarray:
        """Read a frame, trying until `settings.wait` after `since(locked)`."""
        path = local_path(place.path, settings)
        pause = 0.005
        while True:
            try:
                return self._read(path, place)
            except Exception as error:
                # A writer that does not use SWMR keeps its file to itself until the run ends.
                locked = isinstance(error, BlockingIOError) or "already open" in str(error)
                if time.time() >= since(locked) + settings.wait:
                    raise _explained(error, path) from None
            if self._closing.wait(pause):
                raise Interrupted
            pause = min(2 * pause, 0.25)

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()

    def _read(self, path: Path, place: Place) -> np.ndarray:
        if place.dataset is None and not place.number:
            return files.read_frame(path, 0)  # Most such files hold no other.
        name = place.dataset
        with self._lock:
            file = self._open.pop((path, name), None)
            if file is None:
                file = files.GrowingDataset(str(path), name) if name else files.FrameFile(path)
            try:
                frame = file.read(place.number)
            except BaseException:
                file.close()  # Only a new handle sees what a writer without SWMR has added.
                raise
            self._open[path, name] = file
        return frame


class _OpenFiles(LRUCache[tuple[Path, str | None], Any]):
    def popitem(self) -> Any:
        key, file = super().popitem()
        file.close()
        return key, file


def local_path(named: str, settings: DetectorSettings) -> Path:
    """Where a document's path is on this machine, if the profile lets it be read."""
    path = Path(named)
    for there in sorted(settings.paths, key=len, reverse=True):
        prefix = PurePosixPath(there.replace("\\", "/"))
        if PurePosixPath(named).is_relative_to(prefix):
            path = settings.paths[there] / PurePosixPath(named).relative_to(prefix)
            break
    if not settings.data_roots:
        return path
    path = path.resolve()
    if not any(path.is_relative_to(root.resolve()) for root in settings.data_roots):
        raise InputError(f"{named} is outside detector.data_roots; add its folder to the profile")
    return path


def _explained(error: Exception, path: Path) -> InputError:
    if not path.exists():
        return InputError(f"{path} is missing; if it is mounted elsewhere here, set detector.paths")
    if isinstance(error, InputError):
        return error
    return InputError(f"{path} cannot be read, and may be truncated ({describe(error)})")
