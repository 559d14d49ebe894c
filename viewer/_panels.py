"""The lines under the waterfall. They are made for a whole run, so no zoom changes a number."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..analysis.changes import SMALL_LEFTOVER
from ._names import short_labels
from ._style import COLOURS, INK, MUTED, Spec, colour, palette, text, unit_symbol, wrapped

_DASHES = {"a": "solid", "b": "dash", "c": "dot"}


class _Kind(NamedTuple):
    """Where the Dataset has the numbers of phases, clusters or crystals."""

    dim: str
    prefix: str
    share: str
    amount: str
    """Stands in where there is no share."""


KINDS = (
    _Kind("phase", "", "weight_fraction", "scale"),
    _Kind("cluster", "", "metal_share", "metal_share"),
    _Kind("crystal", "crystals_", "crystals_metal_share", "crystals_weight_fraction"),
)


@dataclass(frozen=True)
class Panel:
    """Lines on one vertical axis. Their `y` and `customdata` have an entry for every frame."""

    title: str
    lines: list[Spec]
    from_zero: bool = True
    inset: bool = False
    """Whether the title stands inside, since a user's may be longer than the panel is high."""


class _Named(NamedTuple):
    """One phase, cluster or crystal."""

    kind: _Kind
    place: int
    label: str
    colour: str
    amount: np.ndarray

    def values(self, results: xr.Dataset, key: str) -> np.ndarray:
        """A column of its own, except where it is a trace, whose cell and size are mostly noise."""
        if (key := self.kind.prefix + key) not in results:
            return np.full(len(self.amount), np.nan)
        seen = self.amount >= self.amount.max() / 10
        return np.where(seen, results[key].values[:, self.place], np.nan)

    def line(self, y: np.ndarray, hover: str, **options: Any) -> Spec:
        group = f"{self.kind.dim}{self.place}"
        return _line(self.label, y, self.colour, hover, legendgroup=group, **options)


def labels_in(results: xr.Dataset) -> dict[str, str]:
    """What to call each name."""
    dims = [kind.dim for kind in KINDS if kind.dim in results.dims]
    return short_labels(
        pair
        for dim in dims
        for pair in zip(results[dim].values, results[f"{dim}_formula"].values, strict=True)
    )


def mostly_unnamed(results: xr.Dataset) -> bool:
    """Whether the libraries leave most of the good frames without a name."""
    amounts = [results[kind.amount].values for kind in KINDS if kind.amount in results]
    if not amounts:
        return True
    unknown = np.any([results[f"unknown_{kind.dim}"].values == 1 for kind in KINDS], axis=0)
    if "phase" in results.dims:
        share = results["unexplained_share"].values
        small = (share > 0) & (share <= SMALL_LEFTOVER)
        amounts[0] = amounts[0] * ((results["unknown_phase"].values != 1) | small)[:, None]
    named = (np.nan_to_num(np.hstack(amounts)) > 0).any(axis=1)
    return bool(np.mean(unknown & ~named) > 0.5)


def share_panels(results: xr.Dataset, nmf: np.ndarray | None = None) -> list[Panel]:
    """Weights and shares of the metal; or NMF shares, frames × components, in their place."""
    lines: dict[str, list[Spec]] = {}
    if nmf is not None:
        lines["NMF (%)"] = [
            _line(f"NMF {i + 1}", 100 * y, colour(i), "%{y:.1f}%") for i, y in enumerate(nmf.T)
        ]
    for each in _main(results) if nmf is None else ():
        shares = results[each.kind.share].values[:, each.place]
        if np.isfinite(shares).any():
            title = "Weight (%)" if each.kind.dim == "phase" else "Metal (%)"
            lines.setdefault(title, []).append(each.line(100 * shares, "%{y:.1f}%"))
        else:  # A film has no weights.
            lines.setdefault("Amount", []).append(each.line(each.amount, "%{y:.3~g}"))
    leftover = 100 * results["unexplained_share"].values.astype(float)
    if np.nansum(leftover):
        line = _line("unexplained", leftover, MUTED, "%{y:.1f}% of the peaks' area")
        line["line"]["dash"] = "dot"
        lines.setdefault(next(iter(lines), "Peaks (%)"), []).append(line)
    return [Panel(title, own) for title, own in lines.items()]


