"""From the RunEngine's thread to the journal, without ever making the scan wait for a disk."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..storage import Entry, Journal
from ._files import Interrupted
from ._health import Health

MOST_QUEUED_BYTES = 1 << 30


class Intake:
    """Queues documents in memory, for a thread that writes them to the journal."""

    def __init__(self, health: Health) -> None:
        self.received = 0
        """How many documents have been handed over."""
        self.written = 0
        self.position = 0
        """The journal's last position."""
        self._health = health
        self._queue: queue.SimpleQueue[tuple[str, float, Any, int] | None] = queue.SimpleQueue()
        self._bytes_in = self._bytes_out = 0
        self._lock = threading.Lock()

    def put(self, name: str, doc: Any, arrived: float) -> None:
        size = 0
        if name in ("event", "event_page"):
            doc, size = self._snapshot(doc)
        with self._lock:
            self.received += 1
            self._bytes_in += size
        self._queue.put((name, arrived, doc, size))

    def end(self) -> None:
        self._queue.put(None)

    def run(self, journal: Journal, wake: Callable[[], None]) -> None:
        ended = False
        while not ended:
            items = [self._queue.get()]
            with suppress(queue.Empty):
                while len(items) < 256:
                    items.append(self._queue.get_nowait())
            ended = any(item is None for item in items)
            items = [item for item in items if item]
            entries = [Entry(i, *item[:3]) for i, item in enumerate(items, self.position + 1)]
            try:
                self._health.persist("the journal", lambda entries=entries: journal.append(entries))
            except Interrupted:
                return
            self.position += len(entries)
            self.written += len(entries)
            self._bytes_out += sum(item[3] for item in items)
            del items, entries  # Frames must not stay alive while we wait for the next.
            wake()

    def _snapshot(self, event: Any) -> tuple[Any, int]:
        """A copy that the detector's next frame, or another callback, cannot change."""
        data, size = dict(event["data"]), 0
        for key, value in data.items():
            if isinstance(value, np.ndarray):
                if self._bytes_in - self._bytes_out > MOST_QUEUED_BYTES:
                    data[key] = [None] * len(value) if isinstance(event["uid"], list) else None
                else:
                    data[key], size = value.copy(), size + value.nbytes
        return {**event, "data": data}, size
