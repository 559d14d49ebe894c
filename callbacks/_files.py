"""Reading the files that documents name: inside the data roots, and patiently."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..analysis import InputError, describe
from ..profiles import DetectorSettings
from ..storage import files
from ._places import Place

_OPEN_FILES = 8


class Interrupted(BaseException):
    """The analysis is closing; the frame stays in the journal for the next start."""


class Files:
    """Reads frames from any thread, keeping HDF5 files open while they are in use."""

    def __init__(self, closing: threading.Event) -> None:
        self._closing = closing
        self._open: OrderedDict[tuple[Path, str], Any] = OrderedDict()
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
                self._open.popitem()[1].file.close()

    def _read(self, path: Path, place: Place) -> np.ndarray:
        if place.dataset is not None:
            with self._lock:
                return self._read_hdf5(path, place.dataset, place.number)
        return files.read_frame(path, place.number)

    def _read_hdf5(self, path: Path, name: str, number: int) -> np.ndarray:
        import h5py
        import hdf5plugin  # noqa: F401  (registers the detectors' compression filters)

        dataset = self._open.pop((path, name), None)
        file = dataset.file if dataset is not None else h5py.File(path, "r", swmr=True)
        try:
            data: Any = file[name] if dataset is None else dataset
            if number >= len(data):
                data.refresh()
            if number >= len(data):
                raise InputError(f"{path} ends before frame {number}; check the detector's writer")
            if data.size // len(data) > files.MAX_PIXELS:
                raise InputError(f"{path} has frames of over {files.MAX_PIXELS:,} pixels; bin them")
            frame = np.asarray(data[number])
        except BaseException:
            file.close()  # Only a new handle sees what a writer without SWMR has added.
            raise
        self._open[path, name] = data
        if len(self._open) > _OPEN_FILES:
            self._open.popitem(last=False)[1].file.close()
        return frame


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
