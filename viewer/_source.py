"""Where the page's results come from."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from ..analysis import InputError
from ..storage import Store
from ..storage.runs import StoredRun, TiledError, list_runs, open_run

_MOST_OPEN = 6


class Source:
    """A Tiled client; or a results folder, which may not exist yet and whose server may die.

    It keeps the runs looked at last, so that stepping through frames reads no table twice.
    """

    def __init__(self, results: Any) -> None:
        self._store = Store(results) if isinstance(results, Path) else None
        self._client = None if self._store else results
        self._runs: LRUCache[str, StoredRun] = LRUCache(_MOST_OPEN)
        self._lock = threading.Lock()
        self._connecting = threading.Lock()

    @property
    def slow(self) -> str:
        """What to say when it gives no answer."""
        if self._store:
            return "the results are slow to open; still trying…"
        return "Tiled takes requests but does not answer them; check its server. Trying again…"

    def __contains__(self, uid: str) -> bool:
        return uid in self._runs

    def start(self) -> None:
        """Launch a folder's server, which takes some seconds, without waiting for it."""
        if self._store and self._holds_results():
            self._store.start()

    def close(self) -> None:
        """Stop a folder's server, for good."""
        if store := self._store:
            self._store = None
            store.close()

    def listing(self, limit: int, text: str = "") -> list[dict[str, Any]]:
        """The newest runs, or those that match a text."""
        return list_runs(self._connect(), limit, text) if self._holds_results() else []

    def run(self, uid: str, frames: int | None = None) -> StoredRun:
        """With at least so many frames; or, if that is not given, as it stands now."""
        if not self._holds_results():
            raise InputError("there are no results yet; wait for the first scan")
        client = self._connect()
        with self._lock:
            run = self._runs.get(uid)
        if run is None:
            run = open_run(client, uid)
        elif frames is None or len(run) < frames:
            run = run.again()
        with self._lock:
            if client is self._client:
                self._runs[uid] = run
        return run

    def attempt[T](self, read: Callable[[], T]) -> T:
        """Read, and read again if a folder's server died meanwhile."""
        client = self._client
        try:
            return read()
        except TiledError:
            if self._store is None:
                raise
            time.sleep(0.2)  # Its sockets close before it is seen to have ended.
            if self._connect() is client:
                raise
        return read()

    def _holds_results(self) -> bool:
        return self._store is None or Path(self._store.location, "catalog.db").exists()

    def _connect(self) -> Any:
        with self._connecting:
            # A store starts its server again if that has ended.
            if (store := self._store) and (client := store.client) is not self._client:
                with self._lock:
                    self._runs.clear()
                    self._client = client
            return self._client
