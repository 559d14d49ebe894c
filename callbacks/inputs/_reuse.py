"""Whether a file holds this run's frame, when a detector uses the same names again."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...analysis import InputError
from ...storage import Journal
from ...storage.files import FrameAddress
from ..documents import Exposure
from ._context import RunContext

_CURE = "have the detector give each run its own file names"


class Overwritten(InputError):
    """A later run has written over the frame, so waiting cannot help."""


class ReusedNames:
    """Goes by the file's date, the frames read so far and the documents that wait. Any thread."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = threading.Lock()
        self._unsaved: dict[tuple[str, str], Any] = {}
        self._waiting: tuple[float, list[tuple[float, dict[str, Any]]]] = 0.0, []
        """When the journal was last asked for its resources, and what it had."""

    def take_notes(self) -> dict[tuple[str, str], Any]:
        """What has been read since the last call, for the journal."""
        with self._lock:
            notes = self._unsaved
            self._unsaved = {}
        return notes

    @contextmanager
    def checking(
        self, path: Path, address: FrameAddress, exposure: Exposure, context: RunContext
    ) -> Iterator[None]:
        """Around the reading of a frame: raises InputError if it is another run's."""
        start = context.start
        resource = exposure.resource
        # A replay, and a folder of loose files, name old files on purpose.
        exempt = not resource or "replay_of" in start or resource.get("spec") == "IMAGE_FILE"
        if exempt or address is not exposure.frame:
            yield
            return
        key = "file", f"{path} {address.dataset} {address.number}"
        before = self._journal.note(*key)
        if before and before["run"] == start["uid"]:
            before = None
        if before and before["started"] > start["time"]:
            raise Overwritten(f"{path} has since been written over by a later run; {_CURE}")
        _refuse_earlier(path, address, before, context)
        yield
        written = path.stat().st_mtime
        if written > exposure.arrived and self._is_later(written, address, exposure, context):
            raise Overwritten(f"{path} was written over before it could be read; {_CURE}")
        with self._lock:
            self._unsaved[key] = {"run": start["uid"], "started": start["time"], "written": written}

    def _is_later(
        self, written: float, address: FrameAddress, exposure: Exposure, context: RunContext
    ) -> bool:
        """Whether a file that changed after its event did so for another run, and not just late."""
        now = time.time()
        uid = context.start["uid"]
        if context.writing_until(uid) >= now:
            return False
        settings = context.profile.detector
        too_late = exposure.arrived + settings.wait + settings.clock_tolerance
        if not address.grows and too_late < written <= now:
            return True
        if self._waiting[0] < written + settings.wait:
            self._waiting = now, self._journal.resources()
        own = _names(exposure.resource or {})
        return any(
            arrived > exposure.arrived and other.get("run_start") != uid and _names(other) == own
            for arrived, other in self._waiting[1]
        )


def _refuse_earlier(
    path: Path, address: FrameAddress, before: Mapping[str, Any] | None, context: RunContext
) -> None:
    written = path.stat().st_mtime
    age = context.start["time"] - written
    # A stack went on growing after we read from it, so its date then says little.
    if before and (written <= before["written"] or (address.grows and age > 0)):
        raise InputError(f"{path} still holds the frame of run {before['run'][:8]}; {_CURE}")
    if age > context.profile.detector.clock_tolerance:
        raise InputError(
            f"{path} was written {age / 60:.0f} minutes before this run began; {_CURE} or, if "
            "the file server's clock is wrong, raise detector.clock_tolerance"
        )


def _names(resource: Mapping[str, Any]) -> list[Any]:
    """All that decides which files a resource names."""
    options = resource.get("resource_kwargs") or resource.get("parameters") or {}
    place = [resource.get(key) for key in ("root", "resource_path", "uri")]
    return place + [options.get(key) for key in ("template", "filename", "initial_number")]
