"""A Tiled subscription, which says when a raw run has more to fetch."""

import queue
from typing import Any

from bluesky_tiled_plugins.streaming.streaming import subscribe_to_streams

from ...analysis import InputError
from ...profiles import RawSettings
from ...storage import Fetch, Store


class TiledReceiver:
    """Says which runs to fetch. The data itself is read from the catalog, which loses nothing."""

    def __init__(self, settings: RawSettings) -> None:
        self._store = Store(settings.url, settings.key_variable)
        self._news: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._subscription: Any = None

    def wait_until_connected(self, timeout: float) -> None:
        def notice(created: Any) -> bool:
            if "raw_uid" not in created.metadata.get("start", {"raw_uid": ""}):
                self._news.put(created.key)
            return False  # The analysis follows the run from here.

        client = self._store.reach()
        try:
            self._subscription = subscribe_to_streams(
                client, lambda update: None, streams=None, run_filter=notice, start=None
            )
        except Exception as error:
            cause = self._store.explain(error)
            raise InputError(
                f"new runs are found by polling, not by subscription: {cause}"
            ) from None

    def receive(self, timeout: float) -> Fetch | None:
        try:
            return Fetch(self._news.get(timeout=timeout))
        except queue.Empty:
            return None

    def acknowledge(self) -> None:
        """Tiled keeps the runs whatever we have read."""

    def close(self) -> None:
        if self._subscription:
            self._subscription.close()
        self._store.close()
