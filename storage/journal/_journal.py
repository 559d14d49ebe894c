"""One process's journal: an SQLite file, with large documents in files beside it."""

import logging
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ...analysis import InputError, describe
from .._codec import pack, plain_text, unpack
from .._schema import Row
from ._entries import Commit, JournalEntry, decode, encode

log = logging.getLogger("phasewatch")

JOURNAL_VERSION = 1
_INLINE_BYTES = 1 << 18  # SQLite writes everything twice, so frames go in files beside it.
_BATCH_BYTES = 1 << 26
_KEPT_NOTES = {"run": 10_000, "dark": 32, "background": 1_000, "file": 20_000}
_ASIDE = "!"  # before the run of a row that Tiled has refused
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_SETUP = f"""
PRAGMA page_size=16384;
PRAGMA auto_vacuum=INCREMENTAL;
PRAGMA journal_mode=WAL;
PRAGMA synchronous=NORMAL;
PRAGMA journal_size_limit=33554432;
PRAGMA user_version={JOURNAL_VERSION};
CREATE TABLE IF NOT EXISTS documents (position INTEGER PRIMARY KEY, name, arrived, body);
CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY AUTOINCREMENT, run, stream, number, body);
CREATE INDEX IF NOT EXISTS rows_by_run ON rows (run);
CREATE TABLE IF NOT EXISTS seen (run, body);
CREATE INDEX IF NOT EXISTS seen_by_run ON seen (run);
CREATE TABLE IF NOT EXISTS notes (kind, key, body, UNIQUE (kind, key));
UPDATE rows SET run = substr(run, 2) WHERE run GLOB '{_ASIDE}*';
"""


