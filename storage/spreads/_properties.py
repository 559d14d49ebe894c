"""A property measured at each point, in a table of its own."""

from dataclasses import replace
from pathlib import Path

from ...analysis import InputError
from ...analysis.regions import Spread
from ..files import read_table


def with_property(spread: Spread, key: str) -> Spread:
    """Add the property that a `key` such as "magnetism.txt:2" stands for, if it names a file.

    After the colon comes a heading, or a column counted from 1. The file has a row a point.
    """
    name, _, column = key.rpartition(":")
    if Path(key).is_file():
        name, column = key, ""
    if key in spread.properties or not name or not Path(name).suffix:
        return spread
    table = read_table(name)
    rows, count = table.values.shape
    if rows != len(spread.points):
        raise InputError(
            f"{name} has {rows} rows and the spread {len(spread.points)} points; give a row a point"
        )
    choices = {str(at + 1): at for at in range(count)} | ({"": 0} if count == 1 else {})
    choices |= {heading: at for at, heading in enumerate(table.names)}
    if column not in choices:
        raise InputError(f"{name} has {count} columns; choose one, as in {name}:{count}")
    return replace(spread, properties={**spread.properties, key: table.values[:, choices[column]]})
