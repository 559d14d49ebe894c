"""From the journal to Tiled, through any outage."""

import threading
import time
from collections.abc import Callable

from cachetools import LRUCache

from ..storage import Journal, RunWriter, Store
from ._health import Health

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.6, 5.0  # before trying again


class Uploader:
    """Stores the journal's rows, oldest first, and trims those that Tiled has."""

    def __init__(self, store: Store, health: Health, every: float) -> None:
        self.rows_waiting = threading.Event()
        self.hurry = threading.Event()
        """Set by someone who is waiting for the last rows."""
        self.stored = 0
        self._store, self._health, self._every = store, health, every
        self._writers: LRUCache[str, RunWriter] = LRUCache(64)

    def run(self, journal: Journal, notify: Callable[[], None]) -> None:
        closing, pause = self._health.closing, _SHORTEST_PAUSE
        self.rows_waiting.set()
        while self.rows_waiting.wait() and not closing.is_set():
            self.rows_waiting.clear()
            self.hurry.clear()
            began = time.monotonic()
            try:
                self._flush(journal)
            except Exception as error:
                if closing.is_set():
                    return
                cause = self._store.explain(error)
                self._health.report("Tiled", f"{cause}. Results wait in {journal.folder}")
                self.rows_waiting.set()
                notify()
                closing.wait(pause := min(1.5 * pause, _LONGEST_PAUSE))
                continue
            self._health.clear("Tiled")
            notify()
            # A flush is a dozen requests whatever its size, so it pays to gather rows. Results
            # that are seconds late already lose little by waiting for more.
            pause, every = _SHORTEST_PAUSE, max(self._every, min(self._health.lag, 5.0))
            self.hurry.wait(every - (time.monotonic() - began))

    def _flush(self, journal: Journal) -> None:
        client = self._store.reach()
        errors = []
        for uid, count in journal.unstored().items():
            try:
                self._write(journal, client, uid, count)
            except Exception as error:  # One run that Tiled refuses must not hold up the others.
                errors.append(error)
                self._store.reach()
        if errors:
            raise errors[0]

    def _write(self, journal: Journal, client: object, uid: str, count: int) -> None:
        writer, stopped = self._writers.pop(uid, None), False
        if writer is None or writer.client is not client:
            writer = RunWriter(client, uid)
        while count > 0 and not self._health.closing.is_set():
            mark, rows = journal.rows(uid)
            writer.write(rows)
            journal.trim(uid, mark)
            count, self.stored = count - len(rows), self.stored + len(rows)
            stopped = stopped or any(row.stream == "stop" for row in rows)
        if stopped:
            journal.shrink()
        else:
            self._writers[uid] = writer
