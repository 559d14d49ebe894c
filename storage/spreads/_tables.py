"""A spread as two text tables: one of patterns and one of points."""

from pathlib import Path

import numpy as np

from ...analysis import InputError
from ...analysis.regions import Spread
from ..files import Table, read_table
from ._headings import Columns
from ._points import read_point_table


def read_pair(first: Path, second: Path, columns: Columns) -> Spread:
    """Read the two in either order. The axis is the patterns' first row, or their first column."""
    patterns, places = sorted([first, second], key=lambda path: -path.stat().st_size)
    listed, table = read_point_table(places, columns), read_table(patterns)
    points = listed.points
    layouts = [
        block for block in _blocks(table) if len(block) == len(points) + 1 and _is_axis(block[0])
    ]
    if not layouts:
        rows, numbers = table.values.shape
        raise InputError(
            f"{patterns} has {rows} rows of {numbers} numbers, and {places} has "
            f"{len(points)} points; give the axis first, then a pattern for each point"
        )
    if len(layouts) > 1:
        raise InputError(f"{patterns} could be read by rows or by columns; remove its row numbers")
    unit, radiation = table.unit(0), table.radiation()
    return Spread(
        points,
        layouts[0][0],
        layouts[0][1:],
        unit if unit in ("q_A^-1", "q_nm^-1", "2th_deg") else None,
        radiation and radiation.wavelength,
        properties=listed.properties,
    )


def _blocks(table: Table) -> list[np.ndarray]:
    """The ways to see the table as an axis with patterns below it."""
    values = table.values
    blocks = [values, values.T]
    if np.isnan(values[0, 0]):  # an empty corner, beside the points' numbers
        blocks = [values[:, 1:], values[1:].T]
    elif len(table.names) > 8:  # a word in the corner makes the axis a heading
        try:
            axis = [float(name.replace(",", ".")) for name in table.names[1:]]
            blocks.append(np.vstack([axis, values[:, 1:]]))
        except ValueError:
            pass
    return blocks


def _is_axis(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(steps) > 1 and bool((steps >= 0).all() or (steps <= 0).all()) and bool(steps.any())
