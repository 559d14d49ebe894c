"""The look that every figure shares.

Figures are plain plotly specifications, `{"data": [...], "layout": {...}}`, that may hold numpy
arrays. They cost microseconds to build, where validated `Figure` objects cost tens of milliseconds.
"""

import html
import textwrap
from collections.abc import Iterable
from typing import Any

Spec = dict[str, Any]

# Okabe and Ito's colours, and Paul Tol's muted ones: both sets are safe for colour-blind readers.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#882255"),
    *("#332288", "#999933", "#D55E00", "#44AA99", "#DDCC77", "#AA4499"),
)
INK = "#1F2933"
MUTED = "#7B8794"
GRID = "#E9EDF1"
ALERT = "#D55E00"
SCALE = "Viridis"


def colour(index: int) -> str:
    """The colour of the index-th phase, cluster, component or region."""
    return COLOURS[index % len(COLOURS)]


def palette(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name, in order of first appearance, so that none changes as a run grows."""
    return {name: colour(index) for index, name in enumerate(dict.fromkeys(names))}


def unit_symbol(unit: str) -> str:
    """A column's unit, which is spelt as in pint, as a scientist writes it."""
    return "" if unit == "1" else unit.replace("1/angstrom", "Å⁻¹").replace("angstrom", "Å")


def text(value: object) -> str:
    """A user's text, safe from plotly's HTML tags and `%{...}` templates."""
    return html.escape(str(value), quote=False).replace("%{", "&#37;{")


def wrapped(label: str, width: int = 13) -> str:
    """A user's text in short lines, for a legend that would otherwise crowd out its plot."""
    lines = textwrap.wrap(label, width, drop_whitespace=False, break_on_hyphens=False)
    return "<br>".join(map(text, lines))


def axis(title: str = "", **options: Any) -> Spec:
    """A labelled Cartesian axis."""
    return {
        "title": {"text": title, "standoff": 6, "font": {"size": 12}},
        "gridcolor": GRID,
        "linecolor": MUTED,
        "showline": True,
        "ticks": "outside",
        "ticklen": 3,
        "zeroline": False,
        "automargin": True,
        "exponentformat": "SI",
        **options,
    }


def figure(data: list[Spec], **layout: Any) -> Spec:
    """Traces with the shared layout; `plotly.graph_objects.Figure(spec)` makes it an object."""
    return {
        "data": data,
        "layout": {
            "template": {},
            "font": {
                "family": "Segoe UI, Roboto, Helvetica, Arial, sans-serif",
                "size": 12,
                "color": INK,
            },
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "colorway": list(COLOURS),
            # Each margin that plotly has to widen costs a second drawing of the whole figure.
            "margin": {"l": 56, "r": 14, "t": 28, "b": 40},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
            **layout,
        },
    }
