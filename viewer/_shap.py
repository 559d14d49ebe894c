"""SHAP values of the cluster classifier, as in figures 7 and 8 of Anker et al."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ._style import ALERT, INK, MUTED, Spec, axis, colour, figure, text

if TYPE_CHECKING:
    from ..analysis.clusters import Explanation


def shap_figure(explanation: Explanation, probe: str | None = None) -> Spec:
    """SHAP values over the curve: signed for one prediction, their mean size for several."""
    x, curves, values = explanation.curve(probe)
    saxs, clusters = probe == "saxs", sorted(set(explanation.names))
    subject = text(clusters[0]) if len(clusters) == 1 else f"{len(clusters)} clusters"
    if len(values) == 1:
        bars = [
            (np.maximum(values[0], 0), f"speaks for {subject}", colour(0)),
            (np.minimum(values[0], 0), "speaks against it", ALERT),
        ]
    else:
        bars = [(np.abs(values).mean(axis=0), f"mean |SHAP| of {subject}", colour(0))]
    curve = curves.mean(axis=0)
    name = "mean " * (len(values) > 1) + ("ln I(Q)" if saxs else "G(r)")
    # Both axes are symmetric, so that they share their zero.
    high = 1.1 * max(float(np.abs(heights).max()) for heights, *_ in bars) or 1.0
    tall = 1.1 * float(np.abs(curve).max()) or 1.0
    traces: list[Spec] = [
        {"type": "bar", "x": x, "y": heights, "name": label, "marker": {"color": shade}}
        for heights, label, shade in bars
    ]
    line = {"color": INK, "width": 1.5, "shape": "spline"}
    traces.append({"x": x, "y": curve, "name": name, "mode": "lines", "line": line, "yaxis": "y2"})
    right = {"overlaying": "y", "side": "right", "showgrid": False, "range": [-tall, tall]}
    return figure(
        traces,
        barmode="overlay",
        xaxis=axis("Q (Å⁻¹)" if saxs else "r (Å)"),
        yaxis=axis("SHAP value", range=[-high, high], zeroline=True, zerolinecolor=MUTED),
        yaxis2=axis(f"{name}, normalised", tickmode="auto", **right),
    )


def shap_summary_figure(explanation: Explanation, features: int = 10) -> Spec:
    """The weightiest features, with a dot for each prediction, coloured by the feature's value."""
    order = np.argsort(np.abs(explanation.shap).mean(axis=0))[-features:]
    values = explanation.features[:, order]
    relative = (values - values.min(axis=0)) / (np.ptp(values, axis=0) + 1e-30)
    rows = np.arange(len(order)) + np.random.default_rng(0).uniform(-0.25, 0.25, values.shape)
    bar = {"title": {"text": "value"}, "tickvals": [0, 1], "ticktext": ["low", "high"]}
    dots = {
        "x": explanation.shap[:, order].ravel(),
        "y": rows.ravel(),
        "mode": "markers",
        "hovertext": [text(name) for name in explanation.names for _ in order],
        "hoverinfo": "x+text",
        "marker": {
            "size": 5,
            "color": relative.ravel(),
            "colorscale": [[0, colour(0)], [1, ALERT]],
            "colorbar": {**bar, "thickness": 12},
        },
    }
    labels = [explanation.labels[n] for n in order]
    return figure(
        [dots],
        xaxis=axis("SHAP value", zeroline=True, zerolinecolor=MUTED),
        yaxis=axis(tickvals=list(range(len(order))), ticktext=labels),
    )
