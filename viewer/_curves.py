"""One frame's pattern and G(r), each with its fit and what the fit leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._style import ALERT, INK, MUTED, Spec, axis, colour, figure, text

Q_TITLE, R_TITLE = "Q (Å⁻¹)", "r (Å)"
_COMPACT: Spec = {
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1,
        "yanchor": "bottom",
        "font": {"size": 11},
        "tracegroupgap": 0,
    },
    "margin": {"l": 58, "r": 10, "t": 30, "b": 42},
    "showlegend": True,
}


class PhaseCurve(NamedTuple):
    """A phase, as it is drawn in a pattern."""

    label: str
    colour: str
    cell: Sequence[float]
    hkl: np.ndarray
    curve: np.ndarray | None = None
    """Its own part of the fit."""


def pattern_figure(
    q: np.ndarray,
    intensity: np.ndarray,
    fit: np.ndarray | None = None,
    phases: Sequence[PhaseCurve] = (),
    unexplained: Sequence[float] = (),
    background: np.ndarray | None = None,
) -> Spec:
    """Intensity against Q, with each phase's curve and tick marks, and the unexplained peaks."""
    spec = _fitted(q, intensity, fit, Q_TITLE, "I (counts)", len(phases))
    if background is not None:
        spec["data"].append(_line("background", q, background, MUTED, 1) | {"showlegend": False})
    for row, phase in enumerate(phases):
        group = {"legendgroup": f"phase{row}"}
        if phase.curve is not None:
            # Between its peaks it would only cover the background and the other phases.
            peaks = np.where(phase.curve > 0.01 * np.nanmax(phase.curve), phase.curve, np.nan)
            raised = peaks[: len(q)] + (0 if background is None else background)
            own = _line(f"{text(phase.label)} alone", q, raised, phase.colour)
            spec["data"].append(own | group | {"showlegend": False})
        spec["data"].append(_ticks(phase, q, row) | group)
    if len(unexplained):
        marks = {
            "type": "scatter",
            "name": "unexplained",
            "x": list(unexplained),
            "y": np.interp(unexplained, q, intensity) + 0.04 * np.nanmax(intensity),
            "mode": "markers",
            "marker": {"symbol": "triangle-down", "size": 9, "color": ALERT},
            "hovertemplate": "%{x:.4f} Å⁻¹",
        }
        spec["data"].append(marks)
    return spec


def pdf_figure(r: np.ndarray, g: np.ndarray, fit: np.ndarray | None = None) -> Spec:
    """G(r), with the fit of its clusters and crystals."""
    return _fitted(r, g, fit, R_TITLE, "G (Å⁻²)", 0)


def components_figure(x: np.ndarray, curves: np.ndarray, title: str) -> Spec:
    """The curves that NMF finds in a series, one above the other."""
    offset = 0.6 * float(np.nanmax(curves) - np.nanmin(curves))
    lines = [
        _line(f"NMF {i + 1}", x, curve + i * offset, colour(i)) for i, curve in enumerate(curves)
    ]
    return figure(
        lines,
        xaxis=axis(title),
        yaxis=axis("Signal, offset", showticklabels=False, ticks=""),
        **_COMPACT,
    )


def _fitted(
    x: np.ndarray, y: np.ndarray, fit: np.ndarray | None, x_title: str, y_title: str, rows: int
) -> Spec:
    limits = [float(np.nanmin(x)), float(np.nanmax(x))]
    if fit is None:
        return figure(
            [_line("measured", x, y, INK)],
            xaxis=axis(x_title, range=limits),
            yaxis=axis(y_title),
            margin={"l": 58, "r": 10, "t": 10, "b": 42},
        )
    # Beyond the fitted range there is little to see, and it would squeeze the rest.
    limits[1] = min(limits[1], 1.15 * float(x[np.isfinite(fit)].max()))
    least = 0.03 * float(np.nanmax(np.abs(fit)))  # so that a good fit's residual looks flat
    ticks_end = 0.17 + min(0.035 * rows, 0.25)
    spec = figure(
        [
            _line("measured", x, y, INK, 1.6),
            _line("fit", x, fit, ALERT, 1),
            _line("residual", x, y - fit, MUTED, 1) | {"yaxis": "y2", "showlegend": False},
        ],
        xaxis=axis(x_title, anchor="y2", range=limits),
        yaxis=axis(y_title, domain=[ticks_end + 0.02, 1]),
        yaxis2=axis("Δ", domain=[0, 0.15], nticks=2, autorangeoptions={"include": [-least, least]}),
        **_COMPACT,
    )
    if rows:
        band = {"domain": [0.17, ticks_end], "range": [0.5 - rows, 0.5]}
        spec["layout"]["yaxis3"] = band | {"visible": False, "fixedrange": True}
    return spec


def _ticks(phase: PhaseCurve, q: np.ndarray, row: int) -> Spec:
    at = _reflections(phase.cell, phase.hkl)
    shown = (at >= np.nanmin(q)) & (at <= np.nanmax(q))
    symbol = {"symbol": "line-ns-open", "size": 6, "color": phase.colour, "line": {"width": 1.5}}
    return {
        "type": "scatter",
        "name": text(phase.label),
        "x": at[shown],
        "y": np.full(shown.sum(), -row),
        "yaxis": "y3",
        "mode": "markers",
        "marker": symbol,
        "text": [" ".join(map(str, indices)) for indices in phase.hkl[shown]],
        "hovertemplate": "(%{text}) at %{x:.4f} Å⁻¹",
    }


def _line(name: str, x: np.ndarray, y: np.ndarray, color: str, width: float = 1.2) -> Spec:
    return {
        "type": "scatter",
        "name": name,
        "x": x,
        "y": y,
        "mode": "lines",
        "line": {"color": color, "width": width},
        "hovertemplate": "%{x:.4~g}, %{y:.4~g}",
    }


def _reflections(cell: Sequence[float], hkl: np.ndarray) -> np.ndarray:
    """Q in Å⁻¹."""
    import gemmi

    return 2 * np.pi / gemmi.UnitCell(*cell).calculate_d_array(hkl.astype(np.int32))
