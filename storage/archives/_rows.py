"""A stream's table in Tiled, put back in the order in which its events were taken."""

from typing import Any

from ._archive import Document


def rows_by_take(tables: list[Any]) -> dict[int, Document]:
    """Return each event's row, in order, under the number of its take, counted from 0.

    That is its seq_num less 1, plus the points before it that were taken again after a pause.
    A database keeps no order, and TiledWriter sends a row again when the reply is lost.
    """
    parts = [_distinct(table.read()) for table in tables]
    count = next((len(part) for part in parts if part and "seq_num" in part[0]), 0)
    # A wide stream is split into several tables, of which only one has the seq_num.
    whole = [part for part in parts if len(part) == count]
    rows: dict[int, Document] = {}
    take = -1
    last = 0
    for pieces in zip(*whole, strict=True):
        row = {key: value for piece in pieces for key, value in piece.items()}
        take += max(row["seq_num"] - last, 1)
        last = row["seq_num"]
        rows[take] = row
    return rows


def _distinct(table: Any) -> list[Document]:
    keys = [name for name in ("time", "seq_num") if name in table]
    keys = keys or [name for name in table if name.startswith("ts_")]
    table = table.drop_duplicates(keys)
    if "seq_num" in table and table["seq_num"].is_unique:
        keys = ["seq_num"]  # which holds even if the clock was set back
    return table.sort_values(keys, kind="stable").to_dict("records")
