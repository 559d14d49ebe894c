"""A run's results as an xarray Dataset."""

import os
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...analysis import Column, InputError, Stream, built_in_streams
from .._schema import declared_columns
from ..tiled import open_store
from ._find import find_runs
from ._stored import StoredRun

_MOST_VALUES = 600_000_000
_AXES = ("q", "r")
_Variables = dict[str, xr.Variable]


def read_results(
    source: Any,
    run: str | int = "latest",
    *,
    detector: str | None = None,
    stream: str = "primary",
    frames: slice | None = None,
    phase_curves: bool = False,
) -> xr.Dataset:
    """A run's curves, phases, clusters, changes, steps and readings, with `units` attributes.

    Parameters
    ----------
    source
        A store's folder, address or Tiled client; or the Tiled client of one results run.
    run
        "latest", a scan_id, a sample's name or the start of a uid.
    detector
        Its data key, if the run has several.
    stream
        The raw run's stream, if it has frames in several.
    frames
        Which to read. By default all.
    phase_curves
        Whether to add `phase_fit`, each phase's part of the fit, which can be large.
    """
    if isinstance(source, str | os.PathLike):
        with open_store(os.fspath(source)) as client:
            return read_results(
                client,
                run,
                detector=detector,
                stream=stream,
                frames=frames,
                phase_curves=phase_curves,
            )
    runs = [StoredRun(source)] if "start" in source.metadata else find_runs(source, run, stream)
    chosen = [found for found in runs if detector in (None, found.start["detector"])]
    if len(chosen) != 1:
        if len({found.stream for found in chosen}) > 1:
            names = " or ".join(repr(found.stream) for found in chosen)
            raise InputError(f"say which of this run's streams to read, with stream={names}")
        names = " or ".join(repr(found.start["detector"]) for found in runs)
        raise InputError(f"say which of this run's detectors to read, with detector={names}")
    rows = range(len(chosen[0]))[frames or slice(None)]
    if rows.step < 0:
        raise InputError("frames are read in order; give a slice with a positive step")
    dataset = to_dataset(
        chosen[0], rows, (*_usual_curves(chosen[0]), *["phase_fit"] * phase_curves)
    )
    units = chosen[0].reading_units()
    for key, column in chosen[0].readings().items():
        name = str(key)
        while name in dataset.variables or name in dataset.dims:
            name = f"raw_{name}"
        dataset[name] = _variable("frame", column.iloc[rows], Column(name, units.get(str(key), "")))
    return dataset


def to_dataset(run: StoredRun, rows: range, curves: Collection[str] | None = None) -> xr.Dataset:
    """Some frames of a run, with the named arrays; by default, all but each phase's curve."""
    if not rows:
        raise InputError("there are no frames to read; check that the run has some")
    curves = _usual_curves(run) if curves is None else curves
    steps = run.step_columns()
    arrays = [c for c in declared_columns("primary").values() if run.has(c.name)]
    grids = _Grids(run, rows)
    data, coords = _frames(run, rows)
    for column in arrays:
        if column.name in curves:
            grids.reserve(len(rows) * run.width(column.name))
    for column in arrays:
        if column.name in curves:
            values = grids.aligned(run.array(column.name, rows), column, np.arange(len(rows)))
            data[column.name] = _variable(("frame", *column.dims), values, column)
    for stream in {stream.name: stream for _, stream in built_in_streams()}.values():
        if stream.dimension:
            _add_by_name(run, rows, stream, curves, grids, data, coords)
        elif stream.entry:
            table = run.table(stream.name).drop(columns="time", errors="ignore")
            for key, values in table.items():
                column = run.column(str(key), stream.name)
                data[f"{stream.entry}_{key}"] = _variable(stream.entry, values, column)
    for step, columns in steps.items():
        data |= _users(run, rows, step, columns, curves, grids)
    about = {
        key: run.start.get(key) for key in ("uid", "raw_uid", "detector", "sample_name", "scan_id")
    }
    about["wavelength"] = run.settings(rows[0]).get("wavelength")
    attributes = {key: value for key, value in about.items() if value is not None}
    return xr.Dataset(data, coords | grids.coords, attributes)


@cache
def dataset_names() -> dict[tuple[str, str], str]:
    """The Dataset's name for each column that is frames × names, by stream and column."""
    taken = {*declared_columns("primary"), "time", "elapsed"}
    names = {}
    for _, stream in built_in_streams():
        for column in stream.columns if stream.dimension else ():
            if column.kind is str:
                name = f"{stream.dimension}_{column.name}"
            elif stream.bare and column.name not in taken:
                name = column.name
            else:
                name = f"{stream.name}_{column.name}"
            taken.add(name)
            names[stream.name, column.name] = name
    return names


def _usual_curves(run: StoredRun) -> list[str]:
    ours = [c for c in declared_columns("primary").values() if c.dims and c.dims[-1] in _AXES]
    users = [c for columns in run.step_columns().values() for c in columns if c.dims]
    return [column.name for column in ours + users if column.name not in _AXES]


def _variable(dims: str | tuple[str, ...], values: Any, column: Column) -> xr.Variable:
    attributes = {"units": column.unit, "description": column.meaning}
    return xr.Variable(dims, np.asarray(values), {k: v for k, v in attributes.items() if v})


def _frames(run: StoredRun, rows: range) -> tuple[_Variables, _Variables]:
    """The primary table, as data and coordinates."""
    primary = run.table("primary")
    table = primary.iloc[rows].drop(columns=["time", "analysed", "preview_low", "preview_high"])
    dimensions = {stream.dimension for _, stream in built_in_streams()}
    data = {
        f"{key}s" if key in dimensions else str(key): _variable(
            "frame", values, run.column(str(key))
        )
        for key, values in table.items()
    }
    coords = {key: data.pop(key) for key in ("frame", "temperature")}
    seconds = primary["time"].to_numpy()
    coords["time"] = xr.Variable("frame", pd.to_datetime(seconds[rows], unit="s"))
    elapsed = Column("elapsed", "s", "Since the run's first frame.")
    coords["elapsed"] = _variable("frame", seconds[rows] - seconds[0], elapsed)
    return data, coords


