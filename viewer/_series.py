"""A run at a glance: the waterfall, with panels of lines under it and the changes marked."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from ..analysis import InputError
from ..analysis.changes import Components, find_components
from ._curves import Q_TITLE, R_TITLE
from ._panels import Panel, labels_in
from ._style import ALERT, INK, MUTED, Spec, axis, figure, text
from ._timeline import Timeline
from ._waterfall import columns_in, waterfall

TITLES = {"intensity": Q_TITLE, "g": R_TITLE}
_MOST_MARKS = 60
_MOST_BAD = 250
_SYMBOLS = {"pattern": "diamond", "appeared": "triangle-up", "vanished": "triangle-down"}
_LEGEND = {"font": {"size": 11}, "tracegroupgap": 0, "bgcolor": "rgba(0,0,0,0)"}
_TOP = 0.96  # of the figure's height; the marks are above it


def good_curves(results: xr.Dataset, curves: xr.DataArray) -> np.ndarray:
    """The curves, with NaN for the frames that are not good."""
    return np.where(_good(results, curves)[:, None], curves.values, np.nan)


def components_of(results: xr.Dataset, curves: xr.DataArray) -> Components | None:
    """NMF of the good frames, if there are enough."""
    try:
        return find_components(good_curves(results, curves))
    except InputError:
        return None


def shares_of(components: Components, results: xr.Dataset, curves: xr.DataArray) -> np.ndarray:
    """Frames × components for all of `results`; NaN but for the good frames among `curves`."""
    from scipy.optimize import nnls

    shares = np.full((results.sizes["frame"], len(components.curves)), np.nan)
    points = np.isfinite(components.curves[0])
    basis, triangle = np.linalg.qr(components.curves[:, points].T)
    projected = good_curves(results, curves)[:, points] @ basis
    for row, curve in zip(_rows(results, curves), projected, strict=True):
        if np.isfinite(curve).all() and (amounts := nnls(triangle, curve)[0]).any():
            shares[row] = amounts / amounts.sum()
    return shares


def series_figure(
    results: xr.Dataset, curves: xr.DataArray, timeline: Timeline, panels: Sequence[Panel]
) -> Spec:
    """The waterfall of `curves`, which are "intensity" or "g" for some frames of `results`."""
    frames = curves["frame"].values
    rows = _rows(results, curves)
    at = timeline.at(frames)
    span = timeline.span(frames[0], frames[-1])
    height = min(0.24, 0.66 / max(len(panels) + 0.5, 1))
    bottom = height * len(panels)
    x = curves[curves.dims[1]].values
    picture = waterfall(
        x,
        curves.values,
        at,
        span,
        curves.name == "g",
        good=_good(results, curves),
        hover=timeline.hover,
        len=_TOP - (bottom or 0.3),
        x=1.01,
        y=_TOP,
        yanchor="top",
    )
    traces = [picture]
    layout: Spec = {
        "yaxis": axis(TITLES[str(curves.name)], domain=[bottom, _TOP], range=[x[0], x[-1]]),
        "yaxis2": {"domain": [_TOP, 1], "range": [-1, 1], "visible": False, "fixedrange": True},
        "annotations": [],
    }
    for place, panel in enumerate(panels):
        top = bottom - height * place
        domain = [max(top - height, 0), top - 0.025]
        layout[f"yaxis{place + 3}"] = _panel_axis(panel, domain)
        layout["annotations"] += [_inset(panel.title, domain[1])] * panel.inset
        for line in panel.lines:
            shown = {key: line[key][rows] for key in ("y", "customdata") if key in line}
            shown["hovertemplate"] = f"{timeline.hover}: {line['hovertemplate']}"
            shown["mode"] = "lines+markers" if len(at) <= 60 else "lines"
            traces.append(line | shown | {"x": at, "yaxis": f"y{place + 3}"})
    marks, rules = _changes(results, timeline, frames[0], frames[-1])
    xaxis = timeline.axis(frames[0], frames[-1], np.concatenate([at, columns_in(span)]))
    return figure(
        traces + marks + _bad_frames(results, timeline, frames[0], frames[-1]),
        xaxis=xaxis | {"anchor": f"y{len(panels) + 2}" if panels else "y"},
        shapes=rules,
        showlegend=True,
        legend={"x": 1.01, "y": bottom, "yanchor": "top" if panels else "bottom", **_LEGEND},
        margin={"l": 56, "r": 124, "t": 20, "b": 44},
        **layout,
    )


def describe_change(kind: str, subject: str, size: float, labels: Mapping[str, str]) -> str:
    """A change in a few words."""
    if kind == "pattern":
        return f"pattern changed (size {size:.2f})"
    return f"{labels.get(subject, subject)} {kind}"


def _rows(results: xr.Dataset, curves: xr.DataArray) -> np.ndarray:
    return np.searchsorted(results["frame"].values, curves["frame"].values)


def _good(results: xr.Dataset, curves: xr.DataArray) -> np.ndarray:
    return results["status"].values[_rows(results, curves)] == "ok"


def _panel_axis(panel: Panel, domain: list[float]) -> Spec:
    spec = axis("" if panel.inset else panel.title, domain=domain, fixedrange=True, nticks=5)
    return spec | {"rangemode": "tozero" if panel.from_zero else "normal"}


def _inset(title: str, top: float) -> Spec:
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": top, "xanchor": "left"}
    font = {"size": 11, "color": MUTED}
    return place | {
        "yanchor": "top",
        "yshift": 6,
        "text": text(title),
        "font": font,
        "showarrow": False,
    }


def _marks(name: str, timeline: Timeline, frames: np.ndarray, texts: list[str]) -> Spec:
    """Symbols above the waterfall. A click on one leads to the frame in its `customdata`."""
    return {
        "type": "scatter",
        "name": name,
        "x": timeline.at(frames),
        "y": [0] * len(frames),
        "yaxis": "y2",
        "mode": "markers",
        "text": [text(each) for each in texts],
        "customdata": frames.astype(int).tolist(),
        "hovertemplate": "frame %{customdata}: %{text}<extra></extra>",
    }


def _bad_frames(results: xr.Dataset, timeline: Timeline, first: int, last: int) -> list[Spec]:
    frames = results["frame"].values
    status = results["status"].values
    bad = np.flatnonzero((status != "ok") & (status != "") & (frames >= first) & (frames <= last))
    if not len(bad):
        return []
    # One for each stretch, so that a lone bad frame is not lost beside a thousand.
    _, kept = np.unique((frames[bad] - first) * _MOST_BAD // (last - first + 1), return_index=True)
    marks = _marks("bad frame", timeline, frames[bad[kept]], status[bad[kept]].tolist())
    return [marks | {"marker": {"symbol": "x", "size": 8, "color": ALERT}}]


def _changes(
    results: xr.Dataset, timeline: Timeline, first: int, last: int
) -> tuple[list[Spec], list[Spec]]:
    """A symbol above the waterfall and a line through the panels, for the largest changes."""
    if "change" not in results.dims:
        return [], []
    frame, kind, subject, size = (
        results[f"change_{key}"].values for key in ("frame", "kind", "subject", "size")
    )
    inside = np.flatnonzero((frame >= first) & (frame <= last))
    shown = inside[np.argsort(-size[inside])[:_MOST_MARKS]]
    labels = labels_in(results)
    traces = []
    for name, symbol in _SYMBOLS.items():
        if mine := [i for i in shown if kind[i] == name]:
            texts = [describe_change(name, str(subject[i]), float(size[i]), labels) for i in mine]
            marks = _marks("changed" if name == "pattern" else name, timeline, frame[mine], texts)
            tint = ALERT if name == "pattern" else INK
            traces.append(marks | {"marker": {"symbol": symbol, "size": 10, "color": tint}})
    rule: Spec = {"type": "line", "yref": "paper", "y0": 0, "y1": _TOP}
    rule["line"] = {"color": ALERT, "width": 1.2, "dash": "dash"}
    places = timeline.at([frame[i] for i in shown if kind[i] == "pattern"])
    return traces, [rule | {"x0": at, "x1": at} for at in places]
