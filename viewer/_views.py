"""A stored run's figures and findings, as the page and the report show them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import xarray as xr

from ..analysis import InputError
from ..analysis.changes import Components
from ..storage import CELL
from ..storage.runs import StoredRun, to_dataset
from ._curves import PhaseCurve, components_figure, pattern_figure, pdf_figure
from ._detector import frame_figure
from ._findings import findings_of, rows_of, sizes_are_limits, traces_of
from ._model import cluster_model
from ._names import colours_of, labels_of
from ._panels import mostly_unnamed, other_panels, share_panels, usual_panels
from ._series import TITLES, components_of, good_curves, series_figure, shares_of
from ._status import temperature_text
from ._timeline import Timeline
from ._waterfall import SIZE, telling_range

_DRAWN = ("q", "intensity", "fit", "r", "g", "preview")
_CARDS = {"pattern": "intensity", "pdf": "g", "image": "preview"}


class _Overview:
    """A whole run with one kind of curve. Every zoom is drawn from it, so all agree."""

    def __init__(self, run: StoredRun, curve: str) -> None:
        self._run = run
        rows = _thinned(0, len(run) - 1)
        thinned = to_dataset(run, rows, [curve])
        self.results = thinned if rows.step == 1 else to_dataset(run, range(len(run)), [])
        self.curves = thinned[curve]
        self.dim = self.curves.dims[1]
        self.x = self.curves[self.dim].values

    @cached_property
    def band(self) -> tuple[float, float]:
        good = good_curves(self.results, self.curves)
        return telling_range(self.x, good if np.isfinite(good).any() else self.curves.values)

    @cached_property
    def components(self) -> Components | None:
        return components_of(self.results, self.within(self.curves, self.band))

    def between(self, first: int, last: int) -> xr.DataArray:
        """The curves of some frames, on the whole run's grid."""
        rows = _thinned(first, last)
        if self.curves.sizes["frame"] == len(self._run):
            return self.curves[first : last + 1]
        if (first, last) == (0, len(self._run) - 1):
            return self.curves
        name = str(self.curves.name)
        curves = to_dataset(self._run, rows, [name])[name]
        if curves.sizes[self.dim] > 1 and not np.array_equal(curves[self.dim], self.x):
            return curves.interp({self.dim: self.x})
        return curves.reindex({self.dim: self.x})

    def within(self, curves: xr.DataArray, band: Sequence[float]) -> xr.DataArray:
        """A range of Q or r, of at least two points."""
        low = min(int(np.searchsorted(self.x, min(band))), len(self.x) - 2)
        high = max(int(np.searchsorted(self.x, max(band), side="right")), low + 2)
        return curves[:, low:high]


_overview = lru_cache(2)(_Overview)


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
    panels: Sequence[str] | None = None,
) -> dict[str, Any]:
    """The waterfall, of the frames in `span` and the Q or r in `band`, if they are given."""
    timeline = timeline_of(run, against)
    there = [key for key in TITLES if run.has(key)]
    view: dict[str, Any] = {"against": timeline.against, "curves": there}
    view |= {"panels": [], "figures": {}}
    if not there:
        return view
    if curve not in there:
        curve = there[-1 if _found_in_pdf(run) else 0]
    whole = _overview(run, curve)
    if len(whole.x) < 2:
        return view
    results = whole.results
    first, last = sorted(min(max(end, 0), len(run) - 1) for end in span or (0, len(run)))
    curves = whole.between(first, last)
    factorise = mostly_unnamed(results) if shares == "auto" else shares == "components"
    found = whole.components if factorise else None
    nmf = found and shares_of(found, results, whole.within(curves, whole.band))
    others = other_panels(results, [name for name in traces_of(run) if name in results])
    if "size" in others and "phase" in results.dims and sizes_are_limits(run, last):
        others["size"] = replace(others["size"], title="Size ≥ (Å)")
    users = [column.name for columns in run.step_columns().values() for column in columns]
    keys = usual_panels(results, others, users) if panels is None else panels
    shown = share_panels(results, nmf) + [others[key] for key in others if key in keys]
    curves = whole.within(curves, band or whole.band)
    view["figures"]["series"] = series_figure(results, curves, timeline, shown)
    if found:
        x = whole.within(whole.curves, whole.band)[whole.dim].values
        view["figures"]["components"] = components_figure(x, found.curves, TITLES[curve])
    return view | {
        "curve": curve,
        "shares": "components" if found else "fractions",
        "panels": [{"key": k, "title": p.title, "shown": k in keys} for k, p in others.items()],
        "panel_count": len(shown),
    }