class _Grids:
    """Puts curves on the first frame's Q and r. Those after a new calibration are interpolated."""

    def __init__(self, run: StoredRun, rows: range) -> None:
        self.coords: _Variables = {}
        self._run = run
        self._rows = rows
        self._reserved = 0
        self._odd: dict[str, dict[int, np.ndarray]] = {}
        """For each axis, the grids of the frames that have another."""

    def reserve(self, values: int) -> None:
        self._reserved += values
        if self._reserved > _MOST_VALUES:
            raise InputError(
                "these curves need over 2 GB; read fewer, as with frames=slice(0, None, 10)"
            )

    def aligned(self, values: np.ndarray, column: Column, places: np.ndarray) -> np.ndarray:
        """`values` has a row for each of these places among the frames."""
        for position, axis in enumerate(column.dims, 1):
            if axis in _AXES:
                moved = self._along_last(np.moveaxis(values, position, -1), axis, places)
                values = np.moveaxis(moved, -1, position)
        return values

    def _along_last(self, values: np.ndarray, axis: str, places: np.ndarray) -> np.ndarray:
        if axis not in self.coords:
            self._read(axis)
        grid = self.coords[axis].values
        odd = self._odd[axis]
        if values.shape[-1] == len(grid) and not odd:
            return values
        found = np.full((*values.shape[:-1], len(grid)), np.nan, values.dtype)
        found[..., : values.shape[-1]] = values[..., : len(grid)]
        for row in np.flatnonzero(np.isin(places, list(odd))):
            own = odd[places[row]][: values.shape[-1]]
            for index in np.ndindex(values.shape[1:-1]):
                curve = values[row][index][: len(own)]
                found[row][index] = np.interp(grid, own, curve, left=np.nan, right=np.nan)
        return found

    def _read(self, axis: str) -> None:
        grids = self._run.array(axis, self._rows)
        known = np.isfinite(grids)
        first = int(known.any(axis=1).argmax())
        differs = ((grids != grids[first]) & (known | known[first])).any(axis=1)
        others = np.flatnonzero(known.any(axis=1) & differs)
        self._odd[axis] = {int(row): grids[row, known[row]] for row in others}
        self.coords[axis] = _variable(axis, grids[first, known[first]], self._run.column(axis))


def _add_by_name(
    run: StoredRun,
    rows: range,
    stream: Stream,
    curves: Collection[str],
    grids: _Grids,
    data: _Variables,
    coords: _Variables,
) -> None:
    """Add frames × names. An amount is 0 where a frame has other names, NaN where it has none."""
    columns = [c for c in stream.columns if c.name != "name" and (c.name in curves or not c.dims)]
    table = run.table(stream.name) if columns else pd.DataFrame()
    if len(table) and (amounts := [column.name for column in columns if column.amount]):
        table = table.dropna(subset=amounts, how="all")  # The others were only candidates.
    if table.empty:
        return
    dim = stream.dimension
    firsts = table.drop_duplicates("name")
    names = pd.Index(coords.setdefault(dim, xr.Variable(dim, firsts["name"].to_numpy(str))).values)
    table = table.loc[table["frame"].isin(rows) & table["name"].isin(list(names))]
    places = pd.Index(rows).get_indexer(table["frame"].to_numpy())
    codes = names.get_indexer(table["name"].to_numpy())
    for column in columns:
        name = dataset_names()[stream.name, column.name]
        if column.kind is str:
            coords[name] = _variable(dim, firsts[column.name].to_numpy(str), column)
            continue
        if column.dims:
            grids.reserve(len(rows) * len(names) * run.width(column.dims[-1]))
            stored = run.array_at(column.name, table.index.to_numpy(), stream.name)
            values = grids.aligned(stored, column, places)
        else:
            values = table[column.name].to_numpy(object if column.kind in (list, dict) else float)
        blank = "" if values.dtype == object else np.nan
        wide = np.full((len(rows), len(names), *values.shape[1:]), blank, values.dtype)
        if column.amount:
            wide[places[np.isfinite(values)]] = 0.0
        wide[places, codes] = values
        data[name] = _variable(("frame", dim, *column.dims), wide, column)


def _users(
    run: StoredRun,
    rows: range,
    step: str,
    columns: list[Column],
    curves: Collection[str],
    grids: _Grids,
) -> _Variables:
    """The columns of a user's step, blank for the frames on which it gave nothing."""
    scalars = run.by_frame(step).iloc[rows]
    table = run.table(step)
    table = table.loc[table["frame"].isin(rows)]
    places = pd.Index(rows).get_indexer(table["frame"].to_numpy())
    found = {}
    for column in columns:
        if column.name in scalars:
            own = scalars[column.name]
            values = own.fillna("") if column.kind is str else own.to_numpy(float, na_value=np.nan)
            found[column.name] = _variable("frame", values, column)
        elif column.name in curves and run.has(column.name, step):
            stored = run.array_at(column.name, table.index.to_numpy(), step)
            stored = grids.aligned(stored, column, places)
            grids.reserve(len(rows) * int(np.prod(stored.shape[1:])))
            values = np.full((len(rows), *stored.shape[1:]), np.nan, stored.dtype)
            values[places] = stored
            dims = [dim if dim in _AXES else f"{step}_{dim}_bin" for dim in column.dims]
            found[column.name] = _variable(("frame", *dims), values, column)
    return found
