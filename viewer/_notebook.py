"""A run's figure in a notebook."""

import plotly.graph_objects as go
import xarray as xr

from ..analysis import InputError
from ._series import TITLES, components_of, series_figure, unexplained
from ._timeline import Against, Timeline
from ._waterfall import SIZE


def plot_results(
    results: xr.Dataset,
    against: Against = "auto",
    curve: str | None = None,
    components: bool | None = None,
) -> go.Figure:
    """The waterfall of what `read_results` gave, with fractions, cells and changes.

    `curve` is "intensity" or "g". With `components`, NMF shares take the place of the fractions,
    as they do by default when no library explains the series.
    """
    there = [key for key in TITLES if key in results]
    if not there or curve not in (None, *there):
        raise InputError(
            f"these results hold {' and '.join(there) or 'no curves'}; plot those that do"
        )
    if not results.sizes.get("frame"):
        raise InputError("a waterfall needs a range of frames; select them with a slice")
    curve = curve or there[-1 if "cluster" in results.dims else 0]
    temperature = results["temperature"]
    unit = temperature.attrs.get("units", "")
    timeline = Timeline.of(results["frame"], results["elapsed"], temperature, unit, against)
    results = results.isel(frame=slice(None, None, -(-results.sizes["frame"] // (4 * SIZE))))
    factorise = unexplained(results) if components is None else components
    found = components_of(results, curve) if factorise else None
    return go.Figure(series_figure(results, timeline, curve, found)).update_layout(height=680)