class Journal:
    """Its methods may be called from any thread. `open_journal` makes one.

    If its file turns out to be damaged, that is set aside and the journal goes on empty.
    """

    def __init__(self, folder: Path, claim: IO[str]) -> None:
        self.folder = folder
        self._claim = claim
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._closed = False
        try:
            self._use(_check)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()
        self._claim.close()

    def last_position(self) -> int:
        return self._select("SELECT coalesce(max(position), 0) FROM documents")[0][0]

    def append(self, entries: Sequence[JournalEntry], spare: int = 0) -> int:
        """Write the first entries, and say how many: those that leave `spare` bytes on the disk."""
        room = shutil.disk_usage(self.folder).free - spare if spare else float("inf")
        records = []
        size = 0
        try:
            for position, arrived, item in entries:
                name, body = encode(item)
                size += len(body)
                if size > room or (records and size > _BATCH_BYTES):
                    break
                large = len(body) > _INLINE_BYTES
                records.append((position, name, arrived, None if large else body))
                if large:
                    self._beside(position).write_bytes(body)
            self._use(lambda db: db.executemany("INSERT INTO documents VALUES (?,?,?,?)", records))
        except BaseException:
            self._delete_files([position for position, *_ in records])
            raise
        return len(records)

    def entries(self, after: int, limit: int) -> list[JournalEntry]:
        """The next entries: at most `limit`, and fewer if they are large."""
        entries = []
        size = 0
        query = "SELECT * FROM documents WHERE position > ? ORDER BY position LIMIT ?"
        for position, name, arrived, body in self._select(query, after, limit):
            try:
                body = body or self._beside(position).read_bytes()
                item = decode(name, body)
            except FileNotFoundError, ValueError, TypeError, LookupError:
                item = None  # A power cut can leave half a file.
            entries.append(JournalEntry(position, arrived, item))
            size += len(body or b"")
            if size > _BATCH_BYTES:
                break
        return entries

    def resources(self) -> list[tuple[float, dict[str, Any]]]:
        """The resources and stream resources of the runs not yet finished, as they arrived."""
        query = (
            "SELECT arrived, body FROM documents "
            "WHERE name IN ('resource', 'stream_resource') AND body IS NOT NULL"
        )
        return [(arrived, unpack(body)) for arrived, body in self._select(query)]

    def commit(self, commit: Commit) -> None:
        rows = [(row.run, row.stream, row.number, pack(row.values)) for row in commit.rows]
        seen = [(run, pack(identity)) for run, identity in commit.seen]
        notes = [(kind, plain_text(key), pack(note)) for (kind, key), note in commit.notes.items()]

        def write(db: sqlite3.Connection) -> None:
            db.executemany("INSERT INTO rows VALUES (NULL, ?, ?, ?, ?)", rows)
            db.executemany("INSERT INTO seen VALUES (?, ?)", seen)
            db.executemany("DELETE FROM documents WHERE position = ?", zip(commit.spent))
            db.executemany("DELETE FROM seen WHERE run = ?", zip(commit.finished))
            db.executemany("REPLACE INTO notes VALUES (?, ?, ?)", notes)
            db.executemany(
                "DELETE FROM notes WHERE rowid IN (SELECT rowid FROM notes WHERE kind = ? "
                "ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                _KEPT_NOTES.items() if commit.finished else (),
            )

        self._use(write)
        self._delete_files(commit.spent)

    def seen(self, run: str) -> list[Any]:
        return [unpack(body) for (body,) in self._select("SELECT body FROM seen WHERE run=?", run)]

    def note(self, kind: str, key: str) -> Any:
        query = "SELECT body FROM notes WHERE kind = ? AND key = ?"
        found = self._select(query, kind, plain_text(key))
        return unpack(found[0][0]) if found else None

    def unstored(self) -> dict[str, int]:
        """How many rows of each results run Tiled has yet to get, oldest run first."""
        counts = self._select("SELECT run, count(*) FROM rows GROUP BY run ORDER BY min(id)")
        return {run: count for run, count in counts if not run.startswith(_ASIDE)}

    def rows(self, run: str) -> tuple[int, list[Row]]:
        """A run's oldest rows, and the mark to give `trim` once they are stored."""

        def read(db: sqlite3.Connection) -> list[Any]:
            records = []
            size = 0
            cursor = db.execute("SELECT * FROM rows WHERE run = ? ORDER BY id", (run,))
            while size < _BATCH_BYTES and (record := cursor.fetchone()):
                records.append(record)
                size += len(record[-1])
            cursor.close()
            return records

        records = self._use(read)
        rows = [Row(run, stream, number, unpack(body)) for _, _, stream, number, body in records]
        return records[-1][0] if records else 0, rows

    def trim(self, run: str, mark: int | None) -> None:
        """Delete a run's rows up to a mark, or all of them."""
        query = "DELETE FROM rows WHERE run = ? AND id <= coalesce(?, id)"
        self._use(lambda db: db.execute(query, (run, mark)))

    def set_aside(self, run: str, stream: str | None = None) -> None:
        """Keep a run's rows, or one stream's, out of the way until the journal is next opened."""
        query = "UPDATE rows SET run = ? WHERE run = ? AND stream = coalesce(?, stream)"
        self._use(lambda db: db.execute(query, (_ASIDE + run, run, stream)))

    def shrink(self) -> None:
        """Give the space of what was trimmed back to the disk."""
        self._use(lambda db: db.executescript("PRAGMA incremental_vacuum"))

    def take_over(self, other: Journal) -> None:
        """Add all that another journal holds. Doing so twice stores no frame twice."""
        shift = self.last_position()
        for (position,) in other._select("SELECT position FROM documents WHERE body IS NULL"):
            self._delete_files([position + shift])
            with suppress(FileNotFoundError):
                self._beside(position + shift).hardlink_to(other._beside(position))

        def copy(db: sqlite3.Connection) -> None:
            db.execute(
                "INSERT INTO documents SELECT position + ?, name, arrived, body "
                "FROM other.documents",
                (shift,),
            )
            db.execute(
                "INSERT INTO rows SELECT NULL, run, stream, number, body "
                "FROM other.rows ORDER BY id"
            )
            # Where both analysed a run, ours goes on, and must not skip the other's frames.
            db.execute(
                "INSERT INTO seen SELECT * FROM other.seen "
                "WHERE run NOT IN (SELECT key FROM main.notes WHERE kind = 'run')"
            )
            db.execute("INSERT OR IGNORE INTO notes SELECT * FROM other.notes ORDER BY rowid")

        self._select("ATTACH ? AS other", str(other.folder / "journal.sqlite"))
        try:
            self._use(copy)
        finally:
            self._select("DETACH other")

    def _beside(self, position: int) -> Path:
        return self.folder / f"{position}.msgpack"

    def _delete_files(self, positions: Sequence[int]) -> None:
        for position in positions:
            with suppress(OSError):
                self._beside(position).unlink()

    def _select(self, query: str, *parameters: Any) -> list[Any]:
        return self._use(lambda db: db.execute(query, parameters).fetchall())

    def _use[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do some work in one transaction."""
        with self._lock:
            try:
                with self._connection() as db:
                    return work(db)
            except sqlite3.DatabaseError as error:
                if (getattr(error, "sqlite_errorcode", 0) & 0xFF) not in _DAMAGED:
                    raise
                self._begin_anew(error)
            with self._connection() as db:
                return work(db)

    def _connection(self) -> sqlite3.Connection:
        if self._closed:
            raise InputError(f"the journal in {self.folder} is closed")
        if self._db is None:
            self._db = sqlite3.connect(self.folder / "journal.sqlite", check_same_thread=False)
            try:
                _refuse_newer(self._db, self.folder)
                self._db.executescript(_SETUP)
            except BaseException:
                self._disconnect()
                raise
        return self._db

    def _disconnect(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    def _begin_anew(self, error: Exception) -> None:
        self._disconnect()
        aside = self.folder.with_name(f"damaged-{self.folder.name}.{time.time_ns()}")
        aside.mkdir()
        for path in [*self.folder.glob("journal.sqlite*"), *self.folder.glob("*.msgpack")]:
            path.rename(aside / path.name)
        log.error(
            "the journal was damaged (%s) and is set aside as %s; new runs are analysed, but "
            "reprocess those whose results are missing, and take darks and backgrounds again",
            describe(error),
            aside,
        )


def _refuse_newer(db: sqlite3.Connection, folder: Path) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > JOURNAL_VERSION:
        raise InputError(
            f"the journal in {folder} has format {version}, and this release reads "
            f"up to {JOURNAL_VERSION}; upgrade phasewatch"
        )


def _check(db: sqlite3.Connection) -> None:
    (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        error = sqlite3.DatabaseError(verdict)
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error
