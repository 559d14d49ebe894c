"""What the guards have learnt, where a restart and the other processes of a folder find it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from ...analysis import digest

FORMAT_VERSION = 1


class Guards:
    """Numbers by name, a small file each. One that cannot be written is kept in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "guards"
        self._known: dict[str, float] = {}

    def first(self, name: str, value: float) -> float:
        """The number under this name, which becomes `value` if there is none yet."""
        if name not in self._known:
            try:
                self._known[name] = float(json.loads(self._path(name).read_text())["value"])
            except OSError, ValueError, LookupError, TypeError:
                self.set(name, value)
        return self._known[name]

    def set(self, name: str, value: float) -> None:
        if self._known.get(name) == value:
            return
        self._known[name] = value
        draft = self._path(name).with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            fact = {"format_version": FORMAT_VERSION, "name": name, "value": value}
            draft.write_text(json.dumps(fact))
            draft.replace(self._path(name))

    def _path(self, name: str) -> Path:
        return self._folder / f"{digest(name)}.json"
