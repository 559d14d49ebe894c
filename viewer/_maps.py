"""A spread's maps: its regions, each phase's amount and cell, peak widths and a property."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from ._planes import Plane, composition_plane, has_depth, wafer_plane
from ._style import ALERT, GRID, INK, MUTED, SCALE, Spec, axis, colour, figure, palette, text

if TYPE_CHECKING:
    from ..analysis.regions import PhaseMap, Spread

SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "hexagram")
_MOST_NUMBERED = 80
_UNITS = {"q_A^-1": "Å⁻¹", "q_nm^-1": "nm⁻¹", "2th_deg": "° 2θ"}


@dataclass(frozen=True, eq=False)
class Maps:
    """All that is drawn of a spread. Arrays have a row a point, and are NaN where unmeasured."""

    regions: np.ndarray
    """Negative where not mapped."""
    confidence: np.ndarray | None = None
    composition: np.ndarray | None = None
    elements: Sequence[str] = ()
    xy: np.ndarray | None = None
    """Only positions that are real."""
    xy_unit: str = "mm"
    sample: str = ""
    names: Mapping[int, str] = field(default_factory=dict)
    """Each region's phases, joined by " + " with the most abundant first."""
    order: Sequence[int] = ()
    """The points that an agent has measured."""
    next_point: int | None = None
    chosen: int | None = None
    best: int | None = None
    failures: Mapping[int, str] = field(default_factory=dict)
    fractions: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By phase."""
    strains: Mapping[str, np.ndarray] = field(default_factory=dict)
    values: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Any other numbers, by a title with their unit."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """By phase."""

    @classmethod
    def of(cls, spread: Spread, found: PhaseMap) -> Maps:
        """Gather what `map_spread` or an agent found."""
        points, amounts = spread.points, found.amounts
        phases = amounts.names if amounts else ()
        unit = _UNITS.get(spread.unit or "", "the axis's unit")
        return cls(
            found.regions,
            found.confidence,
            composition=points.composition,
            elements=points.elements,
            xy=points.xy if points.surveyed else None,
            sample=spread.name,
            names=found.names,
            failures=spread.failures,
            fractions=dict(zip(phases, amounts.fractions.T, strict=True)) if amounts else {},
            strains=dict(zip(phases, amounts.strain.T, strict=True)) if amounts else {},
            values={} if found.widths is None else {f"Peak width ({unit})": found.widths},
            colours=palette(phases),
        )

    def figures(self) -> dict[str, tuple[str, Spec]]:
        """Return each map's title and figure, by a plain word."""
        planes = {}
        if self.composition is not None:
            planes["composition"] = composition_plane(self.composition, self.elements)
        if self.xy is not None:
            planes["wafer"] = wafer_plane(self.xy, self.xy_unit)
        if self.composition is not None and has_depth(self.composition):
            planes["side"] = composition_plane(self.composition, self.elements, side=True)
        titles = {"composition": "by composition", "wafer": "on the wafer", "side": "from the side"}
        found = {key: (f"Regions {titles[key]}", self.regions_on(a)) for key, a in planes.items()}
        plane = self.plane("auto")
        for i, (title, values) in enumerate(self.values.items()):
            if np.isfinite(values).any():
                found[f"value{i}"] = title, self.values_on(plane, values, title)
        for i, (name, fractions) in enumerate(self.fractions.items()):
            # Regions that are not named by these have the same colours with another meaning.
            scale = [[0, GRID], [1, self.colours[name] if self.names else INK]]
            shown = self.values_on(plane, 100 * fractions, "fraction (%)", scale, (0, 100))
            found[f"phase{i}"] = f"Fraction of {name}", shown
        for i, (name, strain) in enumerate(self.strains.items()):
            if np.isfinite(strain).any():
                shown = self.values_on(plane, 100 * strain, "expansion (%)")
                found[f"cell{i}"] = f"Cell of {name}", shown
        return found

    def plane(self, kind: str) -> Plane:
        """By "composition", on the "wafer", or by whichever hides no points: "auto"."""
        if self.composition is not None and (
            kind == "composition"
            or (kind == "auto" and (self.xy is None or len(self.elements) < 4))
        ):
            return composition_plane(self.composition, self.elements)
        return wafer_plane(np.asarray(self.xy), self.xy_unit)

    def regions_on(self, plane: Plane) -> Spec:
        """Colour each point by its region, paler with less confidence."""
        listed, rows = np.unique(self.regions, return_inverse=True)
        ticks = {"tickvals": list(range(len(listed))), "ticktext": listed.astype(str).tolist()}
        plane = _raised(plane, rows, axis("region", **ticks))
        size, traces, taken = plane.marker_size, [], []
        for region in listed.tolist():
            members = np.flatnonzero(self.regions == region)
            # A field has its main phase's colour, and a symbol that tells it from the others.
            main = self.names.get(region, "").split(" + ")[0]
            own = INK if self.colours and self.names else colour(region)
            taken.append(MUTED if region < 0 else self.colours.get(main, own))
            marker = {
                "color": taken[-1],
                "symbol": SYMBOLS[(taken.count(taken[-1]) - 1) % len(SYMBOLS)],
                "size": size,
                "opacity": _opacity(self._confidence[members]),
                "line": {"width": 0},
            }
            traces.append(self._points(plane, members, name=self._label(region), marker=marker))
        for sure in () if self.confidence is None else (0.9, 0.7, 0.4):
            marker = {"color": MUTED, "size": 9, "opacity": float(_opacity(np.array(sure)))}
            nowhere = {"type": "scatter", "mode": "markers", "x": [None], "y": [None]}
            traces.append(nowhere | {"name": f"confidence {sure}", "marker": marker})
        if len(self.order):
            numbered = len(self.order) <= _MOST_NUMBERED
            traces.append(
                self._points(
                    plane,
                    np.asarray(self.order),
                    name="measured, in order" if numbered else "measured",
                    mode="markers+text" if numbered else "markers",
                    text=[str(step) for step in range(1, len(self.order) + 1)],
                    textposition="top center",
                    textfont={"size": 9},
                    marker={"color": INK, "size": min(4, size / 2)},
                )
            )
        return self._figure(plane, traces)

    def values_on(
        self,
        plane: Plane,
        values: np.ndarray,
        title: str,
        scale: object = SCALE,
        ends: tuple[float, float] | None = None,
    ) -> Spec:
        """Colour each point by a number. Those without one are small dots."""
        known = np.isfinite(values)
        low, high = ends or np.quantile(
            values[known], [0, 1] if known.sum() < 100 else [0.01, 0.99]
        )
        plane = _raised(plane, values, axis(text(title)))
        marker = {
            "color": values[known],
            "colorscale": scale,
            "cmin": float(low),
            "cmax": float(high),
            "colorbar": {
                "title": {"text": text(title), "side": "right"},
                "thickness": 10,
                "len": 0.7,
            },
            "size": plane.marker_size,
        }
        shown = self._points(plane, np.flatnonzero(known), marker=marker, showlegend=False)
        shown["hovertemplate"] = f"{text(title)} %{{marker.color:.4g}}<br>{shown['hovertemplate']}"
        dots = {"color": MUTED, "size": 2}
        blank = self._points(plane, np.flatnonzero(~known), marker=dots, showlegend=False)
        spec = self._figure(plane, [blank, shown])
        spec["layout"]["showlegend"] = False
        return spec

    @cached_property
    def _confidence(self) -> np.ndarray:
        return np.ones(len(self.regions)) if self.confidence is None else self.confidence

    def _label(self, region: int) -> str:
        if region < 0:
            return "not mapped"
        return (
            f"{region}: {text(self.names[region])}" if region in self.names else f"region {region}"
        )

    @cached_property
    def _descriptions(self) -> np.ndarray:
        """What each point says of itself."""
        steps = {point: step for step, point in enumerate(self.order, 1)}
        found = []
        for point, region in enumerate(self.regions.tolist()):
            lines = [f"point {point}" + (f", measurement {steps[point]}" if point in steps else "")]
            if self.composition is not None:
                pairs = zip(self.elements, 100 * self.composition[point], strict=False)
                lines.append(" ".join(f"{text(name)} {a:.1f}" for name, a in pairs) + " at.%")
            if self.xy is not None:
                lines.append("x {:g}, y {:g} {}".format(*self.xy[point], text(self.xy_unit)))
            lines.append(f"{self._label(region)}, confidence {self._confidence[point]:.2f}")
            lines += [
                f"{text(n)} {a[point]:.0%}" for n, a in self.fractions.items() if a[point] > 0
            ]
            lines += [text(self.failures[point][:120])] if point in self.failures else []
            found.append("<br>".join(lines))
        return np.array(found, object)

    def _points(self, plane: Plane, rows: np.ndarray, **trace: object) -> Spec:
        return {
            "type": "scatter",
            "mode": "markers",
            "x": plane.places[rows, 0],
            "y": plane.places[rows, 1],
            "customdata": rows[:, None].tolist(),
            "hovertext": self._descriptions[rows].tolist(),
            "hovertemplate": "%{hovertext}<extra></extra>",
            **trace,
        }

    def _figure(self, plane: Plane, traces: list[Spec]) -> Spec:
        size = plane.marker_size
        marks = {
            "failed": (list(self.failures), "x-thin-open", ALERT, size),
            "next": ([self.next_point], "star-open", INK, size + 9),
            "best": ([self.best], "diamond-open", ALERT, size + 9),
            "chosen": ([self.chosen], "circle-open", INK, size + 9),
        }
        for name, (rows, symbol, shade, across) in marks.items():
            if rows and rows[0] is not None:
                marker = {"symbol": symbol, "color": shade, "size": across, "line": {"width": 2}}
                traces.append(self._points(plane, np.array(rows), name=name, marker=marker))
        caption = {
            "text": "<br>".join(filter(None, [text(self.sample), plane.note])),
            **{"xref": "paper", "yref": "paper", "x": 0, "y": 1},
            **{"xanchor": "left", "yanchor": "bottom", "align": "left", "showarrow": False},
            "font": {"size": 11, "color": MUTED},
        }
        # Long names would leave no room for the map beside them.
        long = max(map(len, self.names.values()), default=0) > 25
        below = {"orientation": "h", "y": -0.18, "yanchor": "top"}
        return figure(
            [*plane.scales, *traces],
            annotations=[caption] if caption["text"] else [],
            legend=(below if long else {"y": 0.5})
            | {"font": {"size": 10}, "itemsizing": "constant"},
            margin={"l": 8, "r": 8, "t": 36 if plane.note else 20, "b": 8},
            **plane.layout,
        )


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
    maps = Maps(
        regions,
        confidence,
        composition,
        elements,
        xy,
        names=names or {},
        order=order,
        next_point=next_point,
    )
    return maps.regions_on(maps.plane(kind))


def _opacity(confidence: np.ndarray) -> np.ndarray:
    return np.clip(1.5 * confidence.astype(float) - 0.4, 0.2, 1).round(2)


def _raised(plane: Plane, heights: np.ndarray, upright: Spec) -> Plane:
    """Two elements need only one axis, so the other shows what is mapped."""
    if plane.places.shape[1] == 2:
        return plane
    places = np.column_stack([plane.places, heights])
    return replace(plane, places=places, layout=plane.layout | {"yaxis": upright}, size=8.0)
