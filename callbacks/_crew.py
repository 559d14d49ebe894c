"""The three threads behind the callback: one journals, one analyses and one stores."""

import logging
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ..analysis import InputError, describe, digest
from ..profiles import Profile
from ..storage import Journal, Store
from ._archive import Earlier
from ._exit import close_at_exit, forget
from ._health import Health, Progress
from ._intake import Intake
from ._uploader import Uploader
from ._worker import Worker

log = logging.getLogger("phasewatch")
_STALLED_AFTER = 120.0


class Crew:
    """Starts them, says how far they have come, and stops them without losing anything."""

    def __init__(
        self,
        profile: Profile,
        label: str,
        journal: Path | None,
        earlier: Earlier | None,
        upload_every: float,
    ) -> None:
        settings = profile.store
        self.store = Store(settings.url or settings.folder, settings.key_variable)
        self.health = Health()
        self.intake = Intake(self.health)
        self._uploader = Uploader(self.store, self.health, upload_every)
        self.worker = Worker(profile, label, self.intake, self._uploader, self.health)
        self._journal_name = (
            f"{re.sub(r'[^A-Za-z0-9_-]', '_', profile.name)}-{digest([settings.url, label])[:6]}"
        )
        self._journal_folder, self._earlier = journal or settings.folder / "journal", earlier
        self._journal: Journal | None = None
        self._threads: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._closed = False

    @property
    def alive(self) -> bool:
        """Whether no thread has ended."""
        return all(thread.is_alive() for thread in self._threads)

    def start(self) -> None:
        """Start, unless that has been done."""
        if self._journal and not self._closed:
            return
        with self._changed:
            if self._closed:
                raise InputError("this LiveAnalysis is closed; make a new one")
            if self._journal:
                return
            self.store.start()
            journal = Journal(self._journal_folder, self._journal_name)
            self.intake.position, self._journal = journal.last_position(), journal
            self.health.clear("the callback")
            self._spawn("journal", lambda: self.intake.run(journal, self.worker.wake.set))
            self._spawn("analysis", lambda: self.worker.run(journal, self._earlier, self._notify))
            self._spawn("upload", lambda: self._uploader.run(journal, self._notify))
            close_at_exit(self.close)

    def progress(self) -> Progress:
        health, intake, journal = self.health, self.intake, self._journal
        backlog = intake.received - intake.written + max(0, intake.position - self.worker.cursor)
        unstored = sum(journal.unstored().values()) if journal else 0
        problems = tuple(health.problems.values())
        return Progress(
            health.frames, health.unusable, health.rate(), health.lag, backlog, unstored, problems
        )

    def drain(self, timeout: float | None = None) -> None:
        self.start()
        deadline = None if timeout is None else time.monotonic() + timeout
        while not self._drained():
            if dead := [t.name for t in self._threads if not t.is_alive()]:
                raise RuntimeError(self.health.problems.get(dead[0], "the analysis was closed"))
            if deadline is not None and time.monotonic() > deadline:
                now = self.progress()
                waiting = f"{now.backlog} documents and {now.unstored} rows are still waiting"
                raise TimeoutError("; ".join([waiting, *now.problems]))

    def close(self, timeout: float | None = None) -> None:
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

    def _spawn(self, name: str, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                if not self.health.closing.is_set():
                    self.worker.last_frame.give_up()
                    log.debug("its traceback", exc_info=True)
                    cure = "start again to finish what is in the journal"
                    self.health.report(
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
        now, busy = self.progress(), self.worker.busy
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
        while not self._drained() and self.alive:
            now = time.monotonic()
            if done != (done := (self.worker.cursor, self.health.frames, self._uploader.stored)):
                moved = now
            patience = 3.0 if self.health.problems else _STALLED_AFTER
            if now - moved > patience or (timeout is not None and now - began > timeout):
                return

    def _shut_down(self) -> None:
        assert self._journal
        intake, worker, uploader = self._threads
        self.intake.end()
        intake.join(0 if "the journal" in self.health.problems else 60)
        self.health.closing.set()
        for event in (self.worker.wake, self._uploader.rows_waiting, self._uploader.hurry):
            event.set()
        for thread in (intake, worker, uploader):
            thread.join(10)
        self.worker.last_frame.give_up()
        left, journal, self._journal = self.progress(), self._journal, None
        if lost := self.intake.received - self.intake.written:
            log.error(
                "%d documents never reached the journal; replay their run to analyse it", lost
            )
        if left.backlog > lost or left.unstored:
            log.warning(
                "unfinished work waits in %s; start again with this profile", journal.folder
            )
        for uid in self.worker.open_runs:
            log.warning("run %s has no stop document yet; its results so far are kept", uid[:8])
        journal.close()
        self.store.close()
