"""Keeping what was read or built, for as long as its files stay the same."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from cachetools import LRUCache

_MOST_DETECTORS = 32


class DetectorCache:
    """Each detector's most recently used values, so that detectors never evict one another's."""

    def __init__(self, each: int) -> None:
        self._each = each
        self._detectors: LRUCache[str, LRUCache[Hashable, Any]] = LRUCache(_MOST_DETECTORS)

    def get[T](self, detector: str, key: Hashable, make: Callable[[], T]) -> T:
        """The value of a key that holds all that it depends on. `make` gives one not yet here."""
        if detector not in self._detectors:
            self._detectors[detector] = LRUCache(self._each)
        values = self._detectors[detector]
        if key not in values:
            values[key] = make()
        return values[key]


def stamp(path: Path | None) -> Hashable:
    """A key that changes when the file does."""
    if path is None:
        return None
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size
