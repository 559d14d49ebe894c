"""A series of curves as one picture."""

import numpy as np

from ._image import heatmap
from ._style import SCALE, Spec

SIZE = 500
"""The most rows and columns."""


def waterfall(
    x: np.ndarray,
    curves: np.ndarray,
    positions: np.ndarray,
    span: list[float],
    signed: bool,
    **bar: object,
) -> Spec:
    """Frames × points, at `positions` within `span`. Colour is √intensity, or G(r) if `signed`."""
    # An even grid lets the browser draw one image, where an uneven one is drawn cell by cell.
    columns = np.linspace(span[0], span[1], 2 * SIZE + 1)[1::2]
    nearest = np.abs(columns[:, None] - positions).argmin(axis=1)
    rows = np.linspace(x[0], x[-1], min(SIZE, len(x)))
    starts = np.minimum(np.searchsorted(x, rows - (rows[1] - rows[0]) / 2), len(x) - 1)
    # The greatest value of each stretch, so that no sharp peak falls between two rows.
    image = curves[:, starts] if signed else np.fmax.reduceat(curves, starts, axis=1)
    known = image[np.isfinite(image)]
    low, high = (
        np.percentile(known[:: len(known) // 20_000 + 1], [1, 99.8]) if known.size else (0, 1)
    )
    if signed:
        high = max(abs(low), abs(high))
        low = -high
    power = 1 if signed else 2
    shade = np.clip((image - low) / (high - low or 1), 0, 1) ** (1 / power)
    levels = np.nan_to_num(1.5 + 254 * shade).astype(np.uint8)
    ticks = {1 + 254 * at: float(low + (high - low) * at**power) for at in (0, 0.5, 1)}
    title, scale = ("G (Å⁻²)", "RdBu_r") if signed else ("Intensity (counts)", SCALE)
    return heatmap(
        levels[nearest].T,
        columns[[0, -1]].tolist(),
        rows[[0, -1]].tolist(),
        title=title,
        ticks=ticks,
        scale=scale,
        **bar,
    )
