"""A stored run's figures and findings, as the page and the report show them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..analysis import InputError
from ..storage import CELL
from ..storage.runs import StoredRun, to_dataset
from ._curves import Ticks, components_figure, pattern_figure, pdf_figure
from ._detector import frame_figure
from ._model import cluster_model
from ._series import TITLES, components_of, series_figure, unexplained
from ._status import labels_of, temperature_text
from ._style import colour
from ._timeline import Timeline
from ._waterfall import SIZE, telling_range

_DRAWN = ("q", "intensity", "fit", "r", "g", "g_fit", "preview")
_PANELS = {"pattern": "intensity", "pdf": "g", "image": "preview", "model": "g_fit"}


def timeline_of(run: StoredRun, against: str = "auto") -> Timeline:
    """The horizontal axis of the whole run."""
    table = run.table("primary")
    if table.empty:
        raise InputError("this run has no frames yet; wait for the first")
    elapsed = table["time"] - table["time"].iloc[0]
    if against == "auto" and run.has("regions", "decisions"):
        against = "frame"
    return Timeline.of(table["frame"], elapsed, table["temperature"], run.temperature_unit, against)


def series_view(
    run: StoredRun,
    against: str = "auto",
    curve: str = "auto",
    shares: str = "auto",
    span: Sequence[int] = (),
    band: Sequence[float] = (),
) -> dict[str, Any]:
    """The waterfall, of the frames in `span` and the Q or r in `band`, if they are given."""
    timeline = timeline_of(run, against)
    there = [key for key in TITLES if run.has(key)]
    view: dict[str, Any] = {"against": timeline.against, "curves": there, "figures": {}}
    if not there:
        return view
    if curve not in there:
        curve = there[0 if run.table("clusters").empty else -1]
    first, last = sorted(min(max(end, 0), len(run) - 1) for end in span or (0, len(run)))
    step = (last - first) // SIZE + 1
    results = to_dataset(run, range(first + (last - first) % step, last + 1, step), [curve])
    dim = results[curve].dims[1]
    band = band or telling_range(results[dim].values, results[curve].values)
    if (inside := results.sel({dim: slice(min(band), max(band))})).sizes[dim] > 1:
        results = inside
    if results.sizes[dim] < 2:
        return view
    factorise = unexplained(results) if shares == "auto" else shares == "components"
    found = components_of(results, curve) if factorise else None
    view["figures"]["series"] = series_figure(results, timeline, curve, found)
    if found:
        x = results[dim].values
        view["figures"]["components"] = components_figure(x, found.curves, TITLES[curve])
    return view | {"curve": curve, "shares": "components" if found else "fractions"}


def frame_view(run: StoredRun, frame: int, caked: bool = False) -> dict[str, Any]:
    """One frame's findings and figures."""
    if not 0 <= frame < len(run):
        raise InputError(f"this run has {len(run)} frames, counted from 0; there is no {frame}")
    row = run.table("primary").iloc[frame].to_dict()
    arrays, settings = run.frame(frame, _DRAWN), run.settings(frame)
    phases = _rows_of(run.table("phases"), frame, 0)
    labels = labels_of(run)
    clusters = _rows_of(run.table("clusters"), frame, len(labels))
    mixture = [found for found in clusters if np.isfinite(found["metal_share"])]
    figures = {}
    if "intensity" in arrays:
        ticks = [
            Ticks(
                labels[p["name"]], p["colour"], [p[key] for key in CELL], np.reshape(hkl, (-1, 3))
            )
            for p in phases
            if (hkl := run.structure("phase", p["name"]).get("hkl"))
        ]
        peaks = json.loads(row["unexplained_q"])
        figures["pattern"] = pattern_figure(
            arrays["q"], arrays["intensity"], arrays.get("fit"), ticks, peaks
        )
    if "g" in arrays:
        figures["pdf"] = pdf_figure(arrays["r"], arrays["g"], arrays.get("g_fit"))
    if "preview" in arrays:
        limits = row["preview_low"], row["preview_high"]
        figures["image"] = frame_figure(arrays["preview"], *limits, settings, caked)
    shown = (mixture or clusters or [{"name": "", "formula": ""}])[0]
    atoms = run.structure("cluster", shown["name"])
    about = {"name": shown["formula"], "found": bool(mixture)}
    keys = ("frame", "status", "reason", "time", "rwp", "rw", "unknown_phase", "unknown_cluster")
    return {key: row[key] for key in keys} | {
        "temperature": temperature_text(row["temperature"], run),
        "amorphous": row["amorphous_fraction"],
        "found": [_found(p, p["name"], p["weight_fraction"], "by weight") for p in phases]
        + [_found(c, c["formula"], c["metal_share"], "of the metal") for c in mixture],
        "candidates": [{key: c[key] for key in ("formula", "probability", "rw")} for c in clusters],
        "model": cluster_model(**atoms) | about if atoms else None,
        "figures": figures,
        "panels": [name for name, key in _PANELS.items() if run.has(key)],
    }


def _rows_of(table: pd.DataFrame, frame: int, first_colour: int) -> list[dict[str, Any]]:
    """A frame's rows, each with the colour that its name has in the waterfall."""
    if table.empty:
        return []
    drawn = table.dropna(subset="signal_share") if "signal_share" in table else table
    colours = {name: colour(i) for i, name in enumerate(drawn["name"].unique(), first_colour)}
    rows = table.loc[table["frame"] == frame].to_dict("records")
    return [row | {"colour": colours.get(row["name"])} for row in rows]


def _found(row: dict[str, Any], name: str, share: float, of: str) -> dict[str, Any]:
    cell = ", ".join(f"{key} = {row[key]:.4f} Å" for key in "abc" if key in row)
    about = {"formula": row["formula"], "colour": row["colour"], "sigma": row.get("weight_sigma")}
    return {"name": name, "share": share, "of": of, "cell": cell, **about}
