"""Rows into Tiled, as a Bluesky run. Writing a row twice leaves it there once."""

import json
import math
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from bluesky_tiled_plugins.utils import truncate_json_overflow
from tiled.structures.array import ArrayStructure, BuiltinDtype
from tiled.structures.core import Spec, StructureFamily
from tiled.structures.data_source import DataSource

from ._schema import Row, data_key, dimensions

_CHUNK_BYTES = 1 << 19


class RunWriter:
    """Writes one results run. After any error make a new one, which asks Tiled what it has."""

    def __init__(self, client: Any, uid: str) -> None:
        self.client, self._uid = client, uid
        self._node = _plain(client.get(uid))
        self._streams: dict[str, _StreamWriter] = {}

    def write(self, rows: Sequence[Row]) -> None:
        streams = defaultdict(list)
        for row in rows:
            streams[row.stream].append(row)
        if (start := streams.pop("start", None)) and self._node is None:
            self._create(start[0].values)
        if self._node is None:
            raise LookupError(f"run {self._uid} has been deleted from Tiled")
        stop = streams.pop("stop", None)
        tags = self._node.metadata["start"]["raw"].get("tiled_access_tags")
        for name in sorted(streams, key=lambda name: name == "primary"):
            if name not in self._streams:
                self._streams[name] = _StreamWriter(self._node, streams[name][0], tags)
            self._streams[name].write(streams[name])
        if stop:
            self._node.update_metadata({"stop": stop[-1].values}, drop_revision=True)

    def _create(self, start: dict[str, Any]) -> None:
        start = json.loads(json.dumps(start, default=_listed), parse_constant=lambda _: None)
        self._node = self.client.create_container(
            self._uid,
            metadata={"start": truncate_json_overflow(start)},
            specs=[Spec("BlueskyRun", version="3.0")],
            # Results are as private as the run that they come from.
            access_tags=start["raw"].get("tiled_access_tags"),
        )
        self._node = _plain(self._node)


class _StreamWriter:
    """A table and arrays of equal length. The table is written last, so its length is the truth."""

    def __init__(self, run: Any, first: Row, tags: list[str] | None) -> None:
        self._tags = tags
        self._node = _plain(run.get(first.stream))
        self._arrays = {} if self._node is None else dict(self._node.items())
        if self._node is None:
            self._node = _plain(
                run.create_container(
                    first.stream,
                    metadata=_descriptor(first.values),
                    specs=[Spec("BlueskyEventStream", version="3.0"), Spec("composite")],
                    access_tags=tags,
                )
            )
        self._table = self._arrays.pop("internal", None)
        if self._table is None:
            scalars = {k: v for k, v in first.values.items() if not isinstance(v, np.ndarray)}
            # Bluesky's reader wants a timestamp beside every value.
            stamps = {f"ts_{k}": 0.0 for k in scalars if k not in ("seq_num", "time")}
            self._table = self._node.create_appendable_table(
                pa.Table.from_pylist([scalars | stamps]).schema, key="internal", access_tags=tags
            )
            self._length = 0
        else:
            self._length = self._settled_length()
        self._schema = self._table.structure().arrow_schema_decoded

    def write(self, rows: Sequence[Row]) -> None:
        values = [row.values for row in rows if row.number >= self._length]
        if not values:
            return
        fresh = {k: v for row in values for k, v in row.items() if isinstance(v, np.ndarray)}
        known = self._node.metadata["data_keys"]
        if unlisted := {k: data_key(k, v) for k, v in fresh.items() if k not in known}:
            self._node.update_metadata({"data_keys": unlisted}, drop_revision=True)
        for key in fresh.keys() - self._arrays.keys():
            self._arrays[key] = self._create_array(key, fresh[key])
        widths = self._widths(values)
        for key, array in self._arrays.items():
            shape = tuple(widths[name] for name in array.dims[1:])
            self._extend(array, shape, [row.get(key) for row in values])
        keys = [("time" if f.name.startswith("ts_") else f.name, f.type) for f in self._schema]
        columns = [[_cast(row.get(key), kind) for row in values] for key, kind in keys]
        self._table.append_partition(0, pa.table(columns, schema=self._schema))
        self._length += len(values)

    def _settled_length(self) -> int:
        # An append that was cut off on our side may still be landing on the server's.
        before, length = -1, len(self._table.read(["seq_num"]))
        while length != before:
            time.sleep(0.3)
            before, length = length, len(self._table.read(["seq_num"]))
        return length

    def _create_array(self, key: str, like: np.ndarray) -> Any:
        # `write_array` would fix the chunks at the size of the first batch, often one row.
        rows = max(1, min(256, _CHUNK_BYTES // max(like.nbytes, 1)))
        structure = ArrayStructure(
            data_type=BuiltinDtype.from_numpy_dtype(like.dtype),
            shape=(0, *like.shape),
            chunks=((rows,), *((size,) for size in like.shape)),
            dims=("time", *dimensions(key, like.ndim)),
        )
        source = DataSource(structure=structure, structure_family=StructureFamily.array)
        return self._node.new(StructureFamily.array, [source], key=key, access_tags=self._tags)

    def _widths(self, values: list[dict[str, Any]]) -> dict[str, int]:
        """The length that each dimension needs, to hold what is stored and these rows."""
        widths: dict[str, int] = defaultdict(int)
        for key, array in self._arrays.items():
            for shape in {array.shape[1:], *(row[key].shape for row in values if key in row)}:
                for name, size in zip(array.dims[1:], shape, strict=True):
                    widths[name] = max(widths[name], size)
        return widths

    def _extend(self, array: Any, shape: tuple[int, ...], values: list[np.ndarray | None]) -> None:
        blank = np.nan if array.dtype.kind == "f" else 0
        if blank and array.shape[0] and shape[-1] > array.shape[-1]:
            # Tiled would pad the earlier rows with 0, which looks like a measurement.
            margin = np.full((*array.shape[:-1], shape[-1] - array.shape[-1]), blank, array.dtype)
            array.patch(margin, (0,) * len(shape) + array.shape[-1:], extend=True)
        for start in range(array.shape[0], self._length, 256):
            rows = min(256, self._length - start)
            array.patch(np.full((rows, *shape), blank, array.dtype), start, extend=True)
        block = np.full((len(values), *shape), blank, array.dtype)
        for row, value in zip(block, values, strict=True):
            if value is not None:
                row[tuple(map(slice, value.shape))] = value
        array.patch(block, self._length, extend=True)


def _plain(node: Any) -> Any:
    """The node as a bare container, without the Bluesky clients' extra requests."""
    return None if node is None else node.base


def _descriptor(values: dict[str, Any]) -> dict[str, Any]:
    keys = {k: data_key(k, v) for k, v in values.items() if k not in ("seq_num", "time")}
    return {
        "uid": str(uuid.uuid4()),
        "time": values["time"],
        "data_keys": keys,
        "configuration": {},
    }


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _cast(value: Any, kind: pa.DataType) -> Any:
    """The first row fixed the column's type; a reading may since have gone missing."""
    if kind == pa.string():
        return "" if value is None else str(value)
    if kind == pa.float64():
        return float(value) if isinstance(value, int | float) else math.nan
    return value