def frame_view(
    run: StoredRun, frame: int, caked: bool = False, parts: bool = True
) -> dict[str, Any]:
    """One frame's findings and figures. With `parts`, the pattern has each phase's own curve."""
    if not 0 <= frame < len(run):
        raise InputError(f"this run has {len(run)} frames, counted from 0; there is no {frame}")
    row = run.table("primary").iloc[frame].to_dict()
    g_fit = "crystal_fit" if np.isfinite(row["crystal_rw"]) else "g_fit"
    arrays = run.frame(frame, [*_DRAWN, g_fit, *["fit_background"] * parts])
    figures = {}
    if "intensity" in arrays:
        figures["pattern"] = pattern_figure(
            arrays["q"],
            arrays["intensity"],
            arrays.get("fit"),
            _phases(run, frame, parts),
            json.loads(row["unexplained_q"]),
            arrays.get("fit_background"),
        )
    if "g" in arrays:
        figures["pdf"] = pdf_figure(arrays["r"], arrays["g"], arrays.get(g_fit))
    if "preview" in arrays:
        limits = row["preview_low"], row["preview_high"]
        figures["image"] = frame_figure(arrays["preview"], *limits, run.settings(frame), caked)
    cards = [name for name, key in _CARDS.items() if run.has(key)]
    cards += ["model"] * (not run.table("clusters").empty)
    keys = ("frame", "status", "reason", "time", "rwp")
    return {
        **{key: row[key] for key in keys},
        "rw": row["crystal_rw" if g_fit == "crystal_fit" else "rw"],
        **findings_of(run, frame),
        "temperature": temperature_text(row["temperature"], run),
        "model": _model(run, frame),
        "figures": figures,
        "cards": cards,
        "has_parts": run.has("fit_background"),
        "lead": "pdf" if _found_in_pdf(run) or "pattern" not in cards else "pattern",
    }


def _thinned(first: int, last: int) -> range:
    """As many frames as a waterfall has columns, ending on the last."""
    step = (last - first) // SIZE + 1
    return range(first + (last - first) % step, last + 1, step)


def _found_in_pdf(run: StoredRun) -> bool:
    return not (run.table("clusters").empty and run.table("crystals").empty)


def _phases(run: StoredRun, frame: int, parts: bool) -> list[PhaseCurve]:
    labels = labels_of(run)
    colours = colours_of(run)
    curves = run.phase_curves(frame) if parts else {}
    return [
        PhaseCurve(
            label=labels[row["name"]],
            colour=colours[row["name"]],
            cell=[row[key] for key in CELL],
            hkl=np.reshape(run.structure("phase", row["name"], frame).get("hkl", []), (-1, 3)),
            curve=curves.get(row["name"]),
        )
        for row in rows_of(run, "phases", frame)
    ]


def _model(run: StoredRun, frame: int) -> dict[str, Any] | None:
    """The most abundant cluster, or else the best candidate."""
    clusters = rows_of(run, "clusters", frame)
    mixture = [found for found in clusters if np.isfinite(found["metal_share"])]
    for shown in (mixture or clusters)[:1]:
        if atoms := run.structure("cluster", shown["name"], frame):
            model = cluster_model(atoms["elements"], atoms["xyz"])
            return model | {
                "name": shown["common_name"] or shown["formula"],
                "found": bool(mixture),
            }
    return None
