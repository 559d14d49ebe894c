"""One stream in Tiled: a table, and arrays whose row n belongs to the table's seq_num n + 1.

Tiled cannot extend them in one step, and Bluesky's client refuses a stream whose parts differ in
length. Tiled's plain composite client does not, so long as the arrays name no dimensions. Clients
go by the first spec that they know, so that one comes first until the run stops.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from tiled.structures.array import ArrayStructure, BuiltinDtype
from tiled.structures.core import StructureFamily
from tiled.structures.data_source import DataSource
from tiled.structures.table import TableStructure

from .._codec import plain
from .._schema import Row, data_keys
from ._node import Node
from ._tables import as_table, column_name, table_schema, table_source

_CHUNK_BYTES = 1 << 19
_FINISHED = [{"name": "BlueskyEventStream", "version": "3.0"}, {"name": "composite"}]
_GROWING = _FINISHED[::-1]


class _Array(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]


class StreamWriter:
    """The table is written last, so its length is the truth.

    Parameters
    ----------
    stored
        The stream's attributes, if Tiled has it already.
    """

    def __init__(
        self,
        run: Node,
        name: str,
        *,
        stored: dict[str, Any] | None,
        access_tags: list[str] | None,
        run_stopped: bool,
    ) -> None:
        self._run = run
        self._name = name
        self._node = run / name
        self._access_tags = access_tags
        self._finished = run_stopped
        self._exists = stored is not None
        self._growing = bool(stored and stored["specs"][0]["name"] == "composite")
        self._data_keys: dict[str, Any] = stored["metadata"]["data_keys"] if stored else {}
        self._arrays: dict[str, _Array] = {}
        self._schema: Any = None
        self._length = 0

    def write(self, rows: Sequence[Row]) -> None:
        if self._exists and self._schema is None:
            self._look()
        new = {row.number: row for row in rows if row.number >= self._length}
        if not new:
            return
        first = new[min(new)]
        # A damaged journal can leave a gap, which must not shift the rows after it.
        rows = [new.get(n) or _lost(first, n) for n in range(self._length, max(new) + 1)]
        holders = {k: row for row in rows for k, v in row.values.items() if _is_array(v)}
        self._describe(first, holders)
        if self._schema is None:
            schema = table_schema(first)
            self._node.create("internal", source=table_source(schema), **self._private)
            self._schema = schema
        for key in sorted(holders.keys() - self._arrays.keys()):
            self._create_array(key, holders[key].values[key])
        for key, shape in self._row_shapes(rows).items():
            self._extend(key, shape, [row.values.get(key) for row in rows])
        (self._node / "internal").append(as_table(rows, self._schema))
        self._length += len(rows)

    def finish(self) -> None:
        self._finished = True
        if self._growing:
            self._node.update({}, _FINISHED)
            self._growing = False

    @property
    def _private(self) -> dict[str, Any]:
        return {"access_tags": self._access_tags}

    def _look(self) -> None:
        for key, part in self._node.search({}).items():
            if key == "internal":
                self._schema = TableStructure.from_json(part["structure"]).arrow_schema_decoded
                self._length = self._settled_length()
                continue
            structure = ArrayStructure.from_json(part["structure"])
            self._arrays[key] = _Array(structure.data_type.to_numpy_dtype(), structure.shape)
            if structure.dims:
                self._data_keys.setdefault(key, {})["dims"] = structure.dims[1:]

    def _settled_length(self) -> int:
        # An append that was cut off on our side may still be landing on the server's.
        before = None
        while True:
            numbers = (self._node / "internal").table(["seq_num"])["seq_num"].to_numpy()
            length = int(numbers.max(initial=0))
            if length == before:
                return length
            before = length
            time.sleep(0.3)

    def _describe(self, first: Row, holders: dict[str, Row]) -> None:
        """Make the stream, or add the arrays that are new to its descriptor."""
        keys = {} if self._exists else {column_name(k): v for k, v in data_keys(first).items()}
        unlisted = holders.keys() - self._data_keys.keys() - keys.keys()
        keys = plain(keys | {key: data_keys(holders[key])[key] for key in unlisted})
        if self._exists and not keys:
            return
        growing = not self._finished and (bool(holders) or self._name == "primary")
        specs = _GROWING if growing else _FINISHED
        if self._exists:
            self._node.update({f"/data_keys/{name}": key for name, key in keys.items()}, specs)
        else:
            descriptor = {
                "uid": str(uuid.uuid4()),
                "time": first.values["time"],
                "data_keys": keys,
                "configuration": {},
            }
            self._run.create(self._name, metadata=descriptor, specs=specs, **self._private)
        self._exists = True
        self._growing = growing
        self._data_keys |= keys

    def _create_array(self, key: str, like: np.ndarray) -> None:
        # Made from its first rows, an array would keep chunks of their size, often one row.
        rows = max(1, min(256, _CHUNK_BYTES // max(like.nbytes, 1)))
        structure = ArrayStructure(
            data_type=BuiltinDtype.from_numpy_dtype(like.dtype),
            shape=(0, *like.shape),
            chunks=((rows,), *((size,) for size in like.shape)),
        )
        source = DataSource(structure=structure, structure_family=StructureFamily.array)
        self._node.create(key, source=source, **self._private)
        self._arrays[key] = _Array(like.dtype, structure.shape)

    def _row_shapes(self, rows: Sequence[Row]) -> dict[str, tuple[int, ...]]:
        """The shape that holds each array's rows, old and new. Those on one axis are as long."""
        sizes: dict[str, int] = defaultdict(int)
        dims = {}
        for key, array in self._arrays.items():
            unnamed = [f"{key} {axis}" for axis in range(len(array.shape) - 1)]
            dims[key] = self._data_keys[key].get("dims") or unnamed
            given = (row.values.get(key) for row in rows)
            for shape in {array.shape[1:], *(value.shape for value in given if _is_array(value))}:
                for dim, size in zip(dims[key], shape, strict=True):
                    sizes[dim] = max(sizes[dim], size)
        return {key: tuple(sizes[dim] for dim in own) for key, own in dims.items()}

    def _extend(self, key: str, shape: tuple[int, ...], values: list[Any]) -> None:
        node = self._node / key
        dtype, stored = self._arrays[key]
        blank = np.nan if dtype.kind == "f" else 0
        corner = (0,) * len(shape)
        if blank and stored[0] and shape[-1] > stored[-1]:
            # Tiled would pad the earlier rows with 0, which looks like a measurement.
            margin = np.full((*stored[:-1], shape[-1] - stored[-1]), blank, dtype)
            node.patch(margin, (*corner, stored[-1]))
        for start in range(stored[0], self._length, 256):
            count = min(256, self._length - start)
            node.patch(np.full((count, *shape), blank, dtype), (start, *corner))
        block = np.full((len(values), *shape), blank, dtype)
        for row, value in zip(block, values, strict=True):
            if _is_array(value):
                row[tuple(map(slice, value.shape))] = value
        node.patch(block, (self._length, *corner))
        self._arrays[key] = _Array(dtype, (max(stored[0], self._length + len(block)), *shape))


def _is_array(value: object) -> TypeGuard[np.ndarray]:
    return isinstance(value, np.ndarray) and value.size > 0


def _lost(like: Row, number: int) -> Row:
    values = {
        "seq_num": number + 1,
        "time": like.values["time"],
        "frame": number if like.stream == "primary" else -1,
        "status": "failed",
        "reason": "its result was lost from the journal; reprocess the run",
    }
    return Row(like.run, like.stream, number, values)
