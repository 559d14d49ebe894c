"""From the RunEngine's thread to the journal, without ever making the scan wait for a disk."""

import queue
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from cachetools import FIFOCache

from ...storage import Document, Item, Journal, JournalEntry
from ..documents import DROPPED
from ..runs import MOST_OPEN_RUNS
from ._health import Health

MOST_QUEUED_BYTES = 1 << 30
_SMALL_BYTES = 1 << 10  # Readings are never dropped.
_SPARE_BYTES = 1 << 26  # The analysis needs room to commit, or it could never free any.
_LONGEST_SILENCE = 600.0
_PART = "the journal"


class _Queued(NamedTuple):
    arrived: float
    item: Item
    size: int


class Intake:
    """Callers queue documents and commands in memory, and the journal thread writes them."""

    def __init__(self, health: Health) -> None:
        self.received = 0
        """How many items have been queued."""
        self.written = 0
        self.position = 0
        """The journal's last position."""
        self._health = health
        self._queue: queue.SimpleQueue[_Queued | None] = queue.SimpleQueue()
        self._bytes_in = 0
        self._bytes_out = 0
        self._ending = False
        self._lock = threading.Lock()
        self._running: FIFOCache[str, bool] = FIFOCache(MOST_OPEN_RUNS)
        self._stopped: FIFOCache[str, float] = FIFOCache(1024)
        self._heard = 0.0

    def put(self, item: Item, arrived: float, size: int = 0) -> None:
        with self._lock:
            self.received += 1
            self._bytes_in += size
        self._queue.put(_Queued(arrived, item, size))

    def put_document(self, name: str, doc: Mapping[str, Any], arrived: float) -> None:
        """Queue a copy that the detector's next frame, or another callback, cannot change."""
        copy = dict(doc)
        size = 0
        if name in ("event", "event_page"):
            copy["data"], size = self._copy_data(doc["data"], page=name == "event_page")
        self.put(Document(name, copy), arrived, size)
        self._heard = arrived
        if name in ("start", "stop"):
            with self._lock:
                if name == "start":
                    self._running[doc["uid"]] = True
                else:
                    self._running.pop(doc["run_start"], None)
                    self._stopped[doc["run_start"]] = arrived

    def writing_until(self, uid: str) -> float:
        """The last time at which a run was known to be going on."""
        with self._lock:
            if uid in self._running:
                return min(time.time(), self._heard + _LONGEST_SILENCE)
            return self._stopped.get(uid, 0.0)

    def end(self) -> None:
        """Have `run` return once all so far is written."""
        self._ending = True
        self._queue.put(None)

    def run(self, journal: Journal, wake: Callable[[], None], analysed: Callable[[], int]) -> None:
        """The journal thread. `analysed` gives the last position that the analysis has passed."""
        waiting: deque[_Queued] = deque()
        ended = False
        tight = False
        while waiting or not ended:
            ended = ended or self._collect(waiting)
            # On a disk that is nearly full, the next is written when the last has been analysed.
            while tight and analysed() < self.position and not self._ending:
                time.sleep(0.005)
            count = self._health.persist(_PART, partial(self._write, journal, waiting, tight))
            for _ in range(count):
                self._bytes_out += waiting.popleft().size
            self.position += count
            self.written += count
            tight = bool(waiting) and (tight or not count)
            wake()

    def _collect(self, waiting: deque[_Queued]) -> bool:
        """Take what is queued, waiting if nothing else does. True at the end."""
        with suppress(queue.Empty):
            while len(waiting) < 256:
                if (queued := self._queue.get(block=not waiting)) is None:
                    return True
                waiting.append(queued)
        return False

    def _write(self, journal: Journal, waiting: deque[_Queued], tight: bool) -> int:
        """How many were written: none, if it is time to go one by one."""
        entries = [
            JournalEntry(position, queued.arrived, queued.item)
            for position, queued in enumerate(
                islice(waiting, 1 if tight else 256), self.position + 1
            )
        ]
        if tight:
            return journal.append(entries)
        with suppress(OSError, sqlite3.OperationalError):  # Going one by one reports it.
            return journal.append(entries, _SPARE_BYTES)
        return 0

    def _copy_data(self, data: Mapping[str, Any], page: bool) -> tuple[dict[str, Any], int]:
        full = self._bytes_in - self._bytes_out > MOST_QUEUED_BYTES
        copy = dict(data)
        size = 0
        for key, value in data.items():
            listed = page and isinstance(value, list) and value and isinstance(value[0], np.ndarray)
            if not (listed or isinstance(value, np.ndarray)):
                continue
            bytes_in_it = sum(row.nbytes for row in value) if listed else np.asarray(value).nbytes
            if full and bytes_in_it > _SMALL_BYTES:
                copy[key] = [DROPPED] * len(value) if page else DROPPED
                self._health.set_aside(
                    f"frames of {key} are being dropped, since over 1 GB waits for the journal's "
                    "disk; their rows say so"
                )
            else:
                copy[key] = [row.copy() for row in value] if listed else value.copy()
                size += bytes_in_it
        return copy, size
