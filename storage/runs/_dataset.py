"""A run's results as an xarray Dataset."""

import os
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...analysis import InputError
from .._schema import CELL, CLUSTER_SHARES, PHASE_NUMBERS, UNITS
from .._store import open_store
from ._find import find_runs
from ._stored import AXES, StoredRun

_MOST_VALUES = 500_000_000
_UNITS = UNITS | {"elapsed": "s"} | dict.fromkeys(["intensity", "sigma", "fit"], "counts")
_UNITS |= {"fq": "1/angstrom", "change_size": "1", "rwp": "1", "rw": "1", "amorphous_fraction": "1"}
_UNITS |= dict.fromkeys(["probability", "weight_fraction", "weight_sigma", *CLUSTER_SHARES], "1")


def read_results(
    source: Any,
    run: str | int = "latest",
    *,
    detector: str | None = None,
    frames: slice | None = None,
) -> xr.Dataset:
    """A run's curves, phases, clusters, changes and readings, with `units` attributes.

    `source` is a store's folder, address or Tiled client, in which `run` is "latest", a scan_id,
    a sample's name or the start of a uid; or it is the Tiled client of one results run.
    """
    if isinstance(source, str | os.PathLike):
        with open_store(os.fspath(source)) as client:
            return read_results(client, run, detector=detector, frames=frames)
    runs = [StoredRun(source)] if "start" in source.metadata else find_runs(source, run)
    chosen = [found for found in runs if detector in (None, found.start["detector"])]
    if len(chosen) != 1:
        names = " or ".join(repr(found.start["detector"]) for found in runs)
        raise InputError(f"say which of this run's detectors to read, with detector={names}")
    rows = range(len(chosen[0]))[frames or slice(None)]
    if rows.step < 0:
        raise InputError("frames are read in order; give a slice with a positive step")
    dataset = to_dataset(chosen[0], rows)
    for key, column in chosen[0].readings().items():
        name = f"raw_{key}" if key in dataset.variables else key
        dataset[name] = ("frame", column.to_numpy()[rows])
    return dataset


def to_dataset(run: StoredRun, rows: range, curves: Collection[str] = tuple(AXES)) -> xr.Dataset:
    """Some frames of a run, with some of their curves."""
    if not rows:
        raise InputError("there are no frames to read; check that the run has some")
    primary = run.table("primary")
    table = primary.iloc[rows].drop(columns=["preview_low", "preview_high"])
    data: dict[str, Any] = {str(k): ("frame", column.to_numpy()) for k, column in table.items()}
    coords = {key: data.pop(key) for key in ("frame", "time", "temperature")}
    coords["elapsed"] = ("frame", coords["time"][1] - primary["time"].iloc[0])
    coords["time"] = ("frame", pd.to_datetime(coords["time"][1], unit="s"))
    data["clusters"] = data.pop("cluster")  # the dimension takes its name
    for axis in ("q", "r"):
        if keys := [key for key in curves if AXES[key] == axis and run.has(key)]:
            coords[axis], found = _curves(run, rows, axis, keys)
            data |= {key: (("frame", axis), values) for key, values in found.items()}

    phases, clusters = run.table("phases"), run.table("clusters")
    if not clusters.empty:
        clusters = clusters.dropna(subset="signal_share")
    for dim, found, columns in [
        ("phase", phases, PHASE_NUMBERS + CELL),
        ("cluster", clusters, CLUSTER_SHARES),
    ]:
        if not found.empty:
            names = found.drop_duplicates("name")
            coords[dim] = names["name"].to_numpy(str)
            coords[f"{dim}_formula"] = (dim, names["formula"].to_numpy(str))
            data |= {
                key: (("frame", dim), wide) for key, wide in _widen(found, rows, columns).items()
            }

    changes = run.table("changes").drop(columns="time", errors="ignore")
    data |= {f"change_{key}": ("change", column.to_numpy()) for key, column in changes.items()}
    about = {
        key: run.start.get(key) for key in ("uid", "raw_uid", "detector", "sample_name", "scan_id")
    }
    about["wavelength"] = run.settings(rows[0]).get("wavelength")
    dataset = xr.Dataset(data, coords, {k: v for k, v in about.items() if v is not None})
    units = _UNITS | dict.fromkeys(["temperature", "change_temperature"], run.temperature_unit)
    for name, variable in dataset.variables.items():
        if units.get(str(name)):
            variable.attrs["units"] = units[str(name)]
    return dataset


def _curves(
    run: StoredRun, rows: range, axis: str, keys: list[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """On the first frame's grid. Frames after a new calibration are interpolated onto it."""
    if len(rows) * len(keys) * run.width(axis) > _MOST_VALUES:
        raise InputError(
            "these curves need over 2 GB; read fewer, as with frames=slice(0, None, 10)"
        )
    grids = run.array(axis, rows)
    known = np.isfinite(grids)
    first = int(known.any(axis=1).argmax())
    grid = grids[first, known[first]]
    others = np.flatnonzero(
        known.any(axis=1) & ((grids != grids[first]) & (known | known[first])).any(axis=1)
    )
    found = {}
    for key in keys:
        values = run.array(key, rows)
        found[key] = values if known[first].all() else values[:, known[first]]
        for row in others:
            x, y = grids[row, known[row]], values[row, known[row]]
            found[key][row] = np.interp(grid, x, y, left=np.nan, right=np.nan)
    return grid, found


def _widen(table: pd.DataFrame, rows: range, columns: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Frames × names. An amount is 0 where the frame has other names, and NaN where it has none."""
    codes, names = pd.factorize(table["name"])
    places = pd.Index(rows).get_indexer(table["frame"].to_numpy())
    kept = places >= 0
    wide = {}
    for column in columns:
        values = table[column].to_numpy()[kept]
        wide[column] = np.full((len(rows), len(names)), np.nan)
        if column in ("weight_fraction", "scale", *CLUSTER_SHARES):
            wide[column][places[kept][np.isfinite(values)]] = 0.0
        wide[column][places[kept], codes[kept]] = values
    return wide
