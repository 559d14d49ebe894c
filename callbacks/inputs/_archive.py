"""The raw runs in Tiled, for what the documents that arrived do not say."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, cast

from event_model import RunStart

from ...profiles import Profile, RawSettings
from ...storage import Store, archives
from ..documents import Exposure, RawRun


def is_results(start: Mapping[str, Any]) -> bool:
    """Whether a run is our own output, come back on the same transport."""
    return "raw_uid" in start and "format_version" in (start.get("phasewatch") or ())


class RunSource(Protocol):
    """Where to look for the dark and background runs that a run needs."""

    def documents(self, uid: str) -> Iterator[tuple[str, dict[str, Any]]]: ...
    def latest_before(self, when: float, fields: Mapping[str, Any]) -> str | None: ...


def archived_run(
    archive: RunSource, uid: str, profile: Profile
) -> tuple[RawRun | None, Iterator[Exposure]]:
    """A run in an archive, and its exposures, which are fetched as they are asked for."""
    documents = archive.documents(uid)
    _, start = next(documents, (None, None))
    if start is None:
        return None, iter(())
    raw = RawRun(cast(RunStart, dict(start)), profile)
    return raw, (each for name, doc in documents for each in raw.take(name, doc, time.time()))


class RawArchive:
    """Every method raises if the server cannot be reached."""

    def __init__(self, settings: RawSettings) -> None:
        self.store = Store(settings.url, settings.key_variable)

    def documents(self, uid: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """What Tiled has of the run so far: nothing, if it has never heard of it."""
        return self._archive().documents(uid)

    def latest_before(self, when: float, fields: Mapping[str, Any]) -> str | None:
        """The uid of the last run before a time whose start document has these values."""
        return self._archive().latest_before(when, fields)

    def has_stopped(self, uid: str) -> bool:
        run = self.store.reach().get(uid)
        return run is not None and bool(run.metadata.get("stop"))

    def starts_since(self, when: float) -> list[Mapping[str, Any]]:
        """The start documents of the runs begun after a time, oldest first."""
        from tiled.queries import Key

        return [run.start for run in self._archive().runs(Key("start.time") > when)]

    def newest(self) -> Mapping[str, Any] | None:
        """The last run's start document."""
        runs = self.store.reach().sort(("start.time", -1)).values()[:20]
        starts = (run.metadata.get("start") for run in runs)
        return next((start for start in starts if start and not is_results(start)), None)

    def _archive(self) -> archives.Archive:
        return archives.Archive(self.store.location, self.store.reach(), archives.tiled_documents)