def other_panels(results: xr.Dataset, traces: Sequence[str] = ()) -> dict[str, Panel]:
    """By key, those of cells, sizes and the named columns that have anything to show."""
    main = [each for each in _main(results) if each.kind.dim != "cluster"]
    sizes = [
        each.line(size, "%{y:.0f} Å", showlegend=False)
        for each in main
        if np.isfinite(size := each.values(results, "size")).any()
    ]
    panels = {
        "cell": Panel("Δ cell (%)", list(_cells(results, main))),
        "size": Panel("Size (Å)", sizes),
    }
    panels |= {name: _trace(results[name]) for name in traces}
    return {key: panel for key, panel in panels.items() if panel.lines}


def usual_panels(
    results: xr.Dataset, panels: Mapping[str, Panel], users: Collection[str] = ()
) -> list[str]:
    """The keys of the two to show unasked, which is all that a laptop has room for.

    The columns of the `users`' steps come first, and then what moves in the sample.
    """
    traces = [key for key in panels if key not in ("cell", "size")]
    own = "size" if "crystal" in results.dims else "cell"
    ranked = dict.fromkeys([*(key for key in traces if key in users), own, *traces])
    return [key for key in ranked if key in panels][:2]


def _main(results: xr.Dataset) -> list[_Named]:
    """Those that matter most, in order: a long run gathers many that were named in passing."""
    labels = labels_in(results)
    colours = palette(labels)
    main = []
    for kind in filter(lambda kind: kind.amount in results, KINDS):
        measure = results[kind.amount]
        if kind.dim == "crystal":  # Its weight is of the crystals alone, however few they are.
            measure = results[kind.share].fillna(measure)
        amounts = np.nan_to_num(measure.values.T.astype(float))
        totals = amounts.sum(axis=1)
        for index in sorted(np.argsort(-totals)[: len(COLOURS)].tolist()):
            name = str(results[kind.dim].values[index])
            if totals[index] > 0:
                main.append(_Named(kind, index, labels[name], colours[name], amounts[index]))
    return main


def _cells(results: xr.Dataset, main: Sequence[_Named]) -> Iterator[Spec]:
    """Each free cell length, as a change from where the phase is first abundant."""
    used = set()
    for each in main:
        first = np.argmax(each.amount >= each.amount.max() / 2)
        a = each.values(results, "a")
        for key, dash in _DASHES.items():
            length = each.values(results, key)
            if key != "a" and np.allclose(length, a, equal_nan=True):
                continue
            sigma = each.values(results, f"{key}_sigma")
            spread = " ± %{customdata[1]:.4f}" if np.isfinite(sigma).any() else ""
            line = each.line(
                100 * (length / length[first] - 1),
                f"{key} = %{{customdata[0]:.4f}}{spread} Å",
                customdata=np.column_stack([length, sigma]),
                showlegend=False,
            )
            line["line"] |= {"dash": dash, "width": 1.5}
            used.add(key)
            yield line
    for key in sorted(used) if len(used) > 1 else ():
        entry = _line(key, np.full(results.sizes["frame"], np.nan), INK, "", marker={"opacity": 0})
        entry["line"] |= {"dash": _DASHES[key], "width": 1.5}
        yield entry


def _trace(column: xr.DataArray) -> Panel:
    unit = unit_symbol(column.attrs.get("units", ""))
    hover = f"%{{y:.5~g}} {text(unit)}"
    line = _line("", column.values.astype(float), INK, hover, showlegend=False)
    line["name"] = text(column.name)
    title = f"{column.name} ({unit})" if unit else str(column.name)
    return Panel(title, [line], from_zero=False, inset=True)


def _line(name: str, y: np.ndarray, color: str, hover: str, **options: Any) -> Spec:
    return {
        "type": "scatter",
        "name": wrapped(name),
        "y": y,
        "line": {"color": color, "width": 2},
        "marker": {"size": 4},
        "hovertemplate": hover,
        **options,
    }
