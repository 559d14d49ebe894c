"""A run at a glance: the waterfall, with fractions and cells under it and the changes marked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..analysis import InputError
from ..analysis.changes import Components, find_components
from ._curves import Q_TITLE, R_TITLE
from ._style import ALERT, COLOURS, INK, Spec, axis, colour, figure, text
from ._timeline import Timeline
from ._waterfall import waterfall

TITLES = {"intensity": Q_TITLE, "g": R_TITLE}
_MOST_MARKS = 60
_SYMBOLS = {"pattern": "diamond", "appeared": "triangle-up", "vanished": "triangle-down"}
_LEGEND = {"font": {"size": 11}, "tracegroupgap": 0}
_DASHES = {"a": "solid", "b": "dash", "c": "dot"}


def unexplained(results: xr.Dataset) -> bool:
    """Whether the libraries leave most of the series unnamed."""
    if "phase" not in results.dims and "cluster" not in results.dims:
        return True
    phase, cluster = results["unknown_phase"].values, results["unknown_cluster"].values
    named = (results["phases"].values != "") & ~phase | (results["clusters"].values != "")
    return bool(np.mean((phase | cluster) & ~named) > 0.5)


def components_of(results: xr.Dataset, curve: str) -> Components | None:
    """NMF of the good frames, if there are enough."""
    try:
        return find_components(results[curve].where(results["status"] == "ok").values)
    except InputError:
        return None


def series_figure(
    results: xr.Dataset, timeline: Timeline, curve: str, components: Components | None = None
) -> Spec:
    """The waterfall of "intensity" or "g". Components, if given, take the fractions' place."""
    frames = results["frame"].values
    at = timeline.at(frames)
    panels = _components(components) if components else _fractions(results) + _cells(results)
    height = min(0.24, 0.5 / max(len(panels), 1))
    bottom = height * len(panels)
    xaxis = timeline.axis(frames[0], frames[-1])
    x = results[results[curve].dims[1]].values
    bar = {"len": 0.96 - (bottom or 0.3), "x": 1.01, "y": 0.96, "yanchor": "top"}
    traces = [waterfall(x, results[curve].values, at, xaxis["range"], curve == "g", **bar)]
    layout: Spec = {"yaxis": axis(TITLES[curve], domain=[bottom, 0.96], range=[x[0], x[-1]])}
    for number, (title, lines) in enumerate(panels, 2):
        top = bottom - height * (number - 2)
        domain = [max(top - height, 0), top - 0.03]
        layout[f"yaxis{number}"] = axis(title, domain=domain, rangemode="tozero", fixedrange=True)
        mode = "lines+markers" if len(at) <= 60 else "lines"
        traces += [line | {"x": at, "yaxis": f"y{number}", "mode": mode} for line in lines]
    marks, lines = _changes(results, timeline)
    return figure(
        traces + marks,
        xaxis=xaxis | {"anchor": f"y{len(panels) + 1}" if panels else "y"},
        yaxis9={"domain": [0.96, 1], "range": [-1, 1], "visible": False, "fixedrange": True},
        shapes=lines,
        showlegend=True,
        legend={"x": 1.01, "y": bottom, "yanchor": "top" if panels else "bottom", **_LEGEND},
        margin={"l": 60, "r": 120, "t": 14, "b": 48},
        **layout,
    )


def short_labels(names: Sequence[str], formulas: Sequence[str]) -> dict[str, str]:
    """Each name's formula, unless a polymorph shares it."""
    return {n: f if formulas.count(f) == 1 else n for n, f in zip(names, formulas, strict=True)}


def describe_change(kind: str, subject: str, size: float, labels: Mapping[str, str]) -> str:
    """A change in a few words."""
    if kind == "pattern":
        return f"pattern changed (size {size:.2f})"
    return f"{labels.get(subject, subject)} {kind}"


def _labels(results: xr.Dataset, dim: str) -> dict[str, str]:
    if dim not in results.dims:
        return {}
    return short_labels(results[dim].values.tolist(), results[f"{dim}_formula"].values.tolist())


def _line(name: str, y: np.ndarray, index: int, hover: str, **options: Any) -> Spec:
    return {
        "type": "scatter",
        "name": text(name),
        "legendgroup": str(index),
        "y": y,
        "line": {"color": colour(index), "width": 2},
        "marker": {"size": 4},
        "hovertemplate": hover,
        **options,
    }


