"""The journal: documents not yet analysed and rows not yet in Tiled, safe on disk."""

import fcntl
import itertools
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..analysis import InputError
from ._codec import pack, unpack
from ._schema import Row

JOURNAL_VERSION = 1
_INLINE_BYTES = 1 << 18  # SQLite writes everything twice, so frames go in files beside it.
_BATCH_BYTES = 1 << 26
_KEPT = {"run": 10_000, "dark": 32, "background": 1_000}

_TABLES = """
CREATE TABLE IF NOT EXISTS documents (position INTEGER PRIMARY KEY, name, arrived, body);
CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY AUTOINCREMENT, run, stream, number, body);
CREATE INDEX IF NOT EXISTS rows_by_run ON rows (run);
CREATE TABLE IF NOT EXISTS seen (run, body);
CREATE INDEX IF NOT EXISTS seen_by_run ON seen (run);
CREATE TABLE IF NOT EXISTS notes (kind, key, body, UNIQUE (kind, key));
"""


class Entry(NamedTuple):
    """A document, with its place in the journal and the time it arrived."""

    position: int
    name: str
    arrived: float
    doc: dict[str, Any]


@dataclass
class Step:
    """What one piece of analysis changes. It is written whole or not at all."""

    rows: list[Row] = field(default_factory=list)
    seen: list[tuple[str, Any]] = field(default_factory=list)
    """The raw run and the identity of each frame that now has a row."""
    notes: dict[tuple[str, str], Any] = field(default_factory=dict)
    """What later runs or a restart must know, by kind and key."""
    spent: list[int] = field(default_factory=list)
    """Positions of the documents that are no longer needed."""
    finished: list[str] = field(default_factory=list)
    """Raw runs whose frames need no longer be remembered."""


class Journal:
    """One process's journal. Its methods may be called from any thread."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self._claim = _claim(folder, name)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(self.folder / "journal.sqlite", check_same_thread=False)
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > JOURNAL_VERSION:
            self.close()
            raise InputError(
                f"the journal in {self.folder} has format {version}, and this release reads "
                f"up to {JOURNAL_VERSION}; upgrade phasewatch"
            )
        self._db.executescript(
            "PRAGMA page_size=16384; PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL;"
            "PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit=33554432;"
            f"PRAGMA user_version={JOURNAL_VERSION};{_TABLES}"
        )

    def close(self) -> None:
        with self._lock:
            self._db.close()
        self._claim.close()

    def last_position(self) -> int:
        return self._select("SELECT coalesce(max(position), 0) FROM documents")[0][0]

    def append(self, entries: Iterable[Entry]) -> None:
        records = []
        for position, name, arrived, doc in entries:
            body = pack(doc)
            if len(body) > _INLINE_BYTES:
                self._beside(position).write_bytes(body)
                body = None
            records.append((position, name, arrived, body))
        with self._transaction() as db:
            db.executemany("INSERT INTO documents VALUES (?, ?, ?, ?)", records)

    def documents(self, after: int, limit: int) -> list[Entry]:
        """The next documents: at most `limit`, and fewer if they are large."""
        entries, size = [], 0
        query = "SELECT * FROM documents WHERE position > ? ORDER BY position LIMIT ?"
        for position, name, arrived, body in self._select(query, after, limit):
            try:
                body = body or self._beside(position).read_bytes()
                entries.append(Entry(position, name, arrived, unpack(body)))
            except (FileNotFoundError, ValueError):  # A power cut can leave half a file.
                entries.append(Entry(position, "damaged", arrived, {}))
            size += len(body or b"")
            if size > _BATCH_BYTES:
                break
        return entries

    def commit(self, step: Step) -> None:
        rows = [(row.run, row.stream, row.number, pack(row.values)) for row in step.rows]
        with self._transaction() as db:
            db.executemany("INSERT INTO rows VALUES (NULL, ?, ?, ?, ?)", rows)
            db.executemany("INSERT INTO seen VALUES (?, ?)", [(r, pack(i)) for r, i in step.seen])
            db.executemany("DELETE FROM documents WHERE position = ?", zip(step.spent))
            db.executemany("DELETE FROM seen WHERE run = ?", zip(step.finished))
            for (kind, key), value in step.notes.items():
                db.execute("REPLACE INTO notes VALUES (?, ?, ?)", (kind, key, pack(value)))
            for kind, kept in _KEPT.items() if step.finished else ():
                db.execute(
                    "DELETE FROM notes WHERE rowid IN (SELECT rowid FROM notes WHERE kind = ? "
                    "ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                    (kind, kept),
                )
        for position in step.spent:
            with suppress(OSError):
                self._beside(position).unlink()

    def seen(self, run: str) -> list[Any]:
        return [unpack(body) for (body,) in self._select("SELECT body FROM seen WHERE run=?", run)]

    def note(self, kind: str, key: str) -> Any:
        found = self._select("SELECT body FROM notes WHERE kind = ? AND key = ?", kind, key)
        return unpack(found[0][0]) if found else None

    def unstored(self) -> dict[str, int]:
        """How many rows of each results run Tiled has yet to get, oldest run first."""
        return dict(self._select("SELECT run, count(*) FROM rows GROUP BY run ORDER BY min(id)"))

    def rows(self, run: str) -> tuple[int, list[Row]]:
        """A run's oldest rows, and the mark to give `trim` once they are stored."""
        rows, mark, size = [], 0, 0
        with self._lock:
            cursor = self._db.execute("SELECT * FROM rows WHERE run = ? ORDER BY id", (run,))
            while size < _BATCH_BYTES and (record := cursor.fetchone()):
                mark, _, stream, number, body = record
                rows.append(Row(run, stream, number, unpack(body)))
                size += len(body)
            cursor.close()
        return mark, rows

    def trim(self, run: str, mark: int) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM rows WHERE run = ? AND id <= ?", (run, mark))

    def shrink(self) -> None:
        """Give the space of what was trimmed back to the disk."""
        with self._lock:
            self._db.executescript("PRAGMA incremental_vacuum")

    def _beside(self, position: int) -> Path:
        return self.folder / f"{position}.msgpack"

    def _select(self, query: str, *parameters: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(query, parameters).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            yield self._db


def _claim(folder: Path, name: str) -> tuple[Path, IO[str]]:
    """Lock the first journal of this name that no living process holds."""
    for slot in itertools.count():
        path = folder / f"{name}-{slot}"
        path.mkdir(parents=True, exist_ok=True)
        claim = (path / "lock").open("w")
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            claim.close()
        else:
            return path, claim
    raise AssertionError
