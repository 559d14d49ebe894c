"""The maps of a stored run: an agent's, or a plain scan over two motors."""

import json
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache

from ..analysis import InputError
from ..analysis.regions import Points, Spread, map_spread
from ..storage.runs import StoredRun
from ..storage.spreads import explored_points, on_one_grid, read_measurements, stage_motors
from ._maps import Maps
from ._names import colours_of
from ._style import palette

MOST_MAPPED = 10_000
"""A plain scan of more frames is drawn, but left for `phasewatch map` to group."""
_rasters: LRUCache[str, Maps] = LRUCache(4)
_mapping = Lock()


def map_view(run: StoredRun, frame: int | None = None) -> dict[str, Any]:
    """The maps as they stood after a frame, or now, their titles, and each point's frame."""
    maps, frames = _explored(run, frame) if run.has("regions", "decisions") else _raster(run)
    if maps is None:
        return {"figures": {}, "titles": {}, "frames": {}}
    chosen = next((point for point, at in frames.items() if at == frame), None)
    colours = palette([*colours_of(run), *maps.fractions])
    # Regions named by their typical pattern keep their own colours, unless each is of one phase.
    if not maps.fractions and (len(maps.names) < len(set(maps.regions.tolist()))):
        colours = {}
    figures = replace(maps, sample=run.sample, chosen=chosen, colours=colours).figures()
    return {
        "figures": {key: spec for key, (_, spec) in figures.items()},
        "titles": {key: title for key, (title, _) in figures.items()},
        "frames": {str(point): at for point, at in frames.items()},
    }


def _explored(run: StoredRun, frame: int | None) -> tuple[Maps | None, dict[int, int]]:
    decisions, points = run.table("decisions"), explored_points(run)
    if decisions.empty or points is None:
        return None, {}
    taken = decisions.loc[decisions["frame"] >= 0]
    frames = dict(zip(taken["point"].tolist(), taken["frame"].tolist(), strict=True))
    if frame is not None:
        reached = np.maximum.accumulate(decisions["frame"].to_numpy()) <= frame
        decisions = decisions.iloc[: max(reached.sum(), 1)]
    last, good = decisions.iloc[-1], decisions["status"] == "ok"

    def array(key: str) -> np.ndarray:
        return run.array(key, range(len(decisions) - 1, len(decisions)), "decisions")[0]

    order = decisions.loc[good, "point"].tolist()
    failures = dict(zip(decisions.loc[~good, "point"], decisions.loc[~good, "status"], strict=True))
    if run.has("order", "decisions"):  # It holds the campaign's earlier runs too.
        steps = array("order")
        order = np.argsort(steps)[np.count_nonzero(steps == 0) :].tolist()
        failures = _by_number(last["failures"])
    fractions, values = {}, {}
    if run.has("phase_ids", "decisions"):
        ids, shares = array("phase_ids"), array("phase_fractions")
        for k, name in enumerate(json.loads(last["phase_names"])):
            if (shares[ids == k] > 0).any():
                fractions[name] = (shares * (ids == k)).sum(axis=1)
    if run.has("values", "decisions"):
        settings = json.loads(run.table("spread")["settings"].iloc[0])
        values[settings["maximise"] or settings["minimise"]] = array("values")
    maps = Maps(
        array("regions").astype(int),
        array("confidence"),
        composition=points.composition,
        elements=points.elements,
        xy=points.xy if points.surveyed else None,
        xy_unit=_unit(run, json.loads(run.table("spread")["motors"].iloc[0])),
        names=_by_number(last["names"]),
        order=order,
        next_point=int(last["next_point"]) if last["next_point"] >= 0 else None,
        best=int(last["best_point"]) if last.get("best_point", -1) >= 0 else None,
        failures=failures,
        fractions=fractions,
        values=values,
    )
    return maps, frames


def _raster(run: StoredRun) -> tuple[Maps | None, dict[int, int]]:
    """A point a frame. The regions are drawn anew when the scan has grown by a tenth, or ended."""
    if len(run) < 2 or not run.has("intensity") or len(motors := stage_motors(run)) < 2:
        return None, {}
    xy = run.readings()[motors].to_numpy(float)
    if not np.isfinite(xy).all() or len(np.unique(xy.round(2), axis=0)) < max(2, len(xy) / 4):
        return None, {}
    with _mapping:
        known = _rasters.get(run.start["uid"], Maps(np.empty(0, int), np.empty(0)))
        behind = len(xy) - len(known.regions)
        if len(xy) <= MOST_MAPPED and behind > (0 if run.stop else len(xy) / 10):
            known = _rasters[run.start["uid"]] = _map_frames(run, xy) or known
    table = run.table("primary")
    bad = table.loc[table["status"] != "ok"]

    def padded(values: np.ndarray, blank: float) -> np.ndarray:
        values = values[: len(xy)]
        return np.r_[values, np.full(len(xy) - len(values), blank)]

    maps = Maps(
        padded(known.regions, -1),
        padded(np.asarray(known.confidence), 1.0),
        xy=xy,
        xy_unit=_unit(run, motors),
        names=known.names,
        failures=dict(zip(bad.index.tolist(), bad["status"] + ": " + bad["reason"], strict=True)),
        fractions={name: padded(each, np.nan) for name, each in known.fractions.items()},
        values={title: padded(each, np.nan) for title, each in known.values.items()},
    )
    return maps, {at: at for at in range(len(xy))}


def _map_frames(run: StoredRun, xy: np.ndarray) -> Maps | None:
    """With the run's own phases if it has any, or else with components."""
    frames = read_measurements(run)
    if not any(frame.curve for frame in frames):
        return None
    try:
        spread = Spread(Points(xy=xy), *on_one_grid([frame.curve for frame in frames]))
        found = map_spread(spread)
    except InputError:
        return None
    maps, phases = Maps.of(spread, found), run.table("phases")
    if phases.empty:
        return maps
    shares = phases.pivot_table("scale", "frame", "name", sort=False)
    shares = shares.div(shares.sum(axis=1), axis=0).reindex(range(len(xy))).fillna(0)
    return replace(
        maps,
        names={
            region: frames[at].phases for region, at in found.typical.items() if frames[at].phases
        },
        fractions={str(name): shares[name].to_numpy() for name in shares},
    )


def _unit(run: StoredRun, motors: list[str]) -> str:
    return run.reading_units().get(motors[0], "mm")


def _by_number(text: str) -> dict[int, str]:
    return {int(number): value for number, value in json.loads(text).items()}
