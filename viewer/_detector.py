"""The detector's frame, as it is or caked."""

import json
from functools import lru_cache
from typing import Any

import numpy as np

from ..analysis import InputError
from ._image import heatmap
from ._style import Spec, axis, figure

_CAKE = (180, 256)  # azimuths, values of Q


def frame_figure(
    preview: np.ndarray, low: float, high: float, settings: dict[str, Any], caked: bool = False
) -> Spec:
    """A stored preview, whose levels 1 to 255 run from `low` to `high` counts. Masked is grey."""
    levels = np.linspace(1, 255, 4)
    counts = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), 4))
    ticks = dict(zip(levels.tolist(), counts.tolist(), strict=True))
    step = int(settings.get("preview_step") or 1)
    rows, columns = preview.shape
    layout: Spec = {"margin": {"l": 56, "r": 76, "t": 10, "b": 46}}
    if caked:
        try:
            pixels, q = _cake(json.dumps(settings.get("geometry") or {}), rows, columns, step)
        except InputError:
            note = "Not caked: the calibration is not all in Tiled"
            layout |= {"title": {"text": note, "font": {"size": 12}, "automargin": True}}
        else:
            trace = heatmap(
                np.append(preview, 0)[pixels], q, (-179, 179), title="Counts", ticks=ticks
            )
            return figure(
                [trace], xaxis=axis("Q (Å⁻¹)"), yaxis=axis("Azimuth (°)", dtick=90), **layout
            )
    x, y = ((step / 2, (size - 0.5) * step) for size in (columns, rows))
    return figure(
        [heatmap(preview, x, y, title="Counts", ticks=ticks)],
        xaxis=axis("Column (pixels)", constrain="domain", showgrid=False),
        yaxis=axis("Row (pixels)", constrain="domain", scaleanchor="x", showgrid=False),
        **layout,
    )


def _refuse(name: str) -> str:
    raise InputError(f"a stored run may not make the viewer open {name}")


@lru_cache(4)
def _cake(
    geometry: str, rows: int, columns: int, step: int
) -> tuple[np.ndarray, tuple[float, float]]:
    """The preview's pixel nearest to each azimuth and Q, or one past the last if none is near."""
    from scipy.spatial import KDTree

    from ..analysis.reduction import load_geometry

    ai = load_geometry(json.loads(geometry), locate=_refuse)
    row, column = np.mgrid[:rows, :columns] * float(step) + (step - 1) / 2
    z, y, x = ai.calc_pos_zyx(d1=row, d2=column)
    q = 4 * np.pi * np.sin(np.arctan2(np.hypot(x, y), z) / 2) / (ai.wavelength * 1e10)
    places = q * np.exp(1j * np.arctan2(y, x))
    reach = 0.75 * max(np.abs(np.diff(places, axis=axis)).max() for axis in (0, 1))
    azimuths = np.radians(np.linspace(-179, 179, _CAKE[0]))
    wanted = np.linspace(q.min(), q.max(), _CAKE[1]) * np.exp(1j * azimuths[:, None])
    tree = KDTree(np.column_stack([places.real.ravel(), places.imag.ravel()]))
    _, pixels = tree.query(np.dstack([wanted.real, wanted.imag]), distance_upper_bound=reach)
    return np.asarray(pixels), (float(q.min()), float(q.max()))
