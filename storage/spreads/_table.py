"""A map as one CSV, a row a point."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.regions import PhaseMap, Spread
from ..exports import new_file, write_csv

_CELL = ("a", "b", "c", "alpha", "beta", "gamma")


def map_table(spread: Spread, found: PhaseMap) -> pd.DataFrame:
    """Return a row a point. A phase's numbers are in columns named like `fraction[CuO]`.

    Compositions are in at.%, cells in Å and degrees, and `peak_width` in the spread's unit.
    """
    points = spread.points
    columns: dict[str, Any] = {"point": np.arange(len(points))}
    if points.composition is not None:
        percent = 100 * points.composition.T
        columns |= {f"at.% {name}": a for name, a in zip(points.elements, percent, strict=True)}
    if points.xy is not None and points.surveyed:
        columns |= {"x": points.xy[:, 0], "y": points.xy[:, 1]}
    columns["region"], columns["confidence"] = found.regions, found.confidence
    columns["phases"] = [found.names.get(region, "") for region in found.regions.tolist()]
    columns["failure"] = [spread.failures.get(point, "") for point in range(len(points))]
    if found.widths is not None:
        columns["peak_width"] = found.widths
    if amounts := found.amounts:
        columns["unexplained"], columns["imbalance"] = amounts.unexplained, amounts.imbalance
        for k, name in enumerate(amounts.names):
            columns[f"fraction[{name}]"] = amounts.fractions[:, k]
            columns[f"fraction_sigma[{name}]"] = amounts.sigma[:, k]
            columns[f"strain[{name}]"] = amounts.strain[:, k]
            if amounts.formulas[k]:
                cells = amounts.cells[:, k].T
                columns |= {f"{key}[{name}]": a for key, a in zip(_CELL, cells, strict=True)}
    table = pd.DataFrame(columns)
    numbers = table.select_dtypes("floating").columns
    table[numbers] = table[numbers].astype(float).round(6)
    return table.assign(**{f"raw_{name}": values for name, values in spread.properties.items()})


def write_map_table(
    path: str | os.PathLike[str], spread: Spread, found: PhaseMap, *, overwrite: bool = False
) -> None:
    """Write `map_table` as a CSV."""
    with new_file(Path(path), overwrite) as draft:
        write_csv(draft, map_table(spread, found))
