"""The embedded Tiled server's process. It lives as long as its standard input is open.

Tiled's SimpleTiledServer would run in the RunEngine's process, lock other processes out of its
DuckDB tables, log its key and hang at exit.
"""

import asyncio
import fcntl
import gc
import os
import socket
import sqlite3
import sys
import threading
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import uvicorn
from tiled.alembic_utils import upgrade
from tiled.catalog import from_uri
from tiled.catalog.alembic_constants import ALEMBIC_DIR, ALEMBIC_INI_TEMPLATE_PATH
from tiled.catalog.core import REQUIRED_REVISION, initialize_catalog_database
from tiled.config import Authentication
from tiled.media_type_registration import default_serialization_registry
from tiled.server.app import build_app
from tiled.server.settings import get_settings
from tiled.utils import ensure_uri

from ._shortcut import CatalogWriter, with_shortcut

_MIGRATIONS = Path(ALEMBIC_INI_TEMPLATE_PATH), Path(ALEMBIC_DIR)


class _Overrides(dict[Any, Any]):
    """Looks empty to FastAPI, while Tiled still finds its settings here when it shuts down."""

    def __bool__(self) -> bool:
        return len(self) > 1


def serve(folder: Path, key: str) -> None:
    """Serve the folder on a free loopback port, and print the port."""
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _prepare(folder)
    catalog = from_uri(
        _catalog_uri(folder / "catalog.db"),
        # SQLite, unlike DuckDB, lets a second process read the tables while a scan writes.
        writable_storage=[folder / "data", _tables_uri(folder)],
        readable_storage=[folder / "data"],
    )
    default_serialization_registry.register("BlueskyRun", "application/json-seq", _documents)
    app = build_app(catalog, authentication=Authentication(single_user_api_key=key))
    writer = CatalogWriter(folder / "catalog.db", *catalog.context.writable_storage.values())
    server = uvicorn.Server(
        uvicorn.Config(
            _one_write_at_a_time(with_shortcut(_as_far_as_expected(app), writer, key)),
            access_log=False,
            log_level="warning",
            timeout_graceful_shutdown=5,
            timeout_keep_alive=600,  # So that no request meets a socket that is closing.
        )
    )
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def follow_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    async def run() -> None:
        serving = asyncio.create_task(server.serve([listener]))
        while not (server.started or serving.done()):
            await asyncio.sleep(0.01)
        if server.started:
            # With any override, FastAPI works out a route's dependencies anew for each request.
            # Tiled's only one has by now filled in the very settings that it stands in for.
            override = app.dependency_overrides.get(get_settings)
            if override and override() is get_settings():
                app.dependency_overrides = _Overrides(app.dependency_overrides)
            gc.freeze()
            gc.enable()
            os.nice(3)  # Storing can wait a moment; the scan and its steering cannot.
            print(listener.getsockname()[1], flush=True)
        await serving

    threading.Thread(target=follow_parent, daemon=True).start()
    asyncio.run(run())


async def _documents(*arguments: Any, **options: Any) -> Any:
    """A run as Bluesky documents. Few ask for that, and importing it would slow every start."""
    from bluesky_tiled_plugins.exporters import json_seq_exporter

    async for document in json_seq_exporter(*arguments, **options):
        yield document


def _one_write_at_a_time(app: Any) -> Any:
    """Tiled's SQLite tables refuse a second writer, where they might have waited for the first."""
    turn = asyncio.Lock()

    async def serialised(scope: Any, receive: Any, send: Any) -> None:
        async with nullcontext() if scope.get("method", "GET") == "GET" else turn:
            await app(scope, receive, send)

    return serialised


def _as_far_as_expected(app: Any) -> Any:
    """Tiled answers 500 if an array has grown since the client asked for its shape."""

    async def sliced(scope: Any, receive: Any, send: Any) -> None:
        query = parse_qs(scope.get("query_string", b""))
        if "/array/full/" in scope.get("path", "") and b"slice" not in query:
            sizes = query.get(b"expected_shape", [b""])[0].split(b",")
            if all(size.isdigit() for size in sizes):
                part = b"&slice=" + b",".join(b":" + size for size in sizes)
                scope = {**scope, "query_string": scope["query_string"] + part}
        await app(scope, receive, send)

    return sliced


def _catalog_uri(path: Path) -> str:
    return f"sqlite+aiosqlite:///{path}"


def _tables_uri(folder: Path) -> str:
    return ensure_uri(f"sqlite:///{folder / 'data' / 'tables.db'}")


def _prepare(folder: Path) -> None:
    """Create the catalog, or bring it up to date with this Tiled and this place."""
    (folder / "data").mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "data" / "tables.db")) as db:
        db.execute("PRAGMA journal_mode=WAL")
    catalog = folder / "catalog.db"
    if not catalog.exists():
        draft = folder / "catalog.new"
        draft.unlink(missing_ok=True)
        initialize_catalog_database(_catalog_uri(draft))
        draft.rename(catalog)
    with closing(sqlite3.connect(catalog, timeout=30)) as db:
        (revision,) = db.execute("SELECT version_num FROM alembic_version").fetchone()
    if revision != REQUIRED_REVISION:  # Tiled migrates only from its command line.
        upgrade(*_MIGRATIONS, _catalog_uri(catalog), "head")
    _relocate(folder)


def _relocate(folder: Path) -> None:
    """Users take their folder home. Tiled records absolute paths, and has no way to change them."""
    with closing(sqlite3.connect(folder / "catalog.db", timeout=30)) as db, db:
        here = ensure_uri(folder / "data")
        for number, uri in db.execute("SELECT id, data_uri FROM assets").fetchall():
            if uri.startswith("sqlite:"):
                moved = _tables_uri(folder)
            else:  # An array is at run/stream/key.
                moved = "/".join([here, *uri.split("/")[-3:]])
            if moved != uri:
                db.execute("UPDATE OR IGNORE assets SET data_uri = ? WHERE id = ?", (moved, number))


if __name__ == "__main__":
    gc.disable()  # Starting up makes much, and no garbage.
    serve(Path(sys.argv[1]), sys.stdin.readline().strip())
    os._exit(0)  # Everything is committed, and Tiled's idle threads would hold up the exit.
