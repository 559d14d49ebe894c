"""Rows as a table that each of Tiled's databases takes, and gives back in order."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from tiled.structures.core import StructureFamily
from tiled.structures.data_source import DataSource
from tiled.structures.table import TableStructure

from .._codec import plain_text
from .._schema import Row

_SYSTEM_COLUMNS = ("xmin", "xmax", "cmin", "cmax", "ctid", "tableoid", "rowid")
_ROW_BYTES = 7800  # PostgreSQL's page, less the headers
_TEXT_BYTES = 27  # PostgreSQL moves a longer text out of the row
_TEXT = pa.string()
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def column_name(key: str) -> str:
    """The key, unless PostgreSQL or SQLite has a column of that name in every table."""
    return f"raw_{key}" if key.lower() in _SYSTEM_COLUMNS else key


def table_schema(first: Row) -> pa.Schema:
    """The columns that a stream's first row gives it."""
    fields = [
        (column_name(key), _TYPES.get(type(_scalar(value)), _TEXT))
        for key, value in first.data.items()
        if not isinstance(value, np.ndarray) and np.size(value)
    ]
    # Bluesky's reader wants a timestamp beside every value.
    stamps = [(f"ts_{name}", pa.float64()) for name, _ in fields]
    return pa.schema([("seq_num", pa.int64()), ("time", pa.float64()), *fields, *stamps])


def table_source(schema: pa.Schema) -> DataSource:
    """An appendable table. PostgreSQL returns rows in no set order unless it is told one."""
    return DataSource(
        structure=TableStructure.from_schema(schema),
        structure_family=StructureFamily.table,
        mimetype="application/x-tiled-sql-table",
        parameters={"order_by_args": [{"column": "seq_num", "direction": "asc"}]},
    )


def as_table(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    """The rows' scalars. What would not fit in a row, timestamps first, is left null."""
    keys = {column_name(key): key for row in (rows[0], rows[-1]) for key in row.values}
    times = pa.array([float(row.values["time"]) for row in rows])
    columns = []
    room = _ROW_BYTES
    for field in schema:
        if field.name.startswith("ts_"):
            values: Any = times
        else:
            key = keys.get(field.name) or str(field.name)
            values = [_cast(row.values.get(key), field.type) for row in rows]
        room -= _width(values, field.type)
        columns.append(values if room >= 0 else pa.nulls(len(rows), field.type))
    return pa.table(columns, schema=schema)


def _width(values: Any, kind: pa.DataType) -> int:
    """The most bytes that a column takes in a row, with the padding after it."""
    if kind != _TEXT:
        return 8
    longest = min(max(len(text.encode()) for text in values) + 1, _TEXT_BYTES)
    return 8 * math.ceil(longest / 8)


def _scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _cast(value: Any, kind: pa.DataType) -> Any:
    """The first row fixed the column's type; a later value may be missing, or of another."""
    value = _scalar(value)
    if kind == _TEXT:
        return "" if value is None else plain_text(value)
    number = value if isinstance(value, int | float) else math.nan
    if kind == _TYPES[float]:
        return float(number)
    if not (abs(number) < 2**63 and number == int(number)):
        return None
    return bool(number) if kind == _TYPES[bool] else int(number)
