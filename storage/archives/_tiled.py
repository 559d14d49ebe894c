"""A raw run in Tiled, back to its documents.

Tiled's own export needs a server plugin, and names the external files only after all the events.
"""

import heapq
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._archive import Document, Documents
from ._external import asset_documents, file_places, is_remote

Step = tuple[float, list[tuple[str, Document]]]
"""A time, and the documents that belong together at it."""

_BYTES_A_REQUEST = 32_000_000


def tiled_documents(run: Any) -> Documents:
    """Yield (name, document) for a Tiled client of a raw run, in time order over its streams.

    External data is referred to as it first was, if its files are on this machine. If only the
    server can reach them, they are fetched and travel inside their events. An unfinished run
    gives the events that are complete so far, and no stop document.
    """
    from tiled.client.container import Container

    if any(spec.name == "BlueskyRun" and spec.version < "3" for spec in run.specs):
        yield from ((name, dict(doc)) for name, doc in run.documents())  # databroker's own server
        return
    metadata = run.refresh().item["attributes"]["metadata"]
    start = metadata["start"]
    yield "start", start
    streams = dict(Container.items(getattr(run, "base", run)))
    if "streams" in streams and "data_keys" not in streams["streams"].metadata:
        streams = dict(streams["streams"].items())  # the layout before late 2025
    finished = bool(metadata.get("stop"))
    steps = [_steps(name, node, start["uid"], finished) for name, node in streams.items()]
    for _, documents in heapq.merge(*steps, key=lambda step: step[0]):
        yield from documents
    if finished:
        yield "stop", metadata["stop"]


def _steps(stream: str, node: Any, run_uid: str, finished: bool) -> Iterator[Step]:
    from bluesky_tiled_plugins.exporters import build_descriptor_docs

    descriptors = build_descriptor_docs(node.item["attributes"]["metadata"], stream, run_uid)
    keys = descriptors[0]["data_keys"]
    parts = dict(getattr(node, "base", node).items())
    rows = _table_rows([part for name, part in parts.items() if name.startswith("internal")])
    arrays = {key: parts[key] for key in keys if key in parts}
    places = {}
    for key, array in arrays.items():
        if "external" in keys[key] and not is_remote(array):
            places[key] = file_places(array)
        else:
            for descriptor in descriptors:
                descriptor["data_keys"][key].pop("external", None)
    values = {key: _array_rows(array) for key, array in arrays.items() if key not in places}
    sizes = {key: array.shape[0] for key, array in arrays.items()}
    lengths = [sizes.get(key, 0) for key in keys if not rows or key not in rows[0]]
    lengths += [len(rows)] if rows else []
    # The parts of a stream are written one after another, so they differ until the run ends.
    count = (max if finished else min)(lengths, default=0)

    descriptor = descriptors.pop(0)
    yield descriptor["time"], [("descriptor", descriptor)]
    resources: set[str] = set()
    for number in range(count):
        # A fly scan kept no times, so its frames follow whatever else the run holds.
        flown = number >= len(rows)
        row = {"seq_num": number + 1, "time": descriptor["time"]} if flown else rows[number]
        documents = []
        while descriptors and descriptors[0]["time"] <= row["time"]:
            descriptor = descriptors.pop(0)
            documents.append(("descriptor", descriptor))
        data = {key: row[key] for key in keys if key in row}
        data |= {key: next(value) for key, value in values.items() if number < sizes[key]}
        filled = {}
        for key, place in places.items():
            if number >= sizes[key]:
                continue
            documents += asset_documents(next(place), key, descriptor, row["seq_num"], resources)
            if documents[-1][0] == "datum":
                data[key], filled[key] = documents[-1][1]["datum_id"], False
        if data or not flown:
            event = {
                "uid": f"{descriptor['uid']}/{number}",
                "descriptor": descriptor["uid"],
                "seq_num": row["seq_num"],
                "time": row["time"],
                "data": data,
                "timestamps": {key: row.get(f"ts_{key}", row["time"]) for key in data},
                "filled": filled,
            }
            documents.append(("event", event))
        yield math.inf if flown else row["time"], documents


def _table_rows(tables: list[Any]) -> list[Document]:
    """One table's rows, or those of the several that a wide stream is split into."""
    columns = [table.read().to_dict("records") for table in tables]
    return [{k: v for part in row for k, v in part.items()} for row in zip(*columns, strict=False)]


def _array_rows(array: Any) -> Iterator[np.ndarray]:
    if array.structure_family != "array":  # ragged
        yield from map(np.asarray, array.read().tolist())
        return
    row_bytes = max(1, math.prod(array.shape[1:]) * array.dtype.itemsize)
    step = max(1, _BYTES_A_REQUEST // row_bytes)
    for first in range(0, array.shape[0], step):
        yield from array[first : first + step]