def _components(components: Components) -> list[tuple[str, list[Spec]]]:
    shares = enumerate(100 * components.shares.T)
    return [("NMF share (%)", [_line(f"NMF {i + 1}", y, i, "%{y:.1f}%") for i, y in shares])]


def _fractions(results: xr.Dataset) -> list[tuple[str, list[Spec]]]:
    panels, index = [], 0
    for key, dim, title in [
        ("weight_fraction", "phase", "Weight (%)"),
        ("metal_share", "cluster", "Metal (%)"),
    ]:
        if key in results:
            shares, labels = 100 * results[key].values.T, list(_labels(results, dim).values())
            lines = [_line(labels[i], shares[i], index + i, "%{y:.1f}%") for i in _main(shares)]
            panels.append((title, lines))
            index += len(labels)
    return panels


def _main(amounts: np.ndarray) -> list[int]:
    """The rows that matter most, in order: a long run gathers many that were named in passing."""
    totals = np.nansum(amounts, axis=1)
    return sorted(i for i in np.argsort(-totals)[: len(COLOURS)].tolist() if totals[i] > 0)


def _cells(results: xr.Dataset) -> list[tuple[str, list[Spec]]]:
    """Each free cell length, as a change from where the phase is first abundant."""
    if "phase" not in results.dims:
        return []
    lines, used, labels = [], {}, list(_labels(results, "phase").values())
    amounts = np.nan_to_num(results["scale"].values.T)
    for index in _main(amounts):
        # The cell of a trace is mostly noise.
        seen = amounts[index] >= amounts[index].max() / 10
        lengths = {key: np.where(seen, results[key].values[:, index], np.nan) for key in _DASHES}
        name, first = labels[index], np.argmax(amounts[index] >= amounts[index].max() / 2)
        for key, length in lengths.items():
            if key == "a" or not np.allclose(length[seen], lengths["a"][seen]):
                hover = f"{key} = %{{customdata:.4f}} Å"
                change = 100 * (length / length[first] - 1)
                line = _line(name, change, index, hover, customdata=length, showlegend=False)
                line["line"] |= {"dash": _DASHES[key], "width": 1.5}
                lines.append(line)
                used[key] = {"color": INK, "dash": _DASHES[key], "width": 1.5}
    keys = [
        {"type": "scatter", "name": key, "y": [None], "line": used[key], "marker": {"opacity": 0}}
        for key in sorted(used)
    ]
    return [("Δ cell (%)", lines + keys)]


def _changes(results: xr.Dataset, timeline: Timeline) -> tuple[list[Spec], list[Spec]]:
    """A symbol above the waterfall and a line through the panels, for the largest changes."""
    if "change" not in results.dims:
        return [], []
    frame, kind, subject, size = (
        results[f"change_{key}"].values for key in ("frame", "kind", "subject", "size")
    )
    inside = np.flatnonzero((frame >= results["frame"].values[0]) & (frame <= timeline.frames[-1]))
    shown = inside[np.argsort(-size[inside])[:_MOST_MARKS]]
    at, marks, labels = timeline.at(frame), [], _labels(results, "phase")
    for name, symbol in _SYMBOLS.items():
        if mine := [i for i in shown if kind[i] == name]:
            tint = ALERT if name == "pattern" else INK
            mark = {
                "type": "scatter",
                "name": "changed" if name == "pattern" else name,
                "x": at[mine],
                "y": [0] * len(mine),
                "yaxis": "y9",
                "mode": "markers",
                "marker": {"symbol": symbol, "size": 10, "color": tint},
                "text": [
                    text(describe_change(name, str(subject[i]), float(size[i]), labels))
                    for i in mine
                ],
                "customdata": frame[mine].tolist(),
                "hovertemplate": "frame %{customdata}: %{text}<extra></extra>",
            }
            marks.append(mark)
    rule = {"type": "line", "yref": "paper", "y0": 0, "y1": 0.96}
    rule["line"] = {"color": ALERT, "width": 1.2, "dash": "dash"}
    return marks, [rule | {"x0": at[i], "x1": at[i]} for i in shown if kind[i] == "pattern"]
