"""Frames by their addresses, from files that a detector may still be writing."""

import contextlib
import os
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ._addresses import FrameAddress
from ._frames import FrameFile, read_frame

_OPEN_FILES = 16
_FRESH = 1.0
"""Seconds for which a file that only grows is not opened again for the frames it already had."""


class _Open(NamedTuple):
    file: FrameFile
    status: os.stat_result
    since: float

    def serves(self, now: os.stat_result, number: int) -> bool:
        """Whether what this handle knows of the file still holds for that frame."""
        then = self.status
        if now.st_ino != then.st_ino:
            return False
        if (now.st_size, now.st_mtime_ns) == (then.st_size, then.st_mtime_ns):
            return True
        fresh = time.monotonic() - self.since < _FRESH
        return fresh and now.st_size > then.st_size and number < len(self.file)


class FrameReader:
    """Reads from any thread, and keeps files of many frames open until they change."""

    def __init__(self) -> None:
        self._open: dict[tuple[Path, str | None], _Open] = {}
        self._lock = threading.Lock()

    def read(self, path: Path, address: FrameAddress) -> np.ndarray:
        """Return the frame or reading at `address`, whose file is at `path` on this machine.

        What is not written yet raises `InputError` or `OSError`, and may be asked for again.
        """
        if not address.grows and not address.number:
            return read_frame(path, 0)  # Most such files hold no other.
        with self._lock:
            key = path, address.dataset
            opened = self._current(key, address.number)
            with contextlib.ExitStack() as on_error:
                on_error.callback(opened.file.close)
                finish = opened.file.fetch(address.number)
                on_error.pop_all()
            self._open[key] = opened
            if len(self._open) > _OPEN_FILES:
                self._open.pop(next(iter(self._open))).file.close()
        return finish()

    def close(self) -> None:
        """Close the files. Reading opens them again."""
        with self._lock:
            while self._open:
                self._open.popitem()[1].file.close()

    def _current(self, key: tuple[Path, str | None], number: int) -> _Open:
        path, dataset = key
        status = path.stat()
        held = self._open.get(key)
        if held and held.serves(status, number):
            return self._open.pop(key)
        # HDF5 shares what it has cached among a file's handles, so all the old ones must go.
        for other in [other for other in self._open if other[0] == path]:
            if not self._open[other].serves(status, sys.maxsize):
                self._open.pop(other).file.close()
        return _Open(FrameFile(path, rows_of=dataset), status, time.monotonic())
