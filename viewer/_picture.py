"""Maps as files to publish.

Plotly makes images only through a browser, so matplotlib draws the page's own specifications.
"""

import html
import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis import InputError
from ..storage.exports import new_file
from ._maps import SYMBOLS, Maps
from ._style import INK, Spec

_IMAGES = (".png", ".svg", ".pdf")
_MARKERS = dict(zip(SYMBOLS, "osD^vph", strict=True)) | {"star": "*", "x-thin": "x"}
_MOST_REASONS = 6
_PANEL = 4.4  # inches
_POINTS_A_PIXEL = 0.6


def check_picture_path(path: Path) -> None:
    """Refuse a kind of file that `save_maps` cannot write."""
    if path.suffix.lower() not in (*_IMAGES, ".html", ".htm"):
        raise InputError(f"{path} is no kind of figure; end its name in .png, .svg, .pdf or .html")


def save_maps(maps: Maps, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write all of a spread's maps as a .png, .svg or .pdf, or as an .html page."""
    check_picture_path(path := Path(path))
    figures = dict(maps.figures().values())
    if path.suffix.lower() not in _IMAGES:
        from ._report import save_figures

        return save_figures(figures, path, maps.sample or "Phase map", overwrite=overwrite)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    keyed = {
        title: spec for title, spec in figures.items() if spec["layout"].get("showlegend", True)
    }
    others = [(title, spec) for title, spec in figures.items() if title not in keyed]
    columns = min(max(len(others), len(keyed) + 1), 4)
    rows = -(-len(others) // columns)
    with rc_context({"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}):
        sheet = Figure(
            figsize=(_PANEL * columns, _PANEL * (1.2 + 0.85 * rows)), layout="constrained"
        )
        sheet.suptitle(maps.sample, fontweight="bold")
        if maps.failures:
            sheet.supxlabel(textwrap.fill(_failures(maps.failures), 55 * columns), fontsize=8)
        top, *below = sheet.subfigures(
            1 + bool(rows), height_ratios=[1.2, 0.85 * rows][: 1 + bool(rows)], squeeze=False
        )[:, 0]
        *panels, key = top.subplots(1, len(keyed) + 1)
        for axes, (title, spec) in zip(panels, keyed.items(), strict=True):
            _draw(axes, title, spec)
        _legend(key, panels[0])
        for index, (title, spec) in enumerate(others, 1):
            _draw(below[0].add_subplot(rows, columns, index), title, spec)
        with new_file(path, overwrite) as draft:
            sheet.savefig(draft, dpi=200)
    return path


def _failures(failures: Mapping[int, str]) -> str:
    """A picture cannot be pointed at, so its foot says why points failed."""
    points: dict[str, list[str]] = {}
    for point, reason in sorted(failures.items()):
        points.setdefault(reason, []).append(str(point))
    notes = [
        f"point {textwrap.shorten(', '.join(listed), 60)}: {reason[:120]}"
        for reason, listed in points.items()
    ]
    more = [f"{len(notes) - _MOST_REASONS} more reasons"] if len(notes) > _MOST_REASONS else []
    return "Failed: " + "; ".join(notes[:_MOST_REASONS] + more)


def _draw(axes: Any, title: str, spec: Spec) -> None:
    layout = spec["layout"]
    for trace in spec["data"]:
        x, y = np.array(trace["x"], float), np.array(trace["y"], float)
        if "lines" in trace["mode"]:
            axes.plot(x, y, color=trace["line"]["color"], linewidth=0.7, zorder=0)
        if "markers" in trace["mode"]:
            _markers(axes, x, y, trace)
        if "text" in trace["mode"]:
            above = "textposition" in trace
            size = 0.75 * trace.get("textfont", {}).get("size", 12)
            for place, label in zip(zip(x, y, strict=True), trace["text"], strict=True):
                style = {"ha": "center", "va": "center", "fontsize": size, "color": INK}
                axes.annotate(
                    _plain(label), place, (0, 6 * above), textcoords="offset points", **style
                )
            axes.update_datalim(np.column_stack([x, y]))
    for name in "xy":
        scale = layout[f"{name}axis"]
        axes.set(**{f"{name}label": textwrap.fill(_plain(scale["title"]["text"]), 60)})
        if "range" in scale:
            axes.set(**{f"{name}lim": scale["range"]})
        if "tickvals" in scale:
            axes.set(**{f"{name}ticks": scale["tickvals"], f"{name}ticklabels": scale["ticktext"]})
    axes.spines[["top", "right"]].set_visible(False)
    if "scaleanchor" in layout["yaxis"]:
        axes.set_aspect("equal")
    if not layout["xaxis"].get("visible", True):
        axes.set_axis_off()
    notes = [_plain(each["text"]).splitlines()[-1] for each in layout["annotations"]]
    lines = [title, *(note for note in notes if note != axes.figure.figure.get_suptitle())]
    axes.set_title("\n".join(textwrap.fill(line, 50) for line in lines), fontsize=10)


def _markers(axes: Any, x: np.ndarray, y: np.ndarray, trace: Spec) -> None:
    from matplotlib.colors import LinearSegmentedColormap, to_rgba_array

    marker = trace["marker"]
    symbol = marker.get("symbol", "circle")
    style = {
        "s": (_POINTS_A_PIXEL * marker["size"]) ** 2,
        "marker": _MARKERS[symbol.removesuffix("-open")],
        "label": _plain(trace["name"]) if "name" in trace else None,
    }
    if scale := marker.get("colorscale"):
        colours = (
            scale.lower()
            if isinstance(scale, str)
            else LinearSegmentedColormap.from_list("", scale)
        )
        ends = {"vmin": marker["cmin"], "vmax": marker["cmax"]}
        dots = axes.scatter(x, y, c=marker["color"], cmap=colours, linewidths=0, **ends, **style)
        label = _plain(marker["colorbar"]["title"]["text"])
        axes.figure.colorbar(dots, ax=axes, label=label, shrink=0.6, aspect=25)
    elif symbol.endswith("-open") and symbol != "x-thin-open":
        axes.scatter(x, y, facecolors="none", edgecolors=marker["color"], **style)
    elif len(x):
        shades = to_rgba_array([marker["color"]] * len(x), marker.get("opacity"))
        axes.scatter(x, y, color=shades, linewidths=1.2 * (symbol == "x-thin-open"), **style)


def _legend(key: Any, panel: Any) -> None:
    key.set_axis_off()
    handles, labels = panel.get_legend_handles_labels()
    labels = [textwrap.fill(label, 85, subsequent_indent="    ") for label in labels]
    size = min(9, 250 / sum(label.count("\n") + 1 for label in labels))
    legend = key.legend(
        handles, labels, loc="center left", frameon=False, fontsize=size, labelspacing=0.3
    )
    legend.set_in_layout(False)
    for handle, label in zip(legend.legend_handles, labels, strict=True):
        handle.set_sizes([30])
        if not label.startswith("confidence"):
            handle.set_alpha(1)


def _plain(text: str) -> str:
    return html.unescape(text.replace("<br>", "\n"))
