"""Where a spread's points lie in a figure: on the wafer, or by composition."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ._style import GRID, MUTED, Spec, axis, text

_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])


@dataclass(frozen=True, eq=False)
class Plane:
    """The points' places, and the scales that go with them."""

    places: np.ndarray
    """Points × 2; or × 1 for two elements, where the height is what is shown."""
    layout: Spec
    scales: list[Spec] = field(default_factory=list)
    note: str = ""
    size: float | None = None

    @cached_property
    def marker_size(self) -> float:
        """In pixels, about the distance between neighbours."""
        if self.size or len(self.places) < 3:
            return self.size or 8.0
        gaps = np.asarray(KDTree(self.places).query(self.places, 2)[0])[:, 1]
        across = 1.0 if "range" in self.layout["xaxis"] else np.ptp(self.places, axis=0).max()
        return float(np.clip(330 * np.median(gaps) / (across or 1), 3 + 3 * (len(gaps) < 999), 14))


def wafer_plane(xy: np.ndarray, unit: str = "mm") -> Plane:
    """The points as they lie."""
    layout = {
        "xaxis": axis(f"x ({text(unit)})", constrain="domain"),
        "yaxis": axis(f"y ({text(unit)})", scaleanchor="x", constrain="domain"),
    }
    return Plane(np.asarray(xy, float), layout)


def composition_plane(
    composition: np.ndarray, elements: Sequence[str], side: bool = False
) -> Plane:
    """A line, a triangle, or for more elements a projection, which may be seen from the `side`."""
    percent = 100 * np.asarray(composition, float)
    names = [text(name) for name in elements] or [f"#{i + 1}" for i in range(percent.shape[1])]
    if len(names) == 3:
        return _triangle(percent, names)
    if len(names) > 3:
        return _projection(percent, names, [0, 2] if side else [0, 1])
    rest = f", the rest {names[0]}" if len(names) == 2 else ""
    return Plane(percent[:, -1:], {"xaxis": axis(f"{names[-1]} (at.%){rest}")})


def has_depth(composition: np.ndarray) -> bool:
    """Whether the compositions fill more than the sheet that one wafer makes."""
    if composition.shape[1] < 4 or len(composition) < 4:
        return False
    extents = np.linalg.svd(composition - composition.mean(axis=0), compute_uv=False)
    return bool(extents[2] > 0.25 * extents[0])


def _triangle(percent: np.ndarray, names: list[str]) -> Plane:
    """The smallest triangle with round scales that holds the points."""
    least = percent.min(axis=0) + 1e-6
    for step in (1, 2, 5, 10, 20):
        low = step * np.floor(least / step)
        size = max(100 - low.sum(), step)
        if size <= (10 if step == 10 and size < 100 else 6) * step:
            break
    grid, ticks, places, labels = [], [], [], []
    gap = np.full(2, np.nan)
    for a in range(3):
        # Element b grows along the edge from corner a, and its lines run parallel to its base.
        b, c = (a + 1) % 3, (a + 2) % 3
        start, end, apex = _CORNERS[[a, b, c]]
        outward = (start - apex) / np.linalg.norm(start - apex)  # pyright: ignore
        for share in np.arange(0, size + 1, step) / size:  # pyright: ignore
            on_edge = start + share * (end - start)
            grid += [on_edge, apex + share * (end - apex), gap]
            ticks += [on_edge, on_edge + 0.02 * outward, gap]
            places.append(on_edge + 0.055 * outward)
            labels.append(f"{low[b] + share * size:.0f}")  # pyright: ignore
    middles = (_CORNERS + np.roll(_CORNERS, -1, axis=0)) / 2
    titles = middles + np.array([[0, -0.125], [0.2, 0.075], [-0.22, 0.075]])
    scales = [
        _decoration(np.array(grid), mode="lines", line={"color": GRID, "width": 1}),
        _decoration(
            np.vstack([ticks, _CORNERS[[0, 1, 2, 0]]]),
            mode="lines",
            line={"color": MUTED, "width": 1},
        ),
        _decoration(np.array(places), mode="text", text=labels, textfont={"size": 10}),
        _decoration(titles, mode="text", text=[f"{name} (at.%)" for name in names[1:] + names[:1]]),
    ]
    layout = {
        "xaxis": axis(visible=False, range=[-0.14, 1.14], constrain="domain"),
        "yaxis": axis(visible=False, range=[-0.17, 0.95], scaleanchor="x", constrain="domain"),
    }
    return Plane((percent - low) / size @ _CORNERS, layout, scales)  # pyright: ignore


def _projection(percent: np.ndarray, names: list[str], axes: list[int]) -> Plane:
    """Onto two of the directions in which the compositions vary most."""
    centred = percent - percent.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    variances, directions = variances[::-1], directions.T[::-1][axes]
    directions *= np.sign(directions[[0, 1], np.abs(directions).argmax(axis=1)])[:, None]
    places = centred @ directions.T
    reach = 1.12 * (np.linalg.norm(places, axis=1).max() or 1)
    tips = reach * directions.T / (np.linalg.norm(directions, axis=0)[:, None] + 1e-9)
    rays = np.stack([0 * tips, 0.94 * tips, np.nan * tips], axis=1).reshape(-1, 2)
    scales = [
        _decoration(rays, mode="lines", line={"color": MUTED, "width": 1}),
        _decoration(tips, mode="text", text=[f"more {name}" for name in names]),
    ]
    close = KDTree(places).query_pairs(reach / 80, output_type="ndarray")
    hidden = len(np.unique(close[:, 0]))
    shown = variances[axes].sum() / (variances.sum() or 1)
    note = f"This projection shows {shown:.0%} of the variance"
    note += f"; {hidden} points lie under others" if hidden else ""
    titles = [
        " ".join(f"{weight:+.2f} {name}" for weight, name in zip(row, names, strict=True))
        for row in directions
    ]
    layout = {
        "xaxis": axis(f"{titles[0]} (at.% from the mean)", constrain="domain"),
        "yaxis": axis(f"{titles[1]} (at.%)", scaleanchor="x", constrain="domain"),
    }
    return Plane(places, layout, scales, note)


def _decoration(xy: np.ndarray, **trace: object) -> Spec:
    where = {"type": "scatter", "x": xy[:, 0], "y": xy[:, 1]}
    return where | {"hoverinfo": "skip", "showlegend": False, "cliponaxis": False, **trace}
