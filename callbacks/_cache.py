"""Keeping what was read or built, for as long as its files stay the same."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from cachetools import LRUCache


class Cache(LRUCache[Hashable, Any]):
    """The most recently used values, by a key that holds all that they depend on."""

    def made(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """The key's value, which `make` gives if it is not here."""
        if key not in self:
            self[key] = make()
        return self[key]


def stamp(path: Path | None) -> Hashable:
    """A key that changes when the file does."""
    if path is None:
        return None
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size
