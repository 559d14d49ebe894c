"""One run's reprocessing, as a Dask worker does it."""

import gc
import hashlib
import inspect
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from ..analysis import Analyser, Step, describe, digest, step_record
from ..profiles import Profile
from ..storage import open_store, results_of
from ..storage.archives import Archive, open_archive
from ._archived import analysis_of, catch_up, finish, paced

_UPLOAD_EVERY = 10.0  # Seconds. Nobody is watching, and each upload costs the server the same.
_LAST_UPLOAD = threading.Lock()  # One at a time, so that a slow server holds the worker back.


@dataclass(frozen=True)
class Reprocessed:
    """What became of one raw run."""

    raw_uid: str
    scan_id: int | None
    sample_name: str
    status: Literal["done", "already done", "unfinished", "no data", "failed"]
    """A raw run with no stop document is "unfinished"; reprocessing it again adds what is new."""
    frames: int = 0
    unusable: int = 0
    """Frames whose status is not "ok"."""
    reason: str = ""
    """Why the run failed, or why its first unusable frame is."""
    results: tuple[str, ...] = ()
    """The uids of its results runs, one for each detector."""

    @classmethod
    def of(cls, start: Mapping[str, Any], status: Any, **more: Any) -> Reprocessed:
        name = str(start.get("sample_name", ""))
        return cls(start["uid"], start.get("scan_id"), name, status, **more)


@dataclass(frozen=True)
class Task:
    """What all the runs of one reprocessing share. It holds the names of keys, never a key."""

    uid: str
    source: str
    key_variable: str
    profile: Profile
    label: str
    steps: tuple[Step, ...]
    steps_digest: str


class _Bench:
    """What a worker opens once for all of a task's runs."""

    current: _Bench | None = None

    def __init__(self, task: Task) -> None:
        self.uid = task.uid
        store = task.profile.store
        self.label = "-".join(
            filter(None, [task.label, _fingerprint(task.profile), task.steps_digest])
        )
        with ExitStack() as stack:
            self.archive: Archive = stack.enter_context(
                open_archive(task.source, key_variable=task.key_variable)
            )
            self.client = stack.enter_context(open_store(str(store.url), store.key_variable))
            weakref.finalize(self, stack.pop_all().close)

    @classmethod
    def of(cls, task: Task) -> _Bench:
        if cls.current is None or cls.current.uid != task.uid:
            cls.current = cls(task)
        return cls.current


def reprocess_run(task: Task, start: Mapping[str, Any]) -> Reprocessed:
    """Analyse the run from its first frame, and store the rows that Tiled lacks."""
    import dask.config
    from distributed import secede

    # Tiled's client reads through Dask, and would wait for the very worker that it is running on.
    dask.config.set(scheduler="synchronous")
    gc.collect()  # An earlier run's models and matrices are few objects, but much memory.
    try:
        bench = _Bench.of(task)
        stored = _stored(bench, start)
        if stored and all(run.metadata.get("stop") for run in stored):
            return _outcome(start, "already done", stored)
        options = {"label": bench.label, "steps": task.steps, "upload_every": _UPLOAD_EVERY}
        with analysis_of(bench.archive, task.profile, **options) as analysis:
            take = paced(analysis)
            for name, doc in bench.archive.documents(start["uid"]):
                take(name, doc)
            catch_up(analysis)
            with _LAST_UPLOAD:
                secede()  # The worker begins its next run while Tiled takes this one's last rows.
                finish(analysis)
        if not (stored := _stored(bench, start)):
            return Reprocessed.of(start, "no data")
        ended = all(run.metadata.get("stop") for run in stored)
        return _outcome(start, "done" if ended else "unfinished", stored)
    except Exception as error:
        return Reprocessed.of(start, "failed", reason=describe(error))


def _stored(bench: _Bench, start: Mapping[str, Any]) -> list[Any]:
    runs = results_of(bench.client, start["uid"])
    return [run for run in runs if run.metadata["start"]["phasewatch"].get("label") == bench.label]


def _outcome(start: Mapping[str, Any], status: str, runs: list[Any]) -> Reprocessed:
    tables = [run.base.get("primary") for run in runs]
    tables = [
        node.base["internal"].read(["status", "reason"]) for node in tables if node is not None
    ]
    reasons = [reason for table in tables for reason in table["reason"][table["status"] != "ok"]]
    return Reprocessed.of(
        start,
        status,
        frames=sum(map(len, tables)),
        unusable=len(reasons),
        reason=next(iter(reasons), ""),
        results=tuple(run.metadata["start"]["uid"] for run in runs),
    )


def digest_steps(steps: Sequence[Step]) -> str:
    """Changes with a user's steps' settings, models and classes' code. Empty if there are none."""
    parts: list[Any] = []
    for step in steps:
        parts += [step_record(step), step.load()]
        with suppress(OSError, TypeError):  # It was typed at a prompt.
            parts.append(inspect.getsource(type(step)))
    return digest(parts) if parts else ""


def _fingerprint(profile: Profile) -> str:
    """A digest of all that could change a result, so that resuming never mixes two analyses."""
    tables = profile.model_dump(exclude={"name", "store", "raw", "listen", "publish", "export"})
    files = [hashlib.sha256(path.read_bytes()).hexdigest() for path in _files_in(tables)]
    bundles = Analyser().bundles(profile.analysis())
    return digest([repr(tables), files, bundles, version("phasewatch")])


def _files_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path) and value.is_file():
        yield value
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _files_in(item)
