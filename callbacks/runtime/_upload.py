"""The upload thread: from the journal to Tiled, through any outage."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import LRUCache

from ...analysis import InputError, describe
from ...storage import Commit, Journal, Store, tiled
from ._health import Health

_SHORTEST_PAUSE = 0.6  # seconds before trying again
_LONGEST_PAUSE = 5.0
_OUTAGE = (None, 401, 408, 429, 502, 503, 504, 507)
_REFUSED = (400, 404, 413, 422)
_MOST_TRIES = 4


@dataclass
class _Trouble:
    """A run that Tiled fails on, for a cause that may be the server's or the run's."""

    next_try: float = 0.0
    pause: float = _SHORTEST_PAUSE
    alone: int = 0
    """How often it has failed although Tiled had meanwhile taken another run's frames."""
    others_stored: bool = False


class Upload:
    """Stores the journal's rows, oldest first, and trims those that Tiled has.

    Rows that Tiled refuses for good are set aside in the journal, and tried again at the next
    start. Other threads only set its events, and read `stored`.
    """

    def __init__(self, store: Store, health: Health, every: float) -> None:
        self.rows_waiting = threading.Event()
        self.hurry = threading.Event()
        """Set by someone who is waiting for the last rows."""
        self.stored = 0
        self._store = store
        self._health = health
        self._every = every
        self._runs: tiled.Node | None = None
        self._writers: LRUCache[str, tiled.RunWriter] = LRUCache(64)
        self._troubles: dict[str, _Trouble] = {}
        self._refused: dict[str, set[str | None]] = {}
        """The streams of each run that are set aside. None stands for all."""

    def run(self, journal: Journal, notify: Callable[[], None]) -> None:
        self._journal = journal
        closing = self._health.closing
        pause = _SHORTEST_PAUSE
        self.rows_waiting.set()
        while self.rows_waiting.wait() and not closing.is_set():
            self.rows_waiting.clear()
            self.hurry.clear()
            began = time.monotonic()
            try:
                self._flush()
            except Exception as error:
                if closing.is_set():
                    return
                self._report("Tiled", error)
                self.rows_waiting.set()
                notify()
                closing.wait(pause := min(1.5 * pause, _LONGEST_PAUSE))
                continue
            self._health.clear("Tiled")
            notify()
            pause = _SHORTEST_PAUSE
            if self._troubles:
                self.rows_waiting.set()
                closing.wait(0.1)
            # A flush is a dozen requests whatever its size, so it pays to gather rows. Results
            # that are seconds late already lose little by waiting for more.
            every = max(self._every, min(self._health.lag, 5.0))
            self.hurry.wait(every - (time.monotonic() - began))

    def _flush(self) -> None:
        """Raises if Tiled as a whole cannot be used."""
        if (runs := self._store.node) is not self._runs:
            runs.metadata()  # A wrong key or address shows before there are results.
            self._runs = runs
            self._writers.clear()
        unstored = self._journal.unstored()
        for uid in sorted(unstored, key=lambda uid: uid in self._troubles):
            if uid in self._troubles and time.monotonic() < self._troubles[uid].next_try:
                continue
            try:
                self._write(uid, unstored[uid])
            except tiled.NotStored as failure:
                self._failed(uid, failure.stream, failure.error)
            except InputError:
                raise
            except (ValueError, TypeError) as error:
                self._set_aside(uid, None, f"they are damaged in the journal ({describe(error)})")
            else:
                self._troubles.pop(uid, None)
                self._health.clear(_part(uid))

    def _write(self, uid: str, count: int) -> None:
        refused = self._refused.get(uid, set())
        writer = self._writers.pop(uid, None) or tiled.RunWriter(self._runs, uid)
        streams: set[str] = set()
        while count > 0 and not self._health.closing.is_set():
            mark, rows = self._journal.rows(uid)
            if not rows:
                break
            for stream in refused:
                self._journal.set_aside(uid, stream)
            wanted = [row for row in rows if not refused & {row.stream, None}]
            if wanted:
                writer.write(wanted)
            streams |= {row.stream for row in wanted}
            if wanted and wanted[0].stream == "start":
                self._journal.commit(Commit(notes={("run", f"stored {uid}"): self._store.location}))
            self._journal.trim(uid, mark)
            count -= len(rows)
            self.stored += len(rows)
        if "primary" in streams:
            for trouble in self._troubles.values():
                trouble.others_stored = True
        if "stop" in streams:
            self._journal.shrink()
        else:
            self._writers[uid] = writer

    def _failed(self, uid: str, stream: str | None, error: tiled.TiledError) -> None:
        if error.code in _OUTAGE:
            raise error
        runs = self._store.node
        runs.metadata()  # If this fails too, the fault is not the run's.
        if error.code == 404 and not (runs / uid).exists():
            return self._missing(uid)
        cause = f"Tiled refuses them (HTTP {error.code}: {error.detail})"
        if error.code in _REFUSED:
            return self._set_aside(uid, stream, cause)
        trouble = self._troubles.setdefault(uid, _Trouble())
        trouble.alone += trouble.others_stored
        if trouble.alone >= _MOST_TRIES:
            return self._set_aside(uid, stream, f"{cause}, although it takes other runs")
        trouble.pause = min(1.5 * trouble.pause, _LONGEST_PAUSE)
        trouble.next_try = time.monotonic() + trouble.pause
        self._report(_part(uid), error)

    def _report(self, part: str, error: Exception) -> None:
        aside = f". Results wait in {self._journal.folder}"
        self._health.report(part, self._store.explain(error), aside)

    def _missing(self, uid: str) -> None:
        if self._journal.note("run", f"stored {uid}") != self._store.location:
            return self._set_aside(uid, None, "the run was begun in another Tiled, or deleted")
        self._journal.trim(uid, mark=None)
        self._troubles.pop(uid, None)
        self._health.problems.pop(_part(uid), None)
        self._health.refuse(
            f"results run {uid[:8]} has been deleted from Tiled, so its later rows are dropped; "
            "reprocess its raw run to have them again"
        )

    def _set_aside(self, uid: str, stream: str | None, cause: str) -> None:
        self._refused.setdefault(uid, set()).add(stream)
        self._journal.set_aside(uid, stream)
        self._troubles.pop(uid, None)
        self._health.problems.pop(_part(uid), None)
        self.rows_waiting.set()
        rows = f"the {stream} rows" if stream else "the rows"
        self._health.refuse(
            f"{rows} of results run {uid[:8]} are not stored: {cause}",
            f". They stay in {self._journal.folder}, and the next start tries them again",
        )


def _part(uid: str) -> str:
    return f"storing run {uid[:8]}"
