"""A run's figure in a notebook."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import xarray as xr

from ..analysis import InputError
from ._panels import KINDS, mostly_unnamed, other_panels, share_panels, usual_panels
from ._series import TITLES, components_of, series_figure, shares_of
from ._timeline import Against, Timeline
from ._waterfall import SIZE

_PER_NAME = ("size", "a", "b", "c", "a_sigma", "b_sigma", "c_sigma")
_PER_FRAME = ("status", "unknown_phase", "unknown_cluster", "unknown_crystal", "unexplained_share")
_PER_CHANGE = ("change_frame", "change_kind", "change_subject", "change_size")


def plot_results(
    results: xr.Dataset,
    against: Against = "auto",
    curve: str | None = None,
    components: bool | None = None,
    panels: Sequence[str] | None = None,
) -> go.Figure:
    """The waterfall of a run, with fractions, cells and changes.

    Parameters
    ----------
    results
        What `read_results` gave, or any selection of it. Frames that were left out are grey.
    against
        "time", "temperature" or "frame". By default the temperature of a ramp, and else time.
    curve
        "intensity" or "g". By default G(r), if clusters or crystals were found in it.
    components
        Whether NMF shares take the place of the fractions. By default they do when no library
        explains the series.
    panels
        What to draw under the shares: "cell", "size", or any variable with one number a frame.
    """
    there = [key for key in TITLES if key in results]
    if not there or curve not in (None, *there):
        raise InputError(
            f"these results hold {' and '.join(there) or 'no curves'}; plot those that do"
        )
    if not results.sizes.get("frame"):
        raise InputError("a waterfall needs a range of frames; select them with a slice")
    curve = curve or there[-1 if {"cluster", "crystal"} & set(results.dims) else 0]
    traces = [key for key in panels or () if key not in ("cell", "size")]
    for key in traces:
        if key not in results or "frame" not in results[key].dims:
            raise InputError(f"these results have no {key} for each frame; choose what they have")
    results = _in_order(_narrowed(results, curve, traces))
    temperature = results["temperature"]
    unit = temperature.attrs.get("units", "")
    timeline = Timeline.of(results["frame"], results["elapsed"], temperature, unit, against)
    curves = results[curve][:: -(-results.sizes["frame"] // (4 * SIZE))]
    factorise = mostly_unnamed(results) if components is None else components
    found = components_of(results, curves) if factorise else None
    others = other_panels(results, traces)
    keys = usual_panels(results, others) if panels is None else panels
    shown = share_panels(results, found and shares_of(found, results, curves))
    shown += [others[key] for key in keys if key in others]
    spec = series_figure(results, curves, timeline, shown)
    return go.Figure(spec).update_layout(height=max(680, 280 + 120 * len(shown)))


def _narrowed(results: xr.Dataset, curve: str, traces: Sequence[str]) -> xr.Dataset:
    """What is drawn, without the dimensions that `where` gives to every variable."""
    dims: dict[str, tuple[str, ...]] = {curve: ("frame", "r" if curve == "g" else "q")}
    dims |= dict.fromkeys([*_PER_FRAME, *traces], ("frame",))
    dims |= dict.fromkeys(_PER_CHANGE, ("change",))
    for kind in KINDS:
        own = [kind.prefix + key for key in _PER_NAME if kind.dim != "cluster"]
        dims |= dict.fromkeys([kind.share, kind.amount, *own], ("frame", kind.dim))
    for dim in {kind.dim for kind in KINDS} & set(results.coords) - set(results.dims):
        formula = f"{dim}_formula"  # One name was selected.
        results = results.expand_dims(dim).assign_coords(
            {formula: (dim, [results[formula].item()])}
        )
    narrowed = {}
    for key in dims.keys() & results.variables.keys():
        variable = results[key].variable.transpose(*dims[key], ...)
        copies = variable.values.reshape(*variable.shape[: len(dims[key])], -1)
        first = pd.notna(copies).argmax(axis=-1)[..., None]
        values = np.take_along_axis(copies, first, axis=-1)[..., 0]
        narrowed[key] = xr.Variable(dims[key], values, variable.attrs)
    coords = {key: value for key, value in results.coords.items() if key not in narrowed}
    return xr.Dataset(narrowed, coords)


def _in_order(results: xr.Dataset) -> xr.Dataset:
    """Ascending and evenly spaced, with blanks for the frames that were left out."""
    results = results.drop_duplicates("frame").sortby([d for d in results.dims if d in ("q", "r")])
    frames = np.sort(results["frame"].values)
    step = int(np.gcd.reduce(np.diff(frames))) or 1
    results = results.reindex(frame=np.arange(frames[0], frames[-1] + 1, step))
    return results.assign(status=results["status"].fillna(""))
