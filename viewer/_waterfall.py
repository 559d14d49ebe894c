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
    /,
    good: np.ndarray | None = None,
    hover: str = "%{x:.5~g}",
    **bar: object,
) -> Spec:
    """Frames × points, at `positions` within `span`. Colour is √intensity, or G(r) if `signed`.

    The frames that are `good` set the scale, if there are any.
    """
    columns = columns_in(span)
    nearest = np.abs(columns[:, None] - positions).argmin(axis=1)
    rows = np.linspace(x[0], x[-1], min(SIZE, len(x)))
    starts = np.minimum(np.searchsorted(x, rows - (rows[1] - rows[0]) / 2), len(x) - 1)
    # The greatest value of each stretch, so that no sharp peak falls between two rows.
    image = curves[:, starts] if signed else np.fmax.reduceat(curves, starts, axis=1)
    trusted = image[good] if good is not None and good.any() else image
    known = trusted[np.isfinite(trusted)]
    low, high = (
        np.percentile(known[:: len(known) // 20_000 + 1], [3, 99.8]) if known.size else (0, 1)
    )
    if signed:
        high = max(abs(low), abs(high))
        low = -high
    power = 1 if signed else 2
    shade = np.clip((image - low) / (high - low or 1), 0, 1) ** (1 / power)
    levels = np.nan_to_num(1.5 + 254 * shade).astype(np.uint8)
    ticks = {1 + 254 * at: float(low + (high - low) * at**power) for at in (0, 0.5, 1)}
    title, scale = ("G (Å⁻²)", "RdBu_r") if signed else ("I (counts)", SCALE)
    return heatmap(
        levels[nearest].T,
        columns[[0, -1]].tolist(),
        rows[[0, -1]].tolist(),
        title=title,
        ticks=ticks,
        scale=scale,
        hover=f"{hover}, %{{y:.4~g}} {'Å' if signed else 'Å⁻¹'}",
        **bar,
    )


def columns_in(span: list[float]) -> np.ndarray:
    """An even grid lets the browser draw one image, where an uneven one is drawn cell by cell."""
    return np.linspace(span[0], span[1], 2 * SIZE + 1)[1::2]


def telling_range(x: np.ndarray, curves: np.ndarray) -> tuple[float, float]:
    """Where the curves have their peaks. A pattern taken for G(r) is mostly a bare tail."""
    known = np.isfinite(curves) & (curves != 0)
    mean = np.where(known, curves, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    peaks = np.diff(np.where(known.any(axis=0), mean, np.nan)) ** 2
    peaks[: len(x) // 50] = 0  # the beamstop's edge
    total = np.nancumsum(peaks)
    end = x[min(np.searchsorted(total, 0.99 * total[-1]), len(x) - 1)] if len(total) else x[-1]
    return x[0], max(x[0] + 1.25 * (end - x[0]), x[len(x) // 5])
