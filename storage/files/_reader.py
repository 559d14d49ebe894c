"""Frames by their addresses, from files that a detector may still be writing."""

import contextlib
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ._addresses import FrameAddress
from ._frames import FrameFile, read_frame

_OPEN_FILES = 16


class _Open(NamedTuple):
    file: FrameFile
    stamp: tuple[int, ...]
    """Changes when the file does."""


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
            opened = self._current(key)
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

    def _current(self, key: tuple[Path, str | None]) -> _Open:
        path, dataset = key
        status = path.stat()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns
        # HDF5 shares what it has cached among a file's handles, so all the old ones must go.
        for old in [k for k, held in self._open.items() if k[0] == path and held.stamp != stamp]:
            self._open.pop(old).file.close()
        return self._open.pop(key, None) or _Open(FrameFile(path, rows_of=dataset), stamp)
