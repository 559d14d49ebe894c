"""Phase maps, on the composition or on the wafer, and how they improved."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from ._style import INK, MUTED, Spec, axis, colour, figure, text

_SYMBOLS = ("circle", "square", "diamond")  # for when the colours have run out
_MOST_NUMBERED = 80


def map_figure(
    regions: np.ndarray,
    confidence: np.ndarray | None = None,
    *,
    composition: np.ndarray | None = None,
    elements: Sequence[str] = (),
    xy: np.ndarray | None = None,
    order: Sequence[int] = (),
    next_point: int | None = None,
    names: Mapping[int, str] | None = None,
    kind: Literal["auto", "composition", "wafer"] = "auto",
) -> Spec:
    """Colour each point by its region, paler with less confidence, and number those in `order`."""
    if composition is not None and (
        kind == "composition" or (kind == "auto" and (xy is None or len(elements) == 3))
    ):
        places, outline, layout = _composition_plane(np.asarray(composition, float), elements)
    else:
        places, outline = np.asarray(xy, float), []
        layout = {
            "xaxis": axis("x", constrain="domain"),
            "yaxis": axis("y", scaleanchor="x", constrain="domain"),
        }
    sure = np.ones(len(regions)) if confidence is None else np.asarray(confidence, float)
    size = float(np.clip(260 / np.sqrt(len(regions)), 2, 16))

    def points(chosen: np.ndarray, **trace: object) -> Spec:
        return {
            "type": "scatter",
            "mode": "markers",
            "x": places[chosen, 0],
            "y": places[chosen, 1],
            **trace,
        }

    traces = outline
    for region in np.unique(regions).tolist():
        members = np.flatnonzero(regions == region)
        name = (names or {}).get(region)
        label = (
            "not mapped"
            if region < 0
            else f"{region}: {text(name)}"
            if name
            else f"region {region}"
        )
        marker = {
            "color": MUTED if region < 0 else colour(region),
            "symbol": _SYMBOLS[max(region, 0) // 12 % 3],
            "size": size,
            "opacity": np.clip(1.5 * sure[members] - 0.4, 0.2, 1).round(2),
            "line": {"width": 0},
        }
        hover = f"point %{{customdata[0]}}<br>{label}<br>confidence %{{customdata[1]:.2f}}"
        hover += "<extra></extra>"
        data = np.column_stack([members, sure[members].round(3)]).tolist()
        traces.append(
            points(members, name=label, marker=marker, customdata=data, hovertemplate=hover)
        )
    if len(order):
        traces.append(
            points(
                np.asarray(order),
                name="measured, in order",
                mode="markers+text" if len(order) <= _MOST_NUMBERED else "markers",
                text=[str(step) for step in range(1, len(order) + 1)],
                textposition="top center",
                textfont={"size": 9},
                marker={"color": INK, "size": min(5, size)},
                customdata=[[int(point)] for point in order],
                hovertemplate="point %{customdata[0]}, measurement %{text}<extra></extra>",
            )
        )
    if next_point is not None:
        ring = {"symbol": "star-open", "color": INK, "size": size + 9, "line": {"width": 2}}
        traces.append(points(np.array([next_point]), name="next", marker=ring, hoverinfo="name"))
    return figure(traces, **layout)


def exploration_figure(final: Spec, taken: Spec, scores: Mapping[str, Sequence[float]]) -> Spec:
    """Set two of `map_figure`'s maps beside each method's score after each measurement."""
    lines = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": text(name),
            "x": np.arange(1, len(curve) + 1),
            "y": np.asarray(curve),
            "line": {"color": MUTED if index else INK, "dash": "dash" if index else "solid"},
        }
        for index, (name, curve) in enumerate(scores.items())
    ]
    learning = figure(
        lines,
        xaxis=axis("points measured"),
        yaxis=axis("Fowlkes–Mallows score", range=[0, 1.02], domain=[0.2, 0.85]),
    )
    panels = {
        "Phase map": final,
        "Points in the order taken": taken,
        "Agreement with the truth": learning,
    }
    traces, layout, titles = [], {}, []
    for index, (title, panel) in enumerate(panels.items()):
        n, domain = str(index + 1) if index else "", [index * 0.35, index * 0.35 + 0.3]
        listed = {trace.get("name") for trace in traces}
        for trace in map(_smaller, panel["data"]):
            repeated = {"showlegend": False} if trace.get("name") in listed else {}
            traces.append(
                trace
                | repeated
                | {"xaxis": f"x{n}", "yaxis": f"y{n}", "legendgroup": trace.get("name")}
            )
        across, up = panel["layout"]["xaxis"], panel["layout"]["yaxis"]
        layout[f"xaxis{n}"] = across | {"domain": domain, "anchor": f"y{n}"}
        layout[f"yaxis{n}"] = (
            up | {"anchor": f"x{n}"} | ({"scaleanchor": f"x{n}"} if "scaleanchor" in up else {})
        )
        place = {
            "xref": "paper",
            "yref": "paper",
            "x": np.mean(domain),
            "y": 0.9,
            "xanchor": "center",
            "yanchor": "bottom",
        }
        titles.append({"text": f"<b>{title}</b>", "showarrow": False, **place})
    return figure(
        traces, annotations=titles, legend={"orientation": "h", "y": 0.05}, height=520, **layout
    )


def _smaller(trace: Spec) -> Spec:
    marker = trace.get("marker")
    return trace | {"marker": marker | {"size": 0.75 * marker["size"]}} if marker else trace


def _composition_plane(
    fractions: np.ndarray, elements: Sequence[str]
) -> tuple[np.ndarray, list[Spec], Spec]:
    """Put the elements at a polygon's corners, which for three is the ternary diagram."""
    count = fractions.shape[1]
    labels = [text(name) for name in elements] or [""] * count
    if count < 3:
        layout = {"xaxis": axis(f"fraction of {labels[-1]}"), "yaxis": axis(visible=False)}
        return np.column_stack([fractions[:, -1], np.zeros(len(fractions))]), [], layout
    angles = np.pi * (2 * np.arange(count) / count - 1 / 2 - 1 / count)
    corners = np.column_stack([np.cos(angles), np.sin(angles)])
    gap, grid = np.full(2, np.nan), []
    if count == 3:  # a line every 20 atomic percent
        for (a, b, c), share in itertools.product(
            map(corners.__getitem__, ([0, 1, 2], [1, 2, 0], [2, 0, 1])), (0.2, 0.4, 0.6, 0.8)
        ):
            grid += [share * a + (1 - share) * b, share * a + (1 - share) * c, gap]

    def decoration(xy: np.ndarray, **trace: object) -> Spec:
        return {
            "type": "scatter",
            "x": xy[:, 0],
            "y": xy[:, 1],
            "hoverinfo": "skip",
            "showlegend": False,
            **trace,
        }

    outline = [
        decoration(
            np.array(grid).reshape(-1, 2), mode="lines", line={"color": "#DDE2E7", "width": 1}
        ),
        decoration(
            np.vstack([corners, corners[:1]]), mode="lines", line={"color": MUTED, "width": 1}
        ),
        decoration(
            1.12 * corners, mode="text", text=labels, textfont={"size": 14}, cliponaxis=False
        ),
    ]
    layout = {"xaxis": axis(visible=False), "yaxis": axis(visible=False, scaleanchor="x")}
    return fractions @ corners, outline, layout
