"""The embedded server's short way, against Tiled's own."""

import sqlite3
import uuid
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from phasewatch.analysis import Pattern, Result
from phasewatch.storage import ResultRun, RunWriter
from phasewatch.storage.tiled import Node, NotStored, _node

_CATALOG = """
SELECT key, nodes.structure_family, specs, mimetype, parameters ->> 'table_name',
    parameters ->> 'order_by_args', properties, management, structure_id, parameter, num,
    replace(data_uri, :uid, ''), is_directory, size, depth
FROM nodes_closure JOIN nodes ON nodes.id = descendant
LEFT JOIN data_sources ON node_id = nodes.id
LEFT JOIN data_source_asset_association ON data_source_id = data_sources.id
LEFT JOIN assets ON assets.id = asset_id
WHERE ancestor = (SELECT id FROM nodes WHERE key = :uid) AND depth > 0 ORDER BY nodes.id
"""


@pytest.fixture
def store(embedded_store):
    return embedded_store


def rows_of_a_run():
    run = ResultRun("")
    rows = [run.start(raw={"sample": "Fe₃O₄", "gain": None})]
    for size, temperature in ((3, 300.0), (5, None)):
        pattern = Pattern(np.arange(1.0, size + 1), np.arange(size) + 0.5)
        result = Result(frame=run.frames, pattern=pattern, temperature=temperature, time=1.0)
        rows += run.rows(replace(result, readings={"Note": "é"}), 1, 0.0, {})
    return [*rows, run.stop("success", "")]


def write(node, rows, uid=None):
    """Row by row. Gives the run's uid, and the HTTP status of each request."""
    uid = uid or str(uuid.uuid4())
    codes = []
    node.http.event_hooks = {"response": [lambda response: codes.append(response.status_code)]}
    writer = RunWriter(node, uid)
    for row in rows:
        writer.write([row._replace(run=uid)])
    return uid, set(codes)


def test_it_stores_what_tiled_itself_would(store, monkeypatch):
    rows = rows_of_a_run()
    ours, short = write(store.node, rows)
    monkeypatch.setattr(_node, "OWN_WRITER", "x-another-writer")
    theirs, long = write(store.node, rows)
    assert (short, long) == ({204}, {200})
    with closing(sqlite3.connect(f"{store.location}/catalog.db")) as db:
        first, second = (db.execute(_CATALOG, {"uid": uid}).fetchall() for uid in (ours, theirs))
    assert first == second and len(first) == 4
    runs = [store.client[uid] for uid in (ours, theirs)]
    assert dict(runs[0].metadata) == dict(runs[1].metadata)
    assert runs[0]["primary"].metadata["data_keys"] == runs[1]["primary"].metadata["data_keys"]
    assert runs[0]["primary"].read().equals(runs[1]["primary"].read())


def test_it_needs_the_key(store):
    url, _ = store.address()
    stranger = Node.at(url, "0" * 64, trust_env=False)
    with closing(stranger.http), pytest.raises(NotStored, match="HTTP 401"):
        write(stranger, rows_of_a_run())


def test_an_array_left_by_a_killed_server_is_no_obstacle(store):
    rows = rows_of_a_run()
    uid, _ = write(store.node, rows)
    with closing(sqlite3.connect(f"{store.location}/catalog.db")) as db, db:
        db.execute("PRAGMA foreign_keys=ON")
        db.execute("DELETE FROM nodes WHERE key = ?", [uid])
    write(store.node, rows, uid)
    assert store.client[uid]["primary"].read().intensity[1, 4] == 4.5
