"""Pictures as 8-bit heatmaps, which travel and draw several times faster than floats."""

import base64
from collections.abc import Sequence

import numpy as np
from plotly.colors import get_colorscale

from ._style import SCALE, Spec

MISSING = "#C9CFD6"


def heatmap(
    levels: np.ndarray,
    x: Sequence[float],
    y: Sequence[float],
    /,
    *,
    title: str,
    ticks: dict[float, float],
    scale: str = SCALE,
    hover: str = "%{x:.5~g}, %{y:.4~g}",
    **bar: object,
) -> Spec:
    """`levels` is rows × columns, 0 where missing, else 1 to 255. `ticks` maps levels to values.

    `x` and `y` are the centres of the first and last columns and rows.
    """
    rows, columns = levels.shape
    colours = [[(1 + 254 * at) / 255, colour] for at, colour in get_colorscale(scale)]
    content = base64.b64encode(levels.astype(np.uint8).tobytes()).decode()
    return {
        "type": "heatmap",
        "z": {"dtype": "u1", "bdata": content, "shape": f"{rows}, {columns}"},
        "x0": float(x[0]),
        "dx": float(x[-1] - x[0]) / (columns - 1) if columns > 1 else 1,
        "y0": float(y[0]),
        "dy": float(y[-1] - y[0]) / (rows - 1) if rows > 1 else 1,
        "zmin": 0,
        "zmax": 255,
        "colorscale": [[0, MISSING], [0.5 / 255, MISSING], *colours],
        "hovertemplate": f"{hover}<extra></extra>",
        "colorbar": {
            "title": {"text": title, "side": "right", "font": {"size": 12}},
            "tickvals": list(ticks),
            "ticktext": [_rounded(value) for value in ticks.values()],
            "thickness": 9,
            "outlinewidth": 0,
            "xpad": 2,
            "ypad": 0,
            **bar,
        },
    }


def _rounded(value: float) -> str:
    value = float(f"{value:.2g}")
    for size, prefix in [(1e6, "M"), (1e3, "k")]:
        if abs(value) >= max(size, 1e4):
            return f"{value / size:g}{prefix}"
    return f"{value:g}"
