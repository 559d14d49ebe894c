"""How an agent's map improved."""

from collections.abc import Mapping, Sequence

import numpy as np

from ._style import INK, MUTED, Spec, axis, figure, text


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
