"""A stored run as files for other programs."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from .. import viewer
from ..analysis import InputError, OnProgress, ignore_progress
from ..storage import exports, open_store
from ..storage.runs import StoredRun, find_runs

# The stored curve that each format needs, if any.
_NEEDS = exports.CURVE_FORMATS | {"csv": None, "nxs": "intensity", "html": None}


def export(
    store: Any,
    run: str | int = "latest",
    folder: str | os.PathLike[str] = ".",
    formats: Collection[str] = (),
    *,
    unit: str | None = None,
    overwrite: bool = False,
    progress: OnProgress = ignore_progress,
) -> dict[str, list[Path]]:
    """Write a run into a folder named for its sample, and give the files of each format.

    `store` is a folder, an address or a Tiled client. With no `formats`, all that the run has
    data for are written. If any of the files exists, nothing is written unless `overwrite`.
    """
    formats = list(dict.fromkeys(kind.strip().lower().lstrip(".") for kind in formats))
    if unknown := [kind for kind in formats if kind not in _NEEDS]:
        raise InputError(f"there is no format {unknown[0]!r}; choose from {', '.join(_NEEDS)}")
    if isinstance(store, str | os.PathLike):
        with open_store(os.fspath(store), meanwhile=_import_writers) as client:
            options = {"unit": unit, "overwrite": overwrite, "progress": progress}
            return export(client, run, folder, formats, **options)
    jobs = [_Job(found, Path(folder), formats) for found in find_runs(store, run) if len(found)]
    if not jobs:
        raise InputError(f"run {run} has no frames; choose another")
    if lacking := [kind for kind in formats if not any(kind in job.formats for job in jobs)]:
        what = "patterns" if _NEEDS[lacking[0]] == "intensity" else "G(r) computed from a pattern"
        raise InputError(f"run {run} has no {what}, so no .{lacking[0]}; leave that format out")
    for path in () if overwrite else (path for job in jobs for path in job.paths()):
        if os.path.lexists(path):
            raise exports.exists_error(path)
    written: dict[str, list[Path]] = {}
    for job in jobs:
        for path in job.write(unit, overwrite, progress):
            written.setdefault(path.suffix[1:], []).append(path)
    return written


def _import_writers() -> object:
    return viewer.save_report, exports.write_nexus, exports.write_table


class _Job:
    """One detector's files."""

    def __init__(self, run: StoredRun, folder: Path, formats: Collection[str]) -> None:
        self._run, self._folder = run, folder
        self.formats = [k for k in formats or _NEEDS if not (need := _NEEDS[k]) or run.has(need)]
        self._curves = [kind for kind in self.formats if kind in exports.CURVE_FORMATS]
        self._whole = [kind for kind in self.formats if kind not in self._curves]

    def paths(self) -> Iterator[Path]:
        yield from (self._path(f".{kind}") for kind in self._whole)
        for frame, status in enumerate(self._run.table("primary")["status"]):
            yield from (self._path(exports.frame_ending(frame, status, k)) for k in self._curves)

    def write(self, unit: str | None, overwrite: bool, progress: OnProgress) -> Iterator[Path]:
        for result in exports.stored_results(self._run) if self._curves else ():
            for kind in self._curves:
                path = self._path(exports.frame_ending(result.frame, result.status, kind))
                if exports.write_curve(path, result, overwrite, unit):
                    yield path
            progress("frames", result.frame + 1, len(self._run))
        for kind in self._whole:
            path = self._path(f".{kind}")
            if kind == "html":
                viewer.save_report(self._run, path, overwrite=overwrite)
            else:
                with exports.new_file(path, overwrite) as draft:
                    (exports.write_table if kind == "csv" else exports.write_nexus)(
                        draft, self._run
                    )
            yield path

    def _path(self, ending: str) -> Path:
        start = self._run.start
        return exports.run_path(
            self._folder, self._run.sample, start["raw_uid"], start["detector"], ending
        )
