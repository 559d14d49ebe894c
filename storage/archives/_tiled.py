"""A raw run in Tiled, back to its documents.

Tiled's own export needs a server plugin, and names the external files only after all the events.
"""

import bisect
import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ._archive import Document, Documents
from ._external import EventFiles, asset_documents, files_by_take, is_remote, stack_of
from ._rows import rows_by_take

_Moment = tuple[float, list[tuple[str, Document]]]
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
    attributes = run.refresh().item["attributes"]
    metadata = attributes["metadata"]
    start = dict(metadata["start"])
    if tags := attributes.get("access_tags"):  # TiledWriter took them out of the document
        start["tiled_access_tags"] = list(tags)
    yield "start", start
    nodes = dict(Container.items(getattr(run, "base", run)))
    if "streams" in nodes and "data_keys" not in nodes["streams"].metadata:
        nodes = dict(nodes["streams"].items())  # the layout before late 2025
    finished = bool(metadata.get("stop"))
    streams = [_Stream(name, node, start["uid"]) for name, node in nodes.items()]
    for stream in streams:
        stream.share_files([other for other in streams if other is not stream])
    moments = [stream.moments(finished) for stream in streams]
    for _, documents in heapq.merge(*moments, key=lambda moment: moment[0]):
        yield from documents
    if finished:
        yield "stop", metadata["stop"]


class _Stream:
    """One stream's table, arrays and files, paired by the number of each take."""

    def __init__(self, name: str, node: Any, run_uid: str) -> None:
        from bluesky_tiled_plugins.exporters import build_descriptor_docs

        metadata = node.item["attributes"]["metadata"]
        self._descriptors = build_descriptor_docs(metadata, name, run_uid)
        self._keys = self._descriptors[0]["data_keys"]
        parts = dict(getattr(node, "base", node).items())
        self._rows = rows_by_take([parts[part] for part in parts if part.startswith("internal")])
        self._files: dict[str, dict[int, EventFiles]] = {}
        self._stacks: dict[str, object] = {}
        self._arrays: dict[str, tuple[Any, list[int]]] = {}
        """Each with the takes that its rows are of."""
        for key in self._keys.keys() & parts.keys():
            self._add(key, parts[key])

    def _add(self, key: str, array: Any) -> None:
        takes = list(self._rows)
        if "external" not in self._keys[key]:  # written together with the table's rows
            self._arrays[key] = array, takes[: array.shape[0]]
        elif is_remote(array):
            self._arrays[key] = array, list(range(array.shape[0]))
            for descriptor in self._descriptors:
                descriptor["data_keys"][key].pop("external", None)
        else:
            self._files[key] = files_by_take(array, takes)
            self._stacks[key] = stack_of(array)

    def share_files(self, others: list[_Stream]) -> None:
        """Count in the frames that other streams, such as the darks, put in the same file."""
        for key, stack in self._stacks.items():
            sharing = [other for other in others if stack and stack in other._stacks.values()]
            times = sorted(row["time"] for other in sharing for row in other._rows.values())
            files = self._files[key]
            for take in files.keys() & self._rows.keys() if times else ():
                before = bisect.bisect(times, self._rows[take]["time"])
                files[take] = replace(files[take], index=files[take].index + before)

    def moments(self, finished: bool) -> Iterator[_Moment]:
        descriptor, *later = self._descriptors
        yield descriptor["time"], [("descriptor", descriptor)]
        values = {key: _array_rows(array) for key, (array, _) in self._arrays.items()}
        held = {key: set(takes) for key, (_, takes) in self._arrays.items()}
        last = max(self._rows, default=-1)
        time = descriptor["time"]
        sent: set[str] = set()
        for take in self._takes(finished):
            # A fly scan kept no times, so its frames follow whatever else the run holds.
            row = self._rows.get(take) or {"seq_num": take + 1, "time": time}
            time = row["time"]
            documents = []
            while later and later[0]["time"] <= time:
                descriptor = later.pop(0)
                documents.append(("descriptor", descriptor))
            data = {key: row[key] for key in self._keys if key in row}
            data |= {key: next(values[key]) for key in values if take in held[key]}
            filled = {}
            for key, files in self._files.items():
                if take in files:
                    documents += asset_documents(files[take], key, descriptor, row["seq_num"], sent)
                    if documents[-1][0] == "datum":
                        data[key] = documents[-1][1]["datum_id"]
                        filled[key] = False
            if data or take in self._rows:
                event = {
                    "uid": f"{descriptor['uid']}/{take}",
                    "descriptor": descriptor["uid"],
                    "seq_num": row["seq_num"],
                    "time": time,
                    "data": data,
                    "timestamps": {key: row.get(f"ts_{key}", time) for key in data},
                    "filled": filled,
                }
                documents.append(("event", event))
            yield math.inf if take > last else time, documents

    def _takes(self, finished: bool) -> list[int]:
        """The parts of a stream are written one after another, so they differ until it ends."""
        parts = {key: set(takes) for key, (_, takes) in self._arrays.items()}
        parts |= {key: set(files) for key, files in self._files.items()}
        if finished:
            return sorted(set(self._rows).union(*parts.values()))
        tabled = next(iter(self._rows.values()), {})
        needed = [parts.get(key, set()) for key in self._keys if key not in tabled]
        needed += [set(self._rows)] if self._rows else []
        return sorted(set.intersection(*needed)) if needed else []


def _array_rows(array: Any) -> Iterator[np.ndarray]:
    if array.structure_family != "array":  # ragged
        yield from map(np.asarray, array.read().tolist())
        return
    row_bytes = max(1, math.prod(array.shape[1:]) * array.dtype.itemsize)
    step = max(1, _BYTES_A_REQUEST // row_bytes)
    for first in range(0, array.shape[0], step):
        yield from array[first : first + step]
