"""A spread as a run in Tiled. Points lie where the motors were, whatever path the scan took."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ...analysis import InputError
from ...analysis.regions import Points, Spread
from ..tiled import open_store
from ._points import PointTable

Curve = tuple[np.ndarray, np.ndarray]


class Measurement(NamedTuple):
    """One frame of a spread."""

    frame: int
    point: int | None
    """Known if an agent chose it."""
    xy: np.ndarray
    curve: Curve | None
    """Q and intensity, if the frame was good."""
    phases: str
    failure: str
    """Why it has no curve."""


def campaign_runs(client: Any, run: str | int) -> list[Any]:
    """Return a results run, with the others of its agent's campaign, oldest first."""
    from tiled.queries import Key

    from ..runs import StoredRun, find_runs

    named = max(find_runs(client, run), key=len)
    if not (campaign := named.start["raw"].get("campaign")):
        return [named]
    found = map(StoredRun, client.search(Key("start.raw.campaign") == campaign).values())
    ordered = sorted(filter(len, found), key=lambda r: (r.start["raw"]["time"], r.start["time"]))
    detector = named.start["detector"] or (ordered and ordered[0].start["detector"])
    newest = {
        r.start["raw_uid"]: r
        for r in ordered
        if r.start["detector"] == detector and r.stream == named.stream
    }
    return list(newest.values()) or [named]


def read_measurements(run: Any, motors: Sequence[str] = ()) -> list[Measurement]:
    """Read a `StoredRun`'s frames. `motors` are the keys of x and y, if it has them."""
    if not len(run) or not run.has("intensity"):
        return []
    table, readings, decisions = run.table("primary"), run.readings(), run.table("decisions")
    points = (
        dict(zip(decisions["frame"], decisions["point"], strict=True)) if len(decisions) else {}
    )
    if not motors or not all(key in readings for key in motors):
        motors = _motors(run.start["raw"], list(readings))
    xy = np.full((len(run), 2), 0.0 if motors else np.nan)
    xy[:, : len(motors)] = readings[list(motors)].to_numpy(float)
    q, intensity = (run.array(key, range(len(run))) for key in ("q", "intensity"))
    good = (table["status"] == "ok").to_numpy() & np.isfinite(intensity).any(axis=1)
    phases = table["phases"].tolist() if "phases" in table else [""] * len(run)
    return [
        Measurement(
            i,
            int(points[i]) if i in points else None,
            xy[i],
            (q[i][q[i] > 0], intensity[i][q[i] > 0]) if good[i] else None,
            phases[i] or "",
            "" if good[i] else ": ".join(filter(None, table[["status", "reason"]].iloc[i])),
        )
        for i in range(len(run))
    ]


def read_values(run: Any, name: str) -> np.ndarray | None:
    """Read a property for each of a `StoredRun`'s frames, or None if it has no such column."""
    steps = (run.by_frame(stream) for stream in run.step_columns())
    for table in (*steps, run.table("primary"), run.readings()):
        if name in table:
            return table[name].to_numpy()
    return None


def stage_motors(run: Any) -> list[str]:
    """Return the readings of a `StoredRun` that place its frames; x first."""
    return _motors(run.start["raw"], list(run.readings()))


def read_stored(location: str, run: str, listed: PointTable | None) -> Spread:
    """Read a row for each frame. A table with positions is matched by them; else by its order."""
    with open_store(location) as client:
        runs = campaign_runs(client, run)
        frames = [frame for each in runs for frame in read_measurements(each)]
        if not any(frame.curve for frame in frames):
            raise InputError("that run has no good patterns; choose another with --run")
        name = runs[0].sample
        explored, wavelength = explored_points(runs[0]), runs[0].settings(0).get("wavelength")
    xy = np.array([frame.xy for frame in frames])
    placed = bool(np.isfinite(xy).all() and np.ptp(xy, axis=0).any())
    table, rows = listed and listed.points, np.arange(len(frames))
    if table is None and explored and all(frame.point is not None for frame in frames):
        points = explored.take(np.array([frame.point for frame in frames]))
    elif (table := table or explored) and table.xy is not None and placed:
        points = table.take(rows := _rows_at(table.xy, xy))
    elif table and len(table) != len(frames):
        raise InputError(
            f"the run has {len(frames)} frames and the table {len(table)} points; "
            "give the table columns x and y, in the stage's positions"
        )
    elif table or placed:
        points = (
            Points(table.composition, table.elements, xy if placed else table.xy)
            if table
            else Points(xy=xy)
        )
    else:
        raise InputError("that run has no stage positions; name a table of points after the store")
    return Spread(
        points,
        *on_one_grid([frame.curve for frame in frames]),
        wavelength=wavelength,
        properties={key: a[rows] for key, a in listed.properties.items()} if listed else {},
        name=name,
        failures={at: frame.failure for at, frame in enumerate(frames) if frame.failure},
    )


def on_one_grid(curves: Sequence[Curve | None]) -> Curve:
    """Put the patterns on the longest one's axis. A missing pattern is all NaN."""
    grid = max((curve[0] for curve in curves if curve), key=len)
    rows = np.full((len(curves), len(grid)), np.nan, np.float32)
    for row, curve in zip(rows, curves, strict=True):
        if curve:
            row[:] = (
                curve[1]
                if np.array_equal(curve[0], grid)
                else np.interp(grid, *curve, np.nan, np.nan)
            )
    return grid, rows


def explored_points(run: Any) -> Points | None:
    """Return the points that an agent had to choose from, if a `StoredRun` is an agent's."""
    if not run.has("xy", "spread"):
        return None
    composition, xy = (
        run.array(key, range(1), "spread")[0] if run.has(key, "spread") else None
        for key in ("composition", "xy")
    )
    row = run.table("spread").iloc[0]
    return Points(
        composition, tuple(json.loads(row["elements"])), xy, bool(row.get("surveyed", True))
    )


def _motors(start: dict[str, Any], keys: list[str]) -> list[str]:
    """The scan's own motors, or else the readings named as x and y are; x first."""
    moved = [key for key in start.get("motors") or () if key in keys]
    named = [
        [key for key in moved or keys if re.search(rf"(?i)(^|[\W_]|s|sam){axis}$", key)]
        for axis in "xy"
    ]
    return [named[0][0], named[1][0]] if all(named) else moved[:2]


def _rows_at(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    tree = KDTree(table)
    distance, rows = map(np.asarray, tree.query(positions))
    spacing = np.asarray(tree.query(table[rows], 2)[0])[:, 1]
    if len(astray := np.flatnonzero(distance > 0.4 * spacing)):
        x, y = positions[astray[0]]
        raise InputError(
            f"frame {astray[0]} was taken at {x:g}, {y:g}, where the table has no point; "
            "give the table in the stage's positions"
        )
    return rows
