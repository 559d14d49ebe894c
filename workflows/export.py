"""A stored run as files for other programs."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .. import viewer
from ..analysis import InputError, OnProgress, ignore_progress
from ..storage import exports, open_store
from ..storage.runs import StoredRun, find_runs

# The stored curve that each format needs, if any.
_USUAL = exports.CURVE_FORMATS | {"csv": None, "nxs": "intensity", "html": None}
_NEEDS = _USUAL | dict.fromkeys(exports.HANDOVER_FORMATS, "fit")
_SETS = {"rietveld": ("xye", *exports.HANDOVER_FORMATS)}
_LACKS = {"intensity": "patterns", "fit": "fitted phases", "g": "G(r)"}


def export(
    store: Any,
    run: str | int = "latest",
    folder: str | os.PathLike[str] = ".",
    formats: Collection[str] = (),
    *,
    frames: slice | None = None,
    unit: str | None = None,
    overwrite: bool = False,
    progress: OnProgress = ignore_progress,
) -> dict[str, list[Path]]:
    """Write a run into a folder named for its sample.

    Parameters
    ----------
    store
        A results folder, a Tiled address or a Tiled client.
    run
        "latest", a scan_id, a sample's name or the start of a uid.
    formats
        By default, all that the run has data for, but those of "rietveld".
    frames
        Which frames get files of their own. By default all.
    unit
        Of the patterns' axis: "q_A^-1", "q_nm^-1" or "2th_deg".
    overwrite
        Without it, nothing is written if any of the files exists.

    Returns
    -------
    The files of each format.
    """
    named = [kind.strip().lower().lstrip(".") for kind in formats]
    formats = _expanded(named)
    with ExitStack() as stack:
        if isinstance(store, str | os.PathLike):
            store = stack.enter_context(open_store(os.fspath(store), meanwhile=_import_writers))
        runs = [found for found in find_runs(store, run, stream=None) if len(found)]
        if not runs:
            raise InputError(f"run {run} has no frames; choose another")
        exported = [_RunFiles(found, Path(folder), formats, frames) for found in runs]
        if not any(each.frames for each in exported):
            raise InputError(f"run {run} has frames 0 to {len(runs[0]) - 1}; choose among those")
        # Of a set, what a run has data for is written, as long as it has the fit.
        for kind in ("fit" if name in _SETS else name for name in named):
            lacks = [each.lacks(kind) for each in exported]
            if all(lacks):
                raise InputError(
                    f"run {run} has no {lacks[0]}, so no .{kind}; leave that format out"
                )
        for path in () if overwrite else (path for each in exported for path in each.paths()):
            if os.path.lexists(path):
                raise exports.exists_error(path)
        written: dict[str, list[Path]] = {}
        for each in exported:
            for path in each.write(unit, overwrite, progress):
                written.setdefault(path.suffix[1:], []).append(path)
        return written


def _expanded(names: Collection[str]) -> list[str]:
    kinds = list(dict.fromkeys(kind for name in names for kind in _SETS.get(name, [name])))
    if unknown := [kind for kind in kinds if kind not in _NEEDS]:
        known = ", ".join([*_NEEDS, *_SETS])
        raise InputError(f"there is no format {unknown[0]!r}; choose from {known}")
    return kinds


def _import_writers() -> object:
    return viewer.save_report, exports.write_nexus, exports.write_table


class _RunFiles:
    """One detector's files."""

    def __init__(
        self, run: StoredRun, folder: Path, formats: Collection[str], frames: slice | None
    ) -> None:
        self._run = run
        self._folder = folder
        self.frames = range(len(run))[frames or slice(None)]
        if self.frames.step < 0:
            raise InputError("frames are written in order; give a positive step")
        kinds = [kind for kind in formats or _USUAL if not self.lacks(kind)]
        self._curves = [kind for kind in kinds if kind in exports.CURVE_FORMATS]
        self._fits = [kind for kind in kinds if kind in exports.HANDOVER_FORMATS]
        self._whole = [kind for kind in kinds if kind not in self._curves + self._fits]

    def lacks(self, kind: str) -> str:
        """What the run would need for this format, or nothing."""
        run = self._run
        if (curve := _NEEDS[kind]) and not run.has(curve):
            return _LACKS.get(curve, "G(r) computed from a pattern")
        if kind == "instprm" and not run.settings(len(run) - 1).get("wavelength"):
            return "wavelength"
        if kind == "cif":
            names = {row["name"] for row in run.table("structures").to_dict("records")}
            if not any(run.structure("phase", name).get("structure") for name in names):
                return "phase stored with its atoms (`reprocess` an older run to store them)"
        return ""

    def paths(self) -> Iterator[Path]:
        yield from (self._path(f".{kind}") for kind in self._whole)
        statuses = self._run.table("primary")["status"].tolist()
        kinds = [kind for kind in self._curves + self._fits if kind != "cif"]
        for frame in self.frames:
            stem = exports.frame_ending(frame, statuses[frame])
            yield from (self._path(f"{stem}.{kind}") for kind in kinds)
        if "cif" in self._fits:
            ranks: Counter[int] = Counter()
            for phase in self._run.table("phases").to_dict("records"):
                if (frame := phase["frame"]) in self.frames:
                    ranks[frame] += 1
                    stem = exports.frame_ending(frame, statuses[frame])
                    yield self._path(stem + exports.cif_ending(ranks[frame], phase["formula"]))

    def write(self, unit: str | None, overwrite: bool, progress: OnProgress) -> Iterator[Path]:
        if self._curves or self._fits:
            yield from self._write_frames(unit, overwrite, progress)
        for kind in self._whole:
            path = self._path(f".{kind}")
            if kind == "html":
                viewer.save_report(self._run, path, overwrite=overwrite)
            else:
                write = exports.write_table if kind == "csv" else exports.write_nexus
                with exports.new_file(path, overwrite) as draft:
                    write(draft, self._run)
            yield path

    def _write_frames(
        self, unit: str | None, overwrite: bool, progress: OnProgress
    ) -> Iterator[Path]:
        results = exports.stored_results(self._run, self.frames, fits=bool(self._fits))
        for done, result in enumerate(results, 1):
            stem = self._path(exports.frame_ending(result.frame, result.status))
            for kind in self._curves:
                path = stem.with_name(f"{stem.name}.{kind}")
                if exports.write_curve(path, result, overwrite, unit):
                    yield path
            if self._fits:
                record = self._run.settings(result.frame)
                yield from exports.write_handover(
                    stem, result, record, formats=self._fits, overwrite=overwrite
                )
            progress("frames", done, len(self.frames))

    def _path(self, ending: str) -> Path:
        run = self._run
        source = exports.source_name(run.start["detector"], run.stream)
        return exports.run_path(self._folder, run.sample, run.start["raw_uid"], source, ending)
