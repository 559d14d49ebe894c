"""The embedded server's short way for our own writer's four kinds of request.

Tiled spends some 25 ms on any write, nearly all of it loading and reloading nodes through its
asynchronous ORM, and the shortest run takes 40 writes. Here the same rows go straight into its
catalog, and its own adapters store the data. A request that cannot be met is left to Tiled, which
says why. A test holds that both ways store the same.
"""

import asyncio
import json
import re
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import numpy as np
import pyarrow as pa
import zarr
from jsonpatch import apply_patch
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from tiled.adapters.sql import SQLAdapter
from tiled.adapters.zarr import ZarrArrayAdapter
from tiled.catalog.utils import compute_structure_id
from tiled.structures.array import ArrayStructure
from tiled.structures.data_source import DataSource
from tiled.structures.table import TableStructure
from tiled.utils import path_from_uri

from ._node import OWN_WRITER

_ROUTE = re.compile(r"/api/v1/(metadata|array/full|table/partition)/([\w/-]*)", re.ASCII)
_KEY = re.compile(r"[\w-]+", re.ASCII)
_Path = Sequence[str]
_Query = Mapping[str, str]


class CatalogWriter:
    """Writes to a folder's catalog, one request at a time. Each is one transaction.

    Parameters
    ----------
    arrays, tables
        Tiled's writable storage for each.
    """

    def __init__(self, catalog: Path, arrays: Any, tables: Any) -> None:
        self._arrays = arrays
        self._tables = tables
        self._db = sqlite3.connect(catalog, timeout=30, check_same_thread=False)
        self._db.executescript("PRAGMA foreign_keys=ON; PRAGMA synchronous=NORMAL")

    def create(self, path: _Path, _: _Query, body: bytes) -> None:
        node = json.loads(body)
        if not _KEY.fullmatch(node["id"]):
            raise LookupError(node["id"])
        with self._db:
            number = self._insert(
                "nodes",
                parent=self._find(path),
                key=node["id"],
                structure_family=node["structure_family"],
                metadata=_json(node["metadata"]),
                specs=_json(_versioned(node["specs"])),
            )
            for source in node["data_sources"]:
                self._add_source(number, self._with_storage(source, [*path, node["id"]]))

    def update(self, path: _Path, _: _Query, body: bytes) -> None:
        change = json.loads(body)
        number = self._find(path)
        query = "SELECT metadata, specs FROM nodes WHERE id = ?"
        ((metadata, specs),) = self._db.execute(query, (number,))
        metadata = apply_patch(json.loads(metadata), change["metadata"])
        specs = _versioned(apply_patch(json.loads(specs), change["specs"]))
        with self._db:
            self._db.execute(
                "UPDATE nodes SET metadata = ?, specs = ?, time_updated = CURRENT_TIMESTAMP "
                "WHERE id = ?",
                (_json(metadata), _json(specs), number),
            )

    def patch(self, path: _Path, query: _Query, body: bytes) -> None:
        number, uri, described, _ = self._source(path)
        structure = ArrayStructure.from_json(described)
        offset = tuple(map(int, query["offset"].split(",")))
        block = np.frombuffer(body, structure.data_type.to_numpy_dtype())
        block = block.reshape([int(size) for size in query["shape"].split(",")])
        adapter = ZarrArrayAdapter(zarr.open_array(path_from_uri(uri), mode="r+"), structure)
        shape, chunks = adapter.patch(block, offset, extend=True)
        with self._db:
            self._db.execute(
                "UPDATE data_sources SET structure_id = ?, time_updated = CURRENT_TIMESTAMP "
                "WHERE id = ?",
                (self._structure_id(described | {"shape": shape, "chunks": chunks}), number),
            )

    def append(self, path: _Path, query: _Query, body: bytes) -> None:
        _, uri, described, parameters = self._source(path)
        adapter = SQLAdapter(uri, TableStructure.from_json(described), **parameters)
        adapter.append_partition(int(query["partition"]), pa.ipc.open_file(body).read_all())

    def _find(self, path: _Path) -> int:
        number = 0
        for key in path:
            query = "SELECT id FROM nodes WHERE parent = ? AND key = ?"
            ((number,),) = self._db.execute(query, (number, key))
        return number

    def _source(self, path: _Path) -> tuple[int, str, dict[str, Any], dict[str, Any]]:
        """A node's data source: its id, its data's address, its structure and its parameters."""
        ((number, uri, structure, parameters),) = self._db.execute(
            "SELECT source.id, data_uri, structure, parameters FROM data_sources AS source "
            "JOIN structures ON structures.id = structure_id "
            "JOIN data_source_asset_association ON data_source_id = source.id "
            "JOIN assets ON assets.id = asset_id "
            "WHERE node_id = ? AND management = 'writable'",
            (self._find(path),),
        )
        return number, uri, json.loads(structure), json.loads(parameters)

    def _with_storage(self, described: dict[str, Any], path: list[str]) -> DataSource:
        source = DataSource.from_json(described)
        if source.structure_family == "table":
            source = replace(source, structure=TableStructure.from_json(source.structure))
            return SQLAdapter.init_storage(self._tables, source, path)
        # A server that was killed in mid-request leaves an array that the catalog does not list.
        shutil.rmtree(self._arrays.path.joinpath(*path), ignore_errors=True)
        structure = ArrayStructure.from_json(source.structure)
        source = replace(source, structure=structure, mimetype="application/x-zarr")
        return ZarrArrayAdapter.init_storage(self._arrays, source, path)

    def _add_source(self, node: int, source: DataSource) -> None:
        number = self._insert(
            "data_sources",
            node_id=node,
            structure_id=self._structure_id(asdict(source.structure)),
            structure_family=source.structure_family,
            mimetype=source.mimetype,
            parameters=_json(source.parameters),
            management="writable",
        )
        (asset,) = source.assets
        self._db.execute(
            "INSERT OR IGNORE INTO assets (data_uri, is_directory) VALUES (?, ?)",
            (asset.data_uri, asset.is_directory),
        )
        ((place,),) = self._db.execute("SELECT id FROM assets WHERE data_uri = ?", [asset.data_uri])
        self._insert(
            "data_source_asset_association",
            data_source_id=number,
            asset_id=place,
            parameter=asset.parameter,
        )

    def _structure_id(self, structure: dict[str, Any]) -> str:
        name = compute_structure_id(structure)
        self._db.execute(
            "INSERT OR IGNORE INTO structures (id, structure) VALUES (?, ?)",
            (name, _json(structure)),
        )
        return name

    def _insert(self, table: str, **values: Any) -> int:
        marks = ", ".join("?" * len(values))
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})"
        return self._db.execute(query, [*values.values()]).lastrowid or 0


