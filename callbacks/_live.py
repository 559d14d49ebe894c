"""The callback."""

import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..analysis import InputError, Result, describe, digest
from ..profiles import Profile
from ..storage import RESULT_STREAMS, Journal, Store
from ._archive import Earlier
from ._documents import ResultDocuments
from ._exit import close_at_exit, forget
from ._health import Health, Progress
from ._intake import Intake
from ._table import LiveTable
from ._uploader import Uploader
from ._worker import Worker

log = logging.getLogger("phasewatch")
_STALLED_AFTER = 120.0


class LiveAnalysis:
    """Analyses the frames of Bluesky runs, and stores the results in Tiled.

    Subscribe it to a RunEngine. It only queues each document; threads of its own journal, analyse
    and store them, so no failure here reaches the scan. `table` prints a line a frame, by default
    when standard output is a terminal. With a `label`, a raw run's results always get the same
    uid, so that analysing it again adds only the rows that Tiled lacks. `journal` is another
    folder for the journal, and `earlier` an archive to find dark and background runs in.
    """

    def __init__(
        self,
        profile: Profile,
        *,
        table: bool | None = None,
        label: str = "",
        journal: Path | None = None,
        earlier: Earlier | None = None,
    ) -> None:
        if not isinstance(profile, Profile):
            raise InputError("LiveAnalysis takes a profile; make one with load_profile(...)")
        settings = profile.store
        self._store = Store(settings.url or settings.folder, settings.key_variable)
        self._health = Health()
        self._intake = Intake(self._health)
        self._uploader = Uploader(self._store, self._health)
        self._worker = Worker(profile, label, self._intake, self._uploader, self._health)
        self._journal_name = (
            f"{re.sub(r'[^A-Za-z0-9_-]', '_', profile.name)}-{digest([settings.url, label])[:6]}"
        )
        self._journal_folder, self._earlier = journal or settings.folder / "journal", earlier
        self._journal: Journal | None = None
        self._threads: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._closed = False
        if sys.stdout.isatty() if table is None else table:
            self.subscribe(LiveTable())

    def __call__(self, name: str, doc: Mapping[str, Any]) -> None:
        """Take a Bluesky document."""
        try:
            if self._journal is None or self._closed:
                self.start()
            arrived, worker = time.time(), self._worker
            self._intake.put(name, doc, arrived)
            worker.last_frame.see(name, doc, arrived, worker.profile)
            if name == "stop":
                worker.stopped_at = arrived
                worker.running.pop(doc["run_start"], None)
            else:
                uids = [*list(worker.running)[-31:], *([doc["uid"]] if name == "start" else [])]
                worker.running = dict.fromkeys(uids, arrived)
        except Exception as error:
            self._health.report("the callback", f"documents are not analysed: {describe(error)}")

    def start(self) -> None:
        """Start Tiled, load the models and finish any backlog. The first document does this too."""
        with self._changed:
            if self._closed:
                raise InputError("this LiveAnalysis is closed; make a new one")
            if self._journal:
                return
            self._store.start()
            journal = Journal(self._journal_folder, self._journal_name)
            self._intake.position, self._journal = journal.last_position(), journal
            self._health.clear("the callback")
            self._spawn("journal", lambda: self._intake.run(journal, self._worker.wake.set))
            self._spawn("analysis", lambda: self._worker.run(journal, self._earlier, self._notify))
            self._spawn("upload", lambda: self._uploader.run(journal, self._notify))
            close_at_exit(self.close)

    @property
    def profile(self) -> Profile:
        """The settings. Assign another profile to change them from the next frame on."""
        return self._worker.profile

    @profile.setter
    def profile(self, profile: Profile) -> None:
        if (profile.store, profile.raw) != (self.profile.store, self.profile.raw):
            raise InputError("[store] and [raw] cannot change while running; start again")
        self._worker.profile = profile

    @property
    def client(self) -> Any:
        """A plain Tiled client of the results."""
        self.start()
        return self._store.client

    def subscribe(self, subscriber: Callable[[Result], None]) -> Callable[[], None]:
        """Call a function with each Result, on the worker's thread. Returns the way to stop."""
        self._worker.subscribers.append(subscriber)
        return lambda: self._worker.subscribers.remove(subscriber)

    def subscribe_documents(self, callback: Callable[[str, Any], None]) -> Callable[[], None]:
        """Send the results to a Bluesky callback, as runs of documents."""
        documents = ResultDocuments(callback)
        self._worker.row_subscribers.append(documents)
        return lambda: self._worker.row_subscribers.remove(documents)

    def last_result(self) -> Future[Result]:
        """The result of the event just taken: its first detector's last frame."""
        future = self._worker.last_frame.future()
        if not all(thread.is_alive() for thread in self._threads):
            self._worker.last_frame.give_up()
        return future

    def record(self, raw_uid: str, stream: str, row: Mapping[str, Any]) -> None:
        """Store a row of numbers, texts and arrays in a stream beside a raw run's results."""
        if stream in RESULT_STREAMS or not all(
            re.fullmatch(r"[A-Za-z]\w{0,50}", n) for n in (stream, *row)
        ):
            raise InputError(
                f"a stream and its keys must be plain words, and not {', '.join(RESULT_STREAMS)}"
            )
        values = {
            k: np.array(v) if np.ndim(v) else np.nan if v is None else v for k, v in row.items()
        }
        self._submit("record", {"raw_uid": raw_uid, "stream": stream, "row": values})

    def fetch(self, raw_uid: str | None = None) -> None:
        """Analyse a run from the profile's `raw` server; by default, all that are new there."""
        if self.profile.raw is None:
            raise InputError("the profile does not say where raw runs are; set raw.url")
        self._submit(*(("fetch", {"uid": raw_uid}) if raw_uid else ("catch_up", {})))

    def progress(self) -> Progress:
        """Rate, lag, backlog and problems, now."""
        health, intake, journal = self._health, self._intake, self._journal
        backlog = intake.received - intake.written + max(0, intake.position - self._worker.cursor)
        unstored = sum(journal.unstored().values()) if journal else 0
        problems = tuple(health.problems.values())
        return Progress(
            health.frames, health.unusable, health.rate(), health.lag, backlog, unstored, problems
        )

    def journalled(self) -> bool:
        """Whether every document so far is safe on disk."""
        return self._intake.written == self._intake.received

    def drain(self, timeout: float | None = None) -> None:
        """Wait until all that has arrived is analysed and in Tiled, or raise TimeoutError."""
        self.start()
        deadline = None if timeout is None else time.monotonic() + timeout
        while not self._drained():
            if dead := [t.name for t in self._threads if not t.is_alive()]:
                raise RuntimeError(self._health.problems.get(dead[0], "the analysis was closed"))
            if deadline is not None and time.monotonic() > deadline:
                now = self.progress()
                waiting = f"{now.backlog} documents and {now.unstored} rows are still waiting"
                raise TimeoutError("; ".join([waiting, *now.problems]))

    def close(self, timeout: float | None = None) -> None:
        """Finish the backlog and stop. What cannot be finished waits in the journal."""
        with self._changed:
            if self._closed or self._journal is None:
                self._closed = True
                return
        forget(self.close)
        try:
            self._finish(timeout)
        finally:
            self._closed = True
            self._shut_down()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(10 if kind is KeyboardInterrupt else None)

    def _submit(self, name: str, doc: dict[str, Any]) -> None:
        self.start()
        self._worker.submit(name, doc)

    def _spawn(self, name: str, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                if not self._health.closing.is_set():
                    self._worker.last_frame.give_up()
                    log.debug("its traceback", exc_info=True)
                    cure = "start again to finish what is in the journal"
                    self._health.report(
                        thread.name, f"{thread.name} stopped ({describe(error)}); {cure}"
                    )

        thread = threading.Thread(target=run, name=f"phasewatch's {name}", daemon=True)
        self._threads.append(thread)
        thread.start()

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _drained(self) -> bool:
        """Whether nothing is waiting. If something is, wait a moment for news."""
        now, busy = self.progress(), self._worker.busy
        if not (now.backlog or busy):
            if not (self.progress().unstored or self.progress().backlog):
                return True
            self._uploader.hurry.set()
        with self._changed:
            self._changed.wait(0.05)
        return False

    def _finish(self, timeout: float | None) -> None:
        began = moved = time.monotonic()
        done = None
        while not self._drained() and all(thread.is_alive() for thread in self._threads):
            now = time.monotonic()
            if done != (done := (self._worker.cursor, self._health.frames, self._uploader.stored)):
                moved = now
            patience = 3.0 if self._health.problems else _STALLED_AFTER
            if now - moved > patience or (timeout is not None and now - began > timeout):
                return

    def _shut_down(self) -> None:
        assert self._journal
        intake, worker, uploader = self._threads
        self._intake.end()
        intake.join(0 if "the journal" in self._health.problems else 60)
        self._health.closing.set()
        for event in (self._worker.wake, self._uploader.rows_waiting, self._uploader.hurry):
            event.set()
        for thread in (intake, worker, uploader):
            thread.join(10)
        self._worker.last_frame.give_up()
        left, journal, self._journal = self.progress(), self._journal, None
        if lost := self._intake.received - self._intake.written:
            log.error(
                "%d documents never reached the journal; replay their run to analyse it", lost
            )
        if left.backlog > lost or left.unstored:
            log.warning(
                "unfinished work waits in %s; start again with this profile", journal.folder
            )
        for uid in self._worker.open_runs:
            log.warning("run %s has no stop document yet; its results so far are kept", uid[:8])
        journal.close()
        self._store.close()