def with_shortcut(app: ASGIApp, writer: CatalogWriter, key: str) -> ASGIApp:
    """Give our own writer's requests to `writer`, if they bear the key, and the rest to Tiled."""
    writes: dict[tuple[str, str], Callable[[_Path, _Query, bytes], None]] = {
        ("POST", "metadata"): writer.create,
        ("PATCH", "metadata"): writer.update,
        ("PATCH", "array/full"): writer.patch,
        ("PATCH", "table/partition"): writer.append,
    }
    password = f"Apikey {key}".encode()

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope.get("headers", ()))
        route = _ROUTE.fullmatch(scope.get("path", ""))
        write = route and writes.get((scope.get("method", ""), route[1]))
        allowed = secrets.compare_digest(headers.get(b"authorization", b""), password)
        if not (route and write and allowed and OWN_WRITER.encode() in headers):
            return await app(scope, receive, send)
        body = await Request(scope, receive).body()
        path = [part for part in route[2].split("/") if part]
        query = dict(parse_qsl(scope["query_string"].decode()))
        try:
            await asyncio.to_thread(write, path, query, body)
        except Exception:
            return await app(scope, _once_more(body, receive), send)
        await Response(status_code=204)(scope, receive, send)

    return serve


def _once_more(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


def _versioned(specs: list[dict[str, str]]) -> list[dict[str, str | None]]:
    return [{"name": spec["name"], "version": spec.get("version")} for spec in specs]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
